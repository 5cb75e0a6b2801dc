"""The figures that the services export, on a virtual clock."""

from callsheet.kit.exporter import metrics_page, runtime_samples
from callsheet.model.agent import JobPhase, JobState, Report
from callsheet.wire import routes
from tests.support.builders import a_bundle, a_node, at_ms
from tests.support.metrics import figures
from tests.support.rehearsal import rehearsed


def scrape(runtime):
    return figures(metrics_page(runtime.service.name, runtime_samples(runtime)).text)


@rehearsed
async def test_a_pool_shows_what_is_booked_now_on_the_nodes_that_answer(fleet):
    gpus = [{"totalCapacity": 24}, {"totalCapacity": 80}]
    await fleet.apply(
        a_node("a", gpus=gpus, totalCores=4, totalMemory="8Gi", utilizationCap=0.5),
        a_node("b", cordoned=True),
        a_node("c", cards=4, cordoned=True),
        a_bundle("now", capacity=1.5, share=60, cores=1, memory="1Gi", stop=10),
        a_bundle("later", cards=2, start=20),
        a_bundle("too-large", capacity=6),
    )
    fleet.world.node_down("c")
    await fleet.until(1)
    placer = fleet.world.runtimes["placer"]
    found = scrape(placer)
    resources = ("capacity", "cores", "memory", "gpu")
    assert [found[f"pool_usable default {each}"] for each in resources] == [12, 4, 8 << 30, 2]
    assert [found[f"pool_booked default {each}"] for each in resources] == [1.5, 1, 1 << 30, 0.75]
    assert [found[f"pool_nodes default {each}"] for each in ("ready", "cordoned", "lost")] == [1, 1, 1]
    assert (found["waiting_bundles default"], found["events_total bundle.pending"]) == (1, 1)
    await fleet.until(21)
    assert [scrape(placer)[f"pool_booked default {each}"] for each in resources] == [1, 0, 0, 2]


@rehearsed
async def test_each_new_bundle_and_each_first_launch_is_timed_once(fleet):
    await fleet.apply(a_node(), a_bundle("a", instances=2, stop=5), a_bundle("b", capacity=8))
    await fleet.apply(a_bundle("a", instances=2, stop=10))
    await fleet.until(20)
    assert scrape(fleet.world.runtimes["placer"])["time_to_verdict_seconds_count"] == 2
    lifecycle = scrape(fleet.world.runtimes["bundle-lifecycle"])
    assert lifecycle["start_lateness_seconds_bucket 0.005"] == lifecycle["start_lateness_seconds_count"] == 3


@rehearsed
async def test_a_late_launch_is_late_by_what_its_agent_reports(fleet):
    await fleet.apply(a_node(), a_bundle(start=1, stop=10))
    # A virtual node reports its booked times, so this speaks for a real one.
    [booking] = await fleet.bookings()
    for step, phase in enumerate((JobPhase.STARTING, JobPhase.RUNNING)):
        job = JobState(bundle_id="show", serial=booking.serial, step=step, phase=phase, started_ms=at_ms(1.5))
        report = Report(node_id="node", pool="default", revision=0, jobs=(job,))
        await fleet.world.network.connect().request(routes.REPORT, report, 1000)
    found = scrape(fleet.world.runtimes["bundle-lifecycle"])
    assert (found["start_lateness_seconds_bucket 10.0"], found["start_lateness_seconds_count"]) == (0, 1)
    assert found["start_lateness_seconds_sum"] == 30


@rehearsed
async def test_only_the_auditor_on_duty_exports_the_findings(fleet):
    auditors = [fleet.world.start_service("auditor") for _ in range(2)]
    await fleet.apply(a_node("a", cards=1, cordoned=True), a_node("b", cards=2))
    await fleet.until(5)
    first, second = map(scrape, auditors)
    assert (first["open_findings NODE_UNSCHEDULABLE warning"], first["open_findings CLOCK_SKEW warning"]) == (1, 0)
    assert (first["audited_gpus total"], first["audited_gpus schedulable"]) == (3, 2)
    assert not any(name.startswith(("open_findings", "audited")) for name in second)
