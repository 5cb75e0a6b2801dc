"""`pack` keeps scarce things usable, without knowing what will be asked."""

import pytest

from callsheet.model.capabilities import DECKLINK
from tests.support.builders import a_bundle, a_node
from tests.support.rehearsal import rehearsed

CAPTURE = [{"name": DECKLINK, "count": 1}]


@pytest.mark.parametrize("capture_node", ["a-first", "z-last"])
@rehearsed
async def test_plain_jobs_leave_a_node_with_capture_cards_for_last(fleet, capture_node):
    nodes = [a_node(capture_node, capabilities=[{"name": DECKLINK, "count": 4}]), a_node("m1"), a_node("m2")]
    plain = [a_bundle(f"plain-{n}", capacity=2) for n in range(8)]
    ingests = [a_bundle(f"ingest-{n}", capacity=2, capabilities=CAPTURE) for n in range(4)]
    await fleet.apply(*nodes, *plain, *ingests)
    assert set((await fleet.phases()).values()) == {"running"}


@rehearsed
async def test_plain_jobs_use_a_node_whose_capture_cards_are_taken(fleet):
    nodes = [a_node(name, capabilities=CAPTURE) for name in ("one", "two")]
    await fleet.apply(*nodes, a_bundle("ingest", capabilities=CAPTURE), a_bundle("plain", capacity=7))
    assert (await fleet.apply(a_bundle("late", capacity=4, capabilities=CAPTURE)))["late"].ok


@rehearsed
async def test_shares_gather_on_few_cards_and_leave_whole_ones(fleet):
    shares = [a_bundle(f"share-{n}", share=0.25) for n in range(8)]
    await fleet.apply(a_node("one", cards=2, totalCapacity=32), a_node("two", cards=2, totalCapacity=32), *shares)
    assert (await fleet.apply(a_bundle("pair", cards=2)))["pair"].ok
