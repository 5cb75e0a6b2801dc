from callsheet.model.drain import DrainStep
from tests.support.builders import a_bundle, a_job, a_node
from tests.support.rehearsal import rehearsed

BACKUP_ELSEWHERE = {"resiliencePolicy": {"sameAz": "forbid"}}


async def lose(fleet, node_id):
    fleet.world.node_down(node_id)
    await fleet.world.settle()


async def places(fleet, bundle_id="show"):
    return [each.node_id for each in await fleet.bookings(bundle_id)]


@rehearsed
async def test_a_running_job_and_a_future_booking_are_booked_again(fleet):
    await fleet.apply(a_node("a"), a_bundle("now", stop=60), a_bundle("later", start=30, stop=40))
    await fleet.apply(a_node("b"))
    await fleet.until(10)
    await lose(fleet, "a")
    assert (await places(fleet, "now"), await fleet.windows("now")) == (["a", "b"], [(0, 10), (10, 60)])
    assert (await places(fleet, "later"), await fleet.windows("later")) == (["b"], [(30, 40)])
    await fleet.until(61)
    assert await fleet.phases() == {"now": "completed", "later": "completed"}


@rehearsed
async def test_without_room_it_waits_and_resumes_when_the_node_is_back(fleet):
    await fleet.apply(a_node("a"), a_bundle())
    await fleet.until(10)
    await lose(fleet, "a")
    assert (await fleet.phase(), (await fleet.codes())[0]) == ("pending", "NODE_LOST")
    assert await fleet.windows() == [(0, 10)]
    await fleet.until(20)
    await fleet.world.node_up("a")
    assert (await fleet.phase(), await fleet.windows()) == ("running", [(0, 10), (20, None)])


@rehearsed
async def test_a_show_that_stays_dark_has_failed_and_one_that_never_began_is_missed(fleet):
    await fleet.apply(a_node("a"), a_bundle("began", stop=30), a_bundle("ahead", start=20, stop=30))
    await fleet.until(10)
    await lose(fleet, "a")
    await fleet.world.run_until(None)
    assert await fleet.phases() == {"began": "failed", "ahead": "missed"}


@rehearsed
async def test_the_other_replica_never_moves(fleet):
    await fleet.apply(a_node("a", az="x"), a_node("b", az="y"), a_bundle(stop=60, **BACKUP_ELSEWHERE))
    await fleet.apply(a_node("c", az="y"))
    await fleet.until(10)
    await lose(fleet, "a")
    assert (await fleet.phase(), sorted(await places(fleet))) == ("degraded", ["a", "b"])
    await fleet.until(61)
    assert await fleet.phase() == "completed"


@rehearsed
async def test_a_replica_that_must_share_a_zone_moves_whole_if_it_has_to(fleet):
    jobs = a_job("one", capacity=8), a_job("two", capacity=8)
    await fleet.apply(a_node("a", az="x"), a_node("b", az="x"))
    await fleet.apply(a_bundle("show", *jobs, intraReplicaPlacement={"sameAz": "hard"}))
    await fleet.apply(a_node("c", az="y"), a_node("d", az="y"))
    await fleet.until(1)
    await lose(fleet, "a")
    assert (await fleet.phase(), sorted((await places(fleet))[-2:])) == ("running", ["c", "d"])


@rehearsed
async def test_a_fenced_copy_waits_out_the_lease_and_a_waiting_job_stays(fleet):
    await fleet.apply(a_node("a"), a_bundle("fenced", onNodeLost="fence"), a_bundle("waits", onNodeLost="wait"))
    await fleet.apply(a_node("b"))
    await fleet.until(10)
    await lose(fleet, "a")
    assert await fleet.windows("fenced") == [(0, 10), (11, None)]
    assert (await places(fleet, "waits"), await fleet.phase("waits")) == (["a"], "degraded")
    await fleet.world.node_up("a")
    assert await fleet.phase("waits") == "running"


@rehearsed(simulated=False)
async def test_a_fenced_job_runs_on_under_renewed_leases(fleet):
    await fleet.apply(a_node(), a_bundle(onNodeLost="fence"))
    await fleet.until(3)
    (job,) = (await fleet.client.describe("show")).jobs
    assert (job.phase, job.attempt) == ("running", 1)


@rehearsed
async def test_a_drain_moves_what_it_may_and_waits_for_the_rest(fleet):
    await fleet.apply(a_node("a"), a_bundle("open"), a_bundle("timed", stop=30), a_bundle("ahead", start=40, stop=50))
    await fleet.apply(a_node("b"))
    await fleet.until(10)
    expected = {"open": DrainStep.MOVING, "timed": DrainStep.WAITING, "ahead": DrainStep.MOVING}
    assert {each.bundle_id: each.step for each in (await fleet.client.drain("a", dry_run=True)).items} == expected
    assert await places(fleet, "open") == ["a"]
    await fleet.client.drain("a")
    await fleet.world.settle()
    assert (await fleet.windows("open"), await places(fleet, "ahead")) == ([(0, 10), (10, None)], ["b"])
    assert [each.bundle_id for each in (await fleet.client.drain_status("a")).items] == ["timed"]
    await fleet.until(30)
    assert (await fleet.client.drain_status("a")).items == ()
