from callsheet.model.drain import DrainStep
from callsheet.model.events import ObjectKind
from callsheet.model.records import Placement
from callsheet.simulation.script import simulate
from tests.support.builders import START_MS, a_bundle, a_job, a_node, a_pool, at, at_ms, read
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


@rehearsed
async def test_a_fenced_copy_that_is_drained_still_waits_out_the_lease(fleet):
    await fleet.apply(a_node("a"), a_bundle(onNodeLost="fence"))
    await fleet.apply(a_node("b"))
    await fleet.until(10)
    await lose(fleet, "a")
    await fleet.apply(a_node("c"))
    await fleet.client.drain("b")
    await fleet.until(12)
    assert (await fleet.windows(), await fleet.nodes_of()) == ([(0, 10), (11, None)], ["a", "c"])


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


@rehearsed
async def test_a_show_that_starts_while_its_drain_is_blocked_is_waited_for(fleet):
    await fleet.apply(a_node("a"), a_bundle(start=10, stop=20))
    await fleet.client.drain("a")
    await fleet.until(9)
    assert [each.step for each in (await fleet.client.drain_status("a")).items] == [DrainStep.BLOCKED]
    await fleet.until(10)
    assert [each.step for each in (await fleet.client.drain_status("a")).items] == [DrainStep.WAITING]
    assert fleet.world.store.records[Placement, "show"].record.blocked == ()


@rehearsed
async def test_a_bundle_that_is_changed_to_fit_elsewhere_is_no_longer_blocked(fleet):
    await fleet.apply(a_node("a"), a_node("small", totalCapacity=1), a_bundle(capacity=4, start=10))
    await fleet.client.drain("a")
    await fleet.apply(a_bundle(capacity=1, start=10))
    assert (await places(fleet), [each.waiting for each in await fleet.client.pools()]) == (["small"], [0])


@rehearsed
async def test_a_drain_goes_on_once_a_victim_has_had_its_minimum_run(fleet):
    await fleet.apply(a_pool(minRunTime="5m"), a_node("a"), a_bundle(capacity=8))
    await fleet.apply(a_node("b"), a_bundle("filler", capacity=8, band="bronze"))
    await fleet.client.drain("a")
    await fleet.until(6)
    assert (await places(fleet), await fleet.windows()) == (["a", "b"], [(0, 5), (5, None)])


@rehearsed
async def test_a_booking_that_moves_before_it_starts_is_never_shown_as_stopping(fleet):
    await fleet.apply(a_node("a"), a_bundle(start=10, stop=20))
    await fleet.apply(a_node("b"))
    fleet.world.runtimes["scheduler"].stop()
    await fleet.client.drain("a")
    await fleet.world.settle()
    (item,) = (await fleet.client.drain_status("a")).items
    assert (await places(fleet), item.step, item.to_node_id) == (["b"], DrainStep.MOVING, "b")


@rehearsed
async def test_an_uncordon_ends_a_drain(fleet):
    await fleet.apply(a_node("a"), a_bundle())
    await fleet.client.drain("a")
    await fleet.uncordon("a")
    await fleet.apply(a_node("b"))
    assert (await places(fleet), (await fleet.client.drain_status("a")).draining) == (["a"], False)


@rehearsed
async def test_a_job_that_waits_for_its_node_moves_once_the_node_is_deleted(fleet):
    await fleet.apply(a_node("a"), a_bundle(onNodeLost="wait"))
    await fleet.apply(a_node("b"))
    await lose(fleet, "a")
    await fleet.until(10)
    assert (await places(fleet), await fleet.codes()) == (["a"], ["NODE_LOST"])
    await fleet.client.delete("a", ObjectKind.NODE)
    await fleet.world.settle()
    assert (await places(fleet), await fleet.phase()) == (["a", "b"], "running")


@rehearsed
async def test_a_primary_that_may_go_alone_is_joined_by_its_backup_and_does_not_move(fleet):
    policy = {"sameAz": "forbid", "allowDegraded": True}
    await fleet.apply(a_node("a", az="x"), a_bundle(resiliencePolicy=policy), a_bundle("whole", **BACKUP_ELSEWHERE))
    assert await fleet.phases() == {"show": "degraded", "whole": "pending"}
    assert (await fleet.codes())[0] == "BACKUP_MISSING"
    await fleet.until(10)
    await fleet.apply(a_node("b", az="y"))
    assert await fleet.phases() == {"show": "running", "whole": "running"}
    assert (await places(fleet), await fleet.windows()) == (["a", "b"], [(0, None), (10, None)])


