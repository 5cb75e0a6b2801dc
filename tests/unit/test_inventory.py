import pytest

from callsheet.model.booking import Booking, Slots
from callsheet.model.capabilities import DECKLINK, NVIDIA_GPU
from callsheet.model.inventory import AssignedJob, Inventory
from tests.support.builders import a_node, read


def holding(node, *holds):
    defaults = {
        "job": "main",
        "instance": 0,
        "replica": "primary",
        "node_id": "node",
        "from_ms": 0,
        "capacity_milli": 0,
    }
    bookings = (Booking(serial=serial, **defaults | hold) for serial, hold in enumerate(holds))
    jobs = tuple(AssignedJob(bundle_id="show", booking=booking) for booking in bookings)
    return Inventory(node=read(node).nodes[0], jobs=jobs)


CAPACITIES = {
    "under its cap": (a_node(totalCapacity=10, utilizationCap=0.8), 6000, 2000, 0.75),
    "shrunk below its bookings": (a_node(totalCapacity=4), 6000, -2000, 1.5),
    "a cap that rounds down": (a_node(totalCapacity=0.003, utilizationCap=0.5), 0, 1, 0),
    "nothing usable": (a_node(utilizationCap=0), 0, 0, 1),
}


@pytest.mark.parametrize(("node", "held", "free", "fraction"), CAPACITIES.values(), ids=list(CAPACITIES))
def test_free_capacity_and_used_fraction(node, held, free, fraction):
    inventory = holding(node, {"capacity_milli": held})
    assert (inventory.free_capacity_milli, inventory.used_fraction) == (free, fraction)


def test_a_core_that_the_node_no_longer_has_takes_no_other():
    inventory = holding(a_node(coreIds=[2, 4, 6]), {"cores": (4,)}, {"cores": (0,)})
    assert (inventory.free_cores, inventory.reserved_cores) == (2, [0, 4])


def test_a_share_counts_as_its_fraction_and_leaves_the_card_not_whole():
    node = a_node(gpus=[{"totalCapacity": 24}] * 3, capabilities=[{"name": NVIDIA_GPU, "count": 8}])
    inventory = holding(node, {"gpus": (0,), "gpu_share_milli": 6000}, {"gpus": (1,)})
    assert list(map(inventory.reserved_on_card_milli, inventory.node.gpus)) == [6000, 24000, 0]
    assert list(map(inventory.held_whole, inventory.node.gpus)) == [False, True, False]
    assert (inventory.reserved_cards_milli, inventory.free_capability(NVIDIA_GPU)) == (1250, 1)


def test_entries_are_counted_apart():
    entries = [{"name": DECKLINK, "count": 2, "attributes": {"format": each}} for each in ("3G", "12G")]
    inventory = holding(
        a_node(capabilities=entries), {"capabilities": (Slots(entry=0, count=3), Slots(entry=1, count=1))}
    )
    free = [inventory.free_capability(DECKLINK, each) for each in ({"format": "3G"}, {"format": "12G"}, None)]
    assert (free, inventory.free_capability("other")) == ([0, 1, 1], 0)
