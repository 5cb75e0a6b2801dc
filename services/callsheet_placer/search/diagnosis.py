"""Why tasks found no place: each node counted once, under the first thing that rules it out."""

import dataclasses
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from callsheet.model.bundle import Bundle
from callsheet.model.reasons import Reason, ReasonCode
from callsheet_placer.ledger.axis import Window
from callsheet_placer.ledger.calendar import Ints
from callsheet_placer.ledger.columns import Mask
from callsheet_placer.search.domains import unit_needs, zoned_nodes
from callsheet_placer.search.filters import Measure, measures
from callsheet_placer.search.finding import Found, find, rules_of
from callsheet_placer.search.need import Need
from callsheet_placer.search.ranking import UNFIT
from callsheet_placer.search.supply import Supply
from callsheet_placer.search.task import Rules, Task


class Obstacle(NamedTuple):
    code: ReasonCode
    nodes: Mask
    text: str
    measure: Measure | None = None
    totals: Ints | None = None
    lasting: bool = True
    """No booking's end removes it."""

    def describe(self, among: Mask) -> str:
        if self.measure is None or self.totals is None:
            return self.text
        resource, asked, have = self.measure
        best = int(np.where(among, have, -(2**62)).argmax())
        found, total = resource.show(max(0, int(have[best]))), resource.show(int(self.totals[best]))
        most = "at most " if np.count_nonzero(among) > 1 else ""
        state = f"{most}{found} in all" if self.lasting else f"{most}{found} of {total} free"
        return f"{resource.name}: asks {resource.show(asked)}, {state}"


class Ask(NamedTuple):
    """A job, or jobs that must share a node."""

    label: str
    pool: str
    needs: list[tuple[Need, Window]]


def hardest_ask(supply: Supply, rules: Rules, tasks: Sequence[Task]) -> Ask | None:
    """The one that fits the fewest nodes."""
    asks = {}
    for unit in rules.units(tasks):
        label = " + ".join(dict.fromkeys(task.label for task in unit))
        if label not in asks and (needs := unit_needs(unit)):
            asks[label] = Ask(label, unit[0].pool, [(need, task.window) for need, task in reversed(needs)])

    def fitting_nodes(ask: Ask) -> int:
        masks = [supply.rank(ask.pool, need, window).scores < UNFIT for need, window in ask.needs]
        zoned = zoned_nodes(supply, rules, ask.pool)
        return int(np.count_nonzero(np.logical_and.reduce(masks if zoned is None else [*masks, zoned])))

    return min(asks.values(), key=fitting_nodes, default=None)


def obstacles(supply: Supply, rules: Rules, ask: Ask) -> list[Obstacle]:
    """What can never change comes first."""
    columns = supply.ledger.columns(ask.pool)
    found = [each for need, window in ask.needs for each in _obstacles(supply, ask.pool, need, window)]
    if (zoned := zoned_nodes(supply, rules, ask.pool)) is not None:
        found.append(Obstacle(ReasonCode.ZONE_UNSET, ~zoned, "no az or cloud is set, and a hard rule is about it"))
    found[:0] = [
        Obstacle(ReasonCode.NODE_LOST, columns.lost, "lost", lasting=False),
        Obstacle(ReasonCode.NODE_CORDONED, columns.cordoned, "cordoned", lasting=False),
        Obstacle(ReasonCode.NODE_SET_ASIDE, columns.set_aside, "set aside, since launches fail", lasting=False),
    ]
    return sorted(found, key=lambda each: not each.lasting)


def _obstacles(supply: Supply, pool: str, need: Need, window: Window) -> Iterator[Obstacle]:
    columns = supply.ledger.columns(pool)
    rows = columns.every_row
    if need.selector:
        wanted = ", ".join(f"{key}={value}" for key, value in need.selector)
        yield Obstacle(ReasonCode.SELECTOR_MISMATCH, ~columns.selected(need.selector), f"not labelled {wanted}")
    if need.share or need.cards:
        yield Obstacle(ReasonCode.GPU_TOO_FEW, columns.suitable_cards(()).sum(axis=1) == 0, "no GPU")
        if need.models:
            others = columns.suitable_cards(need.models).sum(axis=1) == 0
            yield Obstacle(ReasonCode.GPU_MODEL_MISMATCH, others, f"no {' or '.join(need.models)} card")
    free = measures(columns, need, rows, columns.free(window, rows))
    for total, now in zip(measures(columns, need, rows, columns.limits), free, strict=True):
        yield Obstacle(total.resource.too_small, total.have < total.asked, "", total, total.have)
        yield Obstacle(now.resource.busy, now.have < now.asked, "", now, total.have, lasting=False)
    for port in need.ports:
        yield Obstacle(ReasonCode.PORT_BUSY, columns.ports_busy([port], window), f"port {port} is taken", lasting=False)


