"""What-if's answer is what happens when the nodes are then lost. TEST_SEEDS=FIRST:END plays other fleets."""

import os
from collections import Counter

import pytest

from callsheet.model.records import Placement
from callsheet.model.whatif import FailureDomain, Loss, LossOutcome
from callsheet.store.interface import pages
from tests.support.builders import a_node, a_queue
from tests.support.random_fleets import Dice
from tests.support.rehearsal import rehearse

SEEDS = range(*map(int, os.environ.get("TEST_SEEDS", "0:20").split(":")))


def is_plain(bundle):
    """Whether more instances could not contradict its rules."""
    return not any("separateFrom" in job for job in bundle["jobs"])


async def build_up(fleet, dice):
    """A busy fleet with a past: shows on air and ahead, in every band, with quota and perhaps a node lost already."""
    sharing = dice.sometimes(0.3, minRunTime="8m", holdAfter="1m", preemptibleBands=["silver", "bronze"])
    documents = [each | sharing if each["kind"] == "Pool" else each for each in dice.fleet()]
    documents += [
        a_node(f"plain-{number}", cards=2, totalCores=4, totalMemory="8Gi", az=dice.choice("abc"), cloud="rented")
        for number in range(dice.randint(2, 4))
    ]
    queues = [a_queue(name, cohort="studio", quota={"capacity": 12}) for name in ("sport", "news")]
    await fleet.apply(*documents, *queues)
    for now in (0, 7):
        await fleet.until(now)
        for number in range(10):
            bundle = dice.bundle(f"show-{now}-{number}", now)
            band = dice.choice(("gold", "silver", "bronze", "bronze"))
            for job in bundle["jobs"]:
                job["requirements"] |= {"priorityBand": band, "requiredCapacity": dice.choice((1, 2, 3, 4))}
            bundle["jobs"][0] |= dice.sometimes(0.1 * is_plain(bundle), instances={"min": 1, "max": 3})
            policies = {"onNodeLost": dice.choice(("fence", "wait")), "queue": dice.choice(("sport", "news"))}
            backup = dice.sometimes(0.3, resiliencePolicy={"sameAz": "forbid"})
            await fleet.apply(backup | bundle | dice.sometimes(0.25, **policies))
    await fleet.until(dice.choice((7, 9, 18)))
    nodes = [each.inventory.node for each in await fleet.client.nodes()]
    if dice.random() < 0.2:
        fleet.world.node_down(dice.choice(nodes).node_id)
    if dice.random() < 0.2:
        await fleet.client.drain(dice.choice(nodes).node_id)
    await fleet.world.settle()
    return nodes


async def cover(fleet):
    """From what users are shown: for each bundle, the latest booking of each instance that has a live node."""
    alive = {each.inventory.node.node_id for each in await fleet.client.nodes() if each.reachable}
    return {
        status.bundle_id: {
            each.slot: each if each.node_id in alive and each.lost_ms is None else None
            for each in status.bookings
            if not (each.superseded or each.extra) and (each.lost_ms or not each.ended_by(fleet.world.now_ms))
        }
        for status in await fleet.client.bundles()
        if not status.phase.finished
    }


def what_happened(before, after, bundle):
    """The outcome, and the nodes that it moved to."""

    def end(booking):
        return booking.to_ms or float("inf")

    had = {slot: each for slot, each in before.items() if each}
    kept = {slot for slot, each in had.items() if after.get(slot) and end(after[slot]) >= end(each)}
    moved = {after[slot].node_id for slot, each in had.items() if after.get(slot) and after[slot].serial != each.serial}
    if len(kept) == len(had):
        return "recovers" if moved else "unaffected", sorted(moved)
    standing = kept | {slot for slot in after if after[slot] and slot not in had}
    replicas = {slot[0] for slot in had}
    left = any(all(slot in standing for slot in bundle if slot[0] is replica) for replica in replicas)
    return "degraded" if left else "dark", sorted(moved)


async def instances_ahead(fleet):
    """A booking that was lost before it began is not shown, so this asks the store."""
    now_ms = fleet.world.now_ms
    return {
        placement.key: [each.slot for each in placement.current if not (each.extra or each.ended_by(now_ms))]
        async for page in pages(fleet.world.store, Placement)
        for placement in page
    }


def foretell_and_lose(seed):
    async def play(fleet):
        dice = Dice(seed)
        nodes = await build_up(fleet, dice)
        named = sorted({(domain, name) for node in nodes for domain in FailureDomain if (name := domain.of(node))})
        losses = [Loss(domain=domain, name=name) for domain, name in dice.sample(named, dice.choice((1, 1, 2)))]
        before, instances = await cover(fleet), await instances_ahead(fleet)
        [scenario] = (await fleet.client.whatif(losses)).scenarios
        for node in nodes:
            if any(loss.domain.of(node) == loss.name for loss in losses):
                fleet.world.node_down(node.node_id)
        await fleet.world.settle()
        after = await cover(fleet)
        foretold = {each.bundle_id: (each.outcome.value, list(each.moved_to)) for each in scenario.bundles}
        return foretold, {key: what_happened(before[key], after.get(key, {}), instances[key]) for key in before}

    return rehearse(play)


def test_the_answer_is_what_then_happens():
    seen = Counter()
    for seed in SEEDS:
        foretold, happened = foretell_and_lose(seed)
        assert foretold == happened, f"seed {seed}"
        seen.update(outcome for outcome, _ in happened.values())
    assert min(seen[outcome] for outcome in LossOutcome) >= len(SEEDS) / 4, seen
    print(dict(seen))


@pytest.mark.parametrize("seed", SEEDS[:1])
def test_each_says_what_single_questions_say(seed):
    async def play(fleet):
        await build_up(fleet, Dice(seed))
        for domain in (FailureDomain.NODE, FailureDomain.AZ):
            for scenario in (await fleet.client.whatif(each=domain)).scenarios:
                [alone] = (await fleet.client.whatif(scenario.lost)).scenarios
                affected = {each.bundle_id: each.outcome for each in alone.bundles if each.outcome != "unaffected"}
                assert {each.bundle_id: each.outcome for each in scenario.bundles} == affected

    rehearse(play)
