"""Faults that other schedulers have had in booking, each with its right outcome."""

import asyncio
from collections import Counter

from callsheet.bus.memory_bus import deliver_soon
from callsheet.model.agent import Assignments
from callsheet.model.capabilities import DECKLINK
from callsheet.model.events import EventType
from tests.support.builders import a_bundle, a_command, a_job, a_node, at_ms, read
from tests.support.rehearsal import rehearsed


@rehearsed
async def test_thousandths_add_up_exactly(fleet):
    node = a_node(gpus=[{"index": 0, "totalCapacity": 0.3}])
    await fleet.apply(node, a_bundle("tenth", share=0.1), a_bundle("fifth", share=0.2))
    assert await fleet.phases() == {"tenth": "running", "fifth": "running"}
    await fleet.delete("tenth")
    await fleet.delete("fifth")
    (status,) = await fleet.client.nodes()
    assert status.inventory.reserved_on_card_milli(status.inventory.node.gpus[0]) == 0
    assert (await fleet.apply(a_bundle(share=0.3)))["show"].ok


@rehearsed
async def test_a_share_never_spans_cards(fleet):
    await fleet.apply(a_node(cards=2), a_bundle("a", share=0.6), a_bundle("b", share=0.6), a_bundle(share=0.6))
    assert (await fleet.phase(), await fleet.codes()) == ("pending", ["GPU_BUSY"])


@rehearsed
async def test_a_card_with_a_share_is_not_whole(fleet):
    await fleet.apply(a_node(cards=2), a_bundle("small", share=0.001), a_bundle("whole", cards=1), a_bundle(cards=1))
    (small,), (whole,) = await fleet.bookings("small"), await fleet.bookings("whole")
    assert sorted(small.gpus + whole.gpus) == [0, 1]
    assert (await fleet.phase(), await fleet.codes()) == ("pending", ["GPU_BUSY"])


@rehearsed
async def test_attributes_match_on_the_entry_that_is_handed_out(fleet):
    formats = ({"format": "3G"}, {"format": "12G"}, {})
    node = a_node(capabilities=[{"name": DECKLINK, "count": 1, "attributes": each} for each in formats])
    needs = [{"name": DECKLINK, "attributeMatches": {"format": "12G"}}]
    await fleet.apply(node, a_bundle("first", capabilities=needs), a_bundle(capabilities=needs))
    (first,) = await fleet.bookings("first")
    assert [(slots.entry, slots.count) for slots in first.capabilities] == [(1, 1)]
    assert (await fleet.phase(), await fleet.codes()) == ("pending", ["CAPABILITY_BUSY"])


@rehearsed
async def test_core_sets_never_overlap(fleet):
    jobs = a_job("a", cores=4), a_job("b", cores=4)
    await fleet.apply(a_node(totalCores=12), a_bundle("first", *jobs), a_bundle("second", *jobs))
    assert await fleet.phases() == {"first": "running", "second": "pending"}
    assert len({core for booking in await fleet.bookings("first") for core in booking.cores}) == 8


@rehearsed
async def test_a_bundle_that_fits_in_part_holds_nothing(fleet):
    await fleet.apply(a_node(), a_bundle("show", *(a_job(name, capacity=4) for name in "abc")))
    assert (await fleet.phase(), await fleet.bookings()) == ("pending", [])
    assert (await fleet.apply(a_bundle("all-of-it", capacity=8)))["all-of-it"].ok


@rehearsed
async def test_back_to_back_bookings_share_a_card(fleet):
    await fleet.apply(a_node(cards=1), a_bundle("a", cards=1, start=600, stop=660), a_bundle("b", cards=1, start=660))
    assert await fleet.phases() == {"a": "booked", "b": "booked"}
    await fleet.until(660)
    assert await fleet.phases() == {"a": "completed", "b": "running"}
    assert await fleet.broken_rules() == []


@rehearsed(simulated=False)
async def test_the_sweep_books_a_bundle_whose_event_is_lost(fleet):
    await fleet.apply(a_node())
    lost = []

    def lose_events(message, delivery):
        if isinstance(message, list):
            lost.extend(event.type for event in message)
        else:
            deliver_soon(message, delivery)

    fleet.world.network.carrier = lose_events
    await fleet.client.apply(read(a_bundle()).bundles, wait=False)
    await fleet.world.settle()
    assert (lost, await fleet.codes()) == ([EventType.BUNDLE_SUBMITTED], ["UNDECIDED"])
    await fleet.until(0.1)
    assert await fleet.phase() == "running"


@rehearsed(simulated=False)
async def test_a_stop_that_overtakes_its_start_never_runs_the_job(fleet):
    await fleet.apply(a_node(cards=1))
    late = []

    def hold_the_start(message, delivery):
        if isinstance(message, Assignments) and message.items and message.items[0].booking.to_ms is None:
            late.append(delivery)
        else:
            deliver_soon(message, delivery)

    fleet.world.network.carrier = hold_the_start
    await fleet.apply(a_bundle(cards=1, launch=a_command()))
    await fleet.world.run_until(at_ms(0) + 10)
    await fleet.delete("show")
    fleet.world.network.carrier = deliver_soon
    (the_start,) = late
    the_start()
    await fleet.until(0.2)
    assert EventType.JOB_STARTED not in [event.type for event in await fleet.client.events()]
    await fleet.apply(a_bundle("next", cards=1), a_bundle("one-too-many", cards=1))
    assert await fleet.phases() == {"next": "running", "one-too-many": "pending"}


@rehearsed(simulated=False)
async def test_two_placers_that_race_for_two_cards_book_each_half_once(fleet):
    """Each leases one of two pools, and the backups of both go to the cards in a third."""
    second = fleet.world.start_service("placer")
    await fleet.apply(a_node("a", pool="a"), a_node("b", pool="b"), a_node("cards", pool="cards", cards=2))
    await fleet.until(0.2)
    job = a_job(backup={"requirements": {"requiredCapacity": 1, "requiredGpuCapacity": 0.5}})
    policy = {"pool": "cards"}
    bundles = [a_bundle(f"half-{n}", job, pool="ab"[n % 2], resiliencePolicy=policy) for n in range(5)]
    commit = fleet.world.store.commit

    async def slow_commit(service, *arguments):
        await asyncio.sleep(0.01 * (service == "placer"))
        return await commit(service, *arguments)

    fleet.world.store.commit = slow_commit
    await fleet.apply(*bundles)
    await fleet.until(0.4)
    statuses = await fleet.client.bundles()
    assert Counter(status.phase.value for status in statuses) == {"running": 4, "pending": 1}
    assert Counter(card for status in statuses for each in status.bookings for card in each.gpus) == {0: 2, 1: 2}
    assert second.worker.counts["conflicts"] > 0, "the placers did not race"