def diagnose(supply: Supply, bundle: Bundle, tasks: Sequence[Task], found: Found) -> tuple[Reason, ...]:
    """Never empty. What could change comes first, then by the number of nodes."""
    rules = rules_of(bundle)
    if found.gave_up:
        message = "the search ran out of steps, so there may be a placement; CALLSHEET_SEARCH_BUDGET allows more"
        return (Reason(code=ReasonCode.SEARCH_BUDGET, message=message),)
    pinned = [task for task in tasks if task.pinned]
    if pinned and find(supply, bundle, pinned).bookings is None:
        return (_pinned_reason(supply, bundle, pinned),)
    ask = hardest_ask(supply, rules, tasks)
    assert ask is not None, "with nothing but pinned tasks, the search above failed"
    left = supply.ledger.columns(ask.pool).present.copy()
    if not left.any():
        return (Reason(code=ReasonCode.NO_NODES, message=f"pool {ask.pool} has no nodes"),)
    tally = []
    for obstacle in obstacles(supply, rules, ask):
        ruled_out = left & obstacle.nodes
        if count := int(np.count_nonzero(ruled_out)):
            reason = Reason(code=obstacle.code, message=f"{ask.label}: {obstacle.describe(ruled_out)}", nodes=count)
            tally.append((obstacle.lasting, -count, reason))
            left &= ~ruled_out
    reasons = [reason for _, _, reason in sorted(tally, key=lambda entry: entry[:2])]
    if left.any() or len(tasks) > 1:
        whole = _whole_bundle_reason(supply, bundle, tasks, int(np.count_nonzero(left)))
        if left.any() or (whole.code is ReasonCode.FLEET_TOO_SMALL and not all(entry[0] for entry in tally)):
            reasons.insert(0, whole)
    return tuple(reasons)


def _pinned_reason(supply: Supply, bundle: Bundle, pinned: Sequence[Task]) -> Reason:
    stuck = next((task for task in pinned if find(supply, bundle, [task]).bookings is None), pinned[0])
    node_id = stuck.previous.node_id if stuck.previous else ""
    message = (
        f"{stuck.label} is running on {node_id} and does not move, but there the new times clash with another "
        "booking, or the new rules do not hold"
    )
    return Reason(code=ReasonCode.RUNNING_JOB_PINNED, message=message, nodes=1)


def _whole_bundle_reason(supply: Supply, bundle: Bundle, tasks: Sequence[Task], nodes: int) -> Reason:
    unbooked = [
        dataclasses.replace(
            task, window=task.window.on_empty_fleet(), previous=None, keeps_parts=False, pinned=False, fixed=False
        )
        for task in tasks
    ]
    on_empty_fleet = find(supply, bundle, unbooked, supply.search_budget // 20 + 1)  # It only picks the words.
    what = f"all {len(tasks)} instances" if len(tasks) > 1 else "one set of named parts throughout"
    rules = _rule_names(bundle)
    what += f" under its rules ({', '.join(rules)})" if rules else ""
    if on_empty_fleet.bookings is None and not on_empty_fleet.gave_up:
        return Reason(
            code=ReasonCode.FLEET_TOO_SMALL, message=f"even an empty fleet has no room for {what}", nodes=nodes
        )
    return Reason(code=ReasonCode.FLEET_BUSY, message=f"what is free then has no room for {what}", nodes=nodes)


def _rule_names(bundle: Bundle) -> list[str]:
    rules = rules_of(bundle)
    named = {
        "co-location": rules.together,
        "separation": rules.apart,
        "one zone": rules.one_zone,
        "backup on other nodes": rules.other_node and not rules.other_zone,
        "backup in another zone": rules.other_zone,
        "backup in another cloud": rules.other_cloud,
    }
    return [name for name, applies in named.items() if applies]
