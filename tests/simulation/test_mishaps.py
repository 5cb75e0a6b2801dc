"""Faults of the control plane that meet a request at the wrong moment. The seeds found each of these."""

from asyncio import sleep
from collections.abc import Sequence

from callsheet.model.agent import Register
from callsheet.model.events import EventType
from callsheet.model.requests import Cordon
from callsheet.wire import routes
from tests.simulation.dst.stage import LAUNCH, staged
from tests.simulation.dst.weather import Link
from tests.support.builders import a_bundle, a_node, read


@staged
async def test_a_late_repeat_of_a_request_that_changed_nothing_undoes_no_later_one(stage):
    await stage.apply(a_node("a"))
    link, uncordon = Link(stage.cluster.weather), Cordon(request_id="once", node_id="a", cordoned=False)
    await link.request(routes.CORDON, uncordon, 1000)
    await stage.client.cordon("a")
    await link.request(routes.CORDON, uncordon, 1000)
    assert (await stage.client.nodes())[0].inventory.node.cordoned


@staged(lease_ms=60_000)
async def test_a_rejected_change_does_not_hide_a_repair(stage):
    await stage.apply(a_node("a"), a_bundle(launch=LAUNCH))
    await stage.apply(a_node("b"))
    placer = stage.replica("placer")
    placer.link.pause()
    stage.machines["a"].cut_power()
    await sleep(7)
    await stage.client.apply(read(a_bundle(capacity=100, launch=LAUNCH)).bundles, wait=False)
    stage.lose(lambda message: isinstance(message, Sequence) and message[0].type is not EventType.BUNDLE_BOOKED)
    placer.link.resume()
    await sleep(3)
    assert stage.runs_on() == ["b"]


@staged
async def test_a_job_stops_if_a_failover_loses_its_nodes_first_assignment(stage):
    await stage.apply(a_node("a"))
    before = stage.cluster.store.snapshot()
    await stage.apply(a_bundle(launch=LAUNCH))
    assert stage.runs_on() == ["a"]
    stage.cluster.store.begin_epoch(before)
    await sleep(10)
    assert stage.runs_on() == []


@staged
async def test_a_step_back_of_the_stores_clock_does_not_restart_a_show(stage):
    await stage.apply(a_node("a"), a_bundle(duration="1h", launch=LAUNCH, resiliencePolicy={"allowDegraded": True}))
    (primary,) = stage.processes()
    stage.cluster.step_clock(-10_000)
    await stage.apply(a_node("b"))
    await sleep(10)
    assert (stage.runs_on(), primary.exit) == (["a", "b"], None)


@staged
async def test_a_late_registration_does_not_leave_an_old_inventory(stage):
    sent = []
    stage.lose(lambda message: isinstance(message, Register) and sent.append(message))
    await stage.apply(a_node("a", cards=2))
    machine = stage.machines["a"]
    machine.advertise(machine.node.replace(gpus=machine.node.gpus[:1]))
    await sleep(1)
    await Link(stage.cluster.weather).request(routes.REGISTER, sent[0], 1000)
    await sleep(3)
    assert len((await stage.client.nodes())[0].inventory.node.gpus) == 1


@staged(node_timeout_ms=30_000)
async def test_a_fenced_replica_leaves_a_drained_node_once_the_other_has_started(stage):
    await stage.apply(a_node("a"), a_node("b"))
    stage.machines["b"].link.cut()
    await stage.apply(a_bundle(launch=LAUNCH, onNodeLost="fence", resiliencePolicy={}))
    stage.cluster.add_machine(read(a_node("c")).nodes[0])
    await stage.client.drain("a")
    await sleep(0.5)
    assert stage.runs_on() == ["a"]
    stage.machines["b"].reconnect()
    await sleep(15)
    assert stage.runs_on() == ["b", "c"]


@staged(fence_lease_ms=12_000)
async def test_a_failover_that_loses_the_move_of_a_fenced_job_runs_no_second_copy(stage):
    await stage.apply(a_node("a"), a_bundle(launch=LAUNCH, onNodeLost="fence"))
    await stage.apply(a_node("b"))
    before = stage.cluster.store.snapshot()
    await stage.client.drain("a")
    await sleep(3)
    assert stage.runs_on() == ["b"]
    stage.machines["b"].link.cut()
    stage.cluster.store.begin_epoch(before)
    await sleep(16)
    assert stage.runs_on() == ["a"]


@staged(fence_lease_ms=12_000)
async def test_a_failover_holds_up_neither_a_running_fenced_job_nor_a_new_one(stage):
    await stage.apply(a_node("a"), a_bundle(launch=LAUNCH, onNodeLost="fence"))
    before = stage.processes()
    stage.cluster.store.begin_epoch(stage.cluster.store.snapshot())
    await sleep(2)
    await stage.apply(a_bundle("new", launch=LAUNCH, onNodeLost="fence"))
    assert stage.runs_on("new") == ["a"]
    await sleep(15)
    assert stage.processes() == before


@staged
async def test_a_job_that_is_drained_back_to_its_first_node_does_not_wait_for_itself(stage):
    await stage.apply(a_node("a"), a_bundle(launch=LAUNCH))
    await stage.apply(a_node("b"))
    stage.machines["b"].cut_power()
    await stage.client.drain("a")
    await stage.client.uncordon("a")
    await sleep(15)
    (node,) = await stage.client.nodes("a")
    assert (stage.runs_on(), len(node.inventory.jobs), await stage.phase()) == (["a"], 1, "running")


@staged
async def test_a_late_registration_does_not_hide_a_failover_from_the_agent(stage):
    sent = []
    stage.lose(lambda message: isinstance(message, Register) and sent.append(message))
    await stage.apply(a_node("a"), a_bundle(launch=LAUNCH))
    stage.processes()[0].end(1)
    await sleep(0.1)
    before = stage.cluster.store.snapshot()
    await sleep(3)
    stage.cluster.store.begin_epoch(before)
    await Link(stage.cluster.weather).request(routes.REGISTER, sent[0], 1000)
    await sleep(5)
    assert await stage.phase() == "running"