@rehearsed
async def test_a_fenced_job_that_must_make_way_before_its_lease_is_out_resumes_afterwards(fleet):
    await fleet.apply(a_node("a"), a_bundle("gold", capacity=8, band="gold", start=10, stop=20, onNodeLost="wait"))
    await fleet.apply(a_bundle(capacity=4, instances=2, band="bronze", onNodeLost="fence"))
    await fleet.until(9.5)
    await fleet.apply(a_node("b"))
    await lose(fleet, "a")
    await fleet.until(9.6)
    assert await fleet.windows() == [(0, 9.5), (0, 9.5)]
    await fleet.until(21)
    assert await fleet.phases() == {"gold": "failed", "show": "running"}


@rehearsed
async def test_a_fenced_replica_is_not_drained_while_the_other_waits_out_a_lease(fleet):
    await fleet.apply(a_node("a"), a_node("b"), a_bundle(onNodeLost="fence", resiliencePolicy={}))
    await fleet.apply(a_node("c"), a_node("d"))
    await fleet.until(10)
    await lose(fleet, "b")
    await fleet.client.drain("a")
    await fleet.until(12)
    assert sorted(await fleet.windows(), key=str) == [(0.0, 10.0), (0.0, 11.0), (11.0, None), (11.0, None)]


def an_event(minutes, action, **fields):
    return {"kind": "Event", "at": f"+{minutes}m", "action": action} | fields


def test_simulate_plays_every_kind_of_event():
    manifests = read(
        a_node("a"),
        a_bundle(stop=60),
        a_bundle("gone"),
        an_event(5, "apply", manifest=a_node("b")),
        an_event(5, "delete", bundleId="gone"),
        an_event(10, "nodeDown", nodeId="a"),
        an_event(15, "nodeUp", nodeId="a"),
        an_event(16, "cordon", nodeId="a"),
        an_event(20, "drain", nodeId="b", force=True),
        an_event(30, "uncordon", nodeId="a"),
        an_event(40, "extend", bundleId="show", by="30m"),
        an_event(50, "nodeDown", nodeId="typo"),
    )
    played = simulate(manifests, start_ms=START_MS)
    gone, show = played.bundles
    assert (gone.phase, show.phase) == ("deleted", "completed")
    expected = [("a", at_ms(0), at_ms(10)), ("b", at_ms(10), at_ms(30)), ("a", at_ms(30), at_ms(90))]
    assert [(each.node_id, each.from_ms, each.to_ms) for each in show.bookings] == expected
    assert played.warnings == (f"nodeDown at {at(50)}: there is no node 'typo'",)


@rehearsed
async def test_a_backup_does_not_wait_for_held_room_once_its_primary_is_booked(fleet):
    await fleet.apply(a_pool(holdAfter="1m"), a_node("b"), a_bundle("small"), a_bundle("large", capacity=8))
    await fleet.until(2)
    await fleet.apply(a_node("a", totalCapacity=1), a_bundle(resiliencePolicy={"allowDegraded": True}))
    assert (await fleet.phase(), await places(fleet)) == ("running", ["a", "b"])


@rehearsed
async def test_the_aggregator_keeps_nothing_of_a_deleted_node(fleet):
    await fleet.apply(a_node("a"))
    await lose(fleet, "a")
    await fleet.client.delete("a", ObjectKind.NODE)
    view = fleet.world.runtimes["inventory-aggregator"].worker.mirror.view
    assert not view.has_left("a")


@rehearsed
async def test_a_duration_that_was_lost_before_it_began_still_runs_in_full(fleet):
    await fleet.apply(a_node("a"), a_bundle(start=10, duration="5m"))
    await lose(fleet, "a")
    await fleet.until(20)
    assert await fleet.phase() == "pending"
    await fleet.world.node_up("a")
    await fleet.until(30)
    assert (await fleet.phase(), await fleet.windows()) == ("completed", [(20, 25)])
