import pytest

from callsheet.cli.commands.wait import has_reached
from callsheet.cli.views.bundles import bundle_row
from callsheet.cli.views.details import explanation_lines
from callsheet.cli.views.nodes import node_row
from callsheet.json_views.bundles import bundle_json, verdict_json
from callsheet.json_views.details import explanation_json
from callsheet.json_views.nodes import node_json
from callsheet.model.booking import Booking, Slots
from callsheet.model.bundle import Band, Replica
from callsheet.model.inventory import AssignedJob, Inventory
from callsheet.model.node import Capability, Gpu, Node
from callsheet.model.reasons import Reason, ReasonCode
from callsheet.model.status import BundleStatus, Explanation, NodeStatus, Phase, Result, Verdict

BUSY = Reason(code=ReasonCode.GPU_BUSY, message="every card is held", nodes=12)
BOOKING = Booking(
    serial=1, job="ingest", instance=0, replica=Replica.PRIMARY, node_id="edge-1", from_ms=1000, capacity_milli=1500
)
STATUS = BundleStatus(bundle_id="final", pool="prod", band=Band.GOLD, phase=Phase.BOOKED)


def test_a_bundle_has_exactly_the_documented_keys():
    slots = (Slots(entry=0, count=1), Slots(entry=1, count=1, ids=("sdi0",)))
    status = STATUS.replace(bookings=(BOOKING.replace(gpus=(0,), cores=(2, 3), capabilities=slots),))
    assert bundle_json(status) == {
        "bundleId": "final",
        "series": None,
        "phase": "booked",
        "reasons": [],
        "bookings": [
            {
                "job": "ingest",
                "instance": 0,
                "replica": "primary",
                "nodeId": "edge-1",
                "from": "1970-01-01T00:00:01Z",
                "to": None,
                "gpus": [0],
                "cores": [2, 3],
                "capabilities": [{"entry": 0, "count": 1}, {"entry": 1, "count": 1, "ids": ["sdi0"]}],
            }
        ],
    }


def test_a_rejected_change_gives_its_reasons_and_the_phase_that_stands():
    shown = verdict_json(Verdict(result=Result.REJECTED, status=STATUS.replace(rejection=(BUSY,))))
    assert (shown["result"], shown["phase"]) == ("rejected", "booked")
    assert shown["reasons"] == [{"code": "GPU_BUSY", "message": "every card is held", "nodes": 12}]


def test_the_list_says_why_a_bundle_waits():
    row = bundle_row(STATUS.replace(phase=Phase.PENDING, reasons=(BUSY, BUSY)))
    assert row[-1] == "GPU_BUSY: every card is held (+1 more)"


def test_a_node_shows_what_is_reserved():
    node = Node(
        node_id="edge-1",
        capacity_milli=8000,
        cores=8,
        gpus=(Gpu(index=0), Gpu(index=1), Gpu(index=2)),
        capabilities=(Capability(name="idle"), Capability(name="sdi", count=2)),
    )
    whole = BOOKING.replace(gpus=(0,), cores=(4, 5), capabilities=(Slots(entry=1, count=1),))
    share = BOOKING.replace(gpus=(1,), gpu_share_milli=250)
    jobs = tuple(AssignedJob(bundle_id="final", booking=each) for each in (whole, share))
    shown = node_json(NodeStatus(inventory=Inventory(node=node, jobs=jobs), reachable=True, last_seen_ms=0))
    assert (shown["reservedCapacity"], shown["reservedCores"], shown["reservedCoreIds"]) == (3, 2, [4, 5])
    cards = [(card["reservedCapacity"], card["exclusivelyReserved"]) for card in shown["gpus"]]
    assert cards == [(1, True), (0.25, False), (0, False)]
    assert shown["reservedCapabilities"] == [{"entry": 1, "name": "sdi", "count": 1, "attributes": {}}]


@pytest.mark.parametrize(
    ("now_in", "wanted", "reached"),
    [
        ("running", "booked", True),
        ("completed", "running", True),
        ("deleted", "deleting", True),
        ("booked", "running", False),
        ("degraded", "running", False),
        ("failed", "running", False),
        ("missed", "booked", False),
        ("booked", "pending", False),
    ],
)
def test_a_phase_counts_once_the_bundle_has_been_through_it(now_in, wanted, reached):
    assert has_reached(Phase(now_in), Phase(wanted)) == reached


NODE_STATES = {
    "draining": {"draining": True},
    "drained": {"drained": True},
    "lost,draining": {"draining": True, "reachable": False},
    "cordoned,set-aside": {"set_aside": "every launch fails"},
}


@pytest.mark.parametrize(("shown", "fields"), NODE_STATES.items())
def test_a_node_shows_each_state_that_it_is_in(shown, fields):
    inventory = Inventory(node=Node(node_id="edge-1", capacity_milli=1000, cordoned=True))
    status = NodeStatus(inventory=inventory, reachable=True, last_seen_ms=0).replace(**fields)
    assert node_row(status)[1] == shown


def test_an_explanation_shows_the_room_that_is_held():
    explanation = Explanation(status=STATUS.replace(phase=Phase.PENDING), held=(BOOKING,))
    assert [each["nodeId"] for each in explanation_json(explanation)["held"]] == ["edge-1"]
    assert "edge-1" in "".join(map("".join, explanation_lines(explanation))).partition("Room is held")[2]
