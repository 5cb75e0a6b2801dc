"""The earliest start at which a bundle would be booked: in free room, in the place of others, or in a gap."""

import dataclasses
import heapq
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from callsheet.model.booking import Booking
from callsheet.model.windows import last_chance_ms
from callsheet_placer.case import Case
from callsheet_placer.ledger.axis import FOREVER, Window
from callsheet_placer.search.filters import fitting
from callsheet_placer.search.task import Task
from callsheet_placer.sharing.arranging import arrange
from callsheet_placer.sharing.displacing import Displacer, safe_until_ms
from callsheet_placer.sharing.gaps import ending_by, may_fill_gap, shortest_gap_ends_ms

_MAX_STARTS_CHECKED = 5000
_MAX_STARTS_SEARCHED = 100
_ANYWHERE = ""


class Start(NamedTuple):
    at_ms: int
    bookings: list[Booking]


def earliest_start(case: Case, tasks: Sequence[Task]) -> Start | None:
    first_ms, gap = max(case.ledger.now_ms, min(task.from_ms for task in tasks)), may_fill_gap(case, tasks)
    chances = {chance for chance in _chances(case, tasks) if first_ms < chance[0] < FOREVER}
    searched: list[int] = []
    for at_ms, node_id in [(first_ms, _ANYWHERE), *heapq.nsmallest(_MAX_STARTS_CHECKED, chances)]:
        later = _starting_at(case, tasks, first_ms, at_ms) if at_ms > first_ms else tasks
        if later and at_ms not in searched and (node_id == _ANYWHERE or _any_fits(case, later, node_id, gap=gap)):
            if (bookings := arrange(case, later, case.fit(later), displace=True, gap=gap).bookings) is not None:
                return Start(at_ms, list(bookings.values()))
            searched.append(at_ms)
            if len(searched) == _MAX_STARTS_SEARCHED:
                break
    return None


def _chances(case: Case, tasks: Sequence[Task]) -> Iterator[tuple[int, str]]:
    """Room and quota only ever appear where a booking ends, or has had its minimum run time."""
    ledger, supply, pools = case.ledger, case.supply, {task.pool for task in tasks}
    nodes = (node_id for node_id, record in ledger.nodes.items() if record.node.pool in pools)
    holds = [(hold, node_id) for node_id in nodes for hold in ledger.on_node(node_id)]
    if case.account:
        holds += [(hold, _ANYWHERE) for queue in case.account.circle for hold in ledger.usage.holds[queue.name]]
    any_is_safe = any(pool.min_run_ms for pool in supply.pools.values())
    for hold, node_id in holds:
        yield hold.window.end, node_id
        if any_is_safe and supply.may_lose(hold):
            yield safe_until_ms(supply, hold), node_id


def _starting_at(case: Case, tasks: Sequence[Task], first_ms: int, at_ms: int) -> list[Task]:
    """For what remains of the window; or, for a duration or once the window is over, at full length."""
    deadline_ms, has_begun = last_chance_ms(case.bundle), case.wanted.began_ms < first_ms
    shifts = (deadline_ms is not None and deadline_ms <= at_ms) or (case.bundle.duration_ms and not has_begun)
    shift_ms = at_ms - first_ms if shifts else 0
    later = []
    for task in tasks:
        from_ms, to_ms = max(at_ms, task.from_ms + shift_ms), task.to_ms and task.to_ms + shift_ms
        if to_ms is None or from_ms < to_ms:
            later.append(dataclasses.replace(task, from_ms=from_ms, to_ms=to_ms, window=Window.of(from_ms, to_ms, 0)))
    return later


def _any_fits(case: Case, tasks: Sequence[Task], node_id: str, *, gap: bool) -> bool:
    """At best: with all gone from the node that the bundle could displace."""
    ledger, displacer = case.ledger, Displacer(case, tasks)
    if gap and (end_ms := shortest_gap_ends_ms(case, tasks)):
        tasks = ending_by(tasks, end_ms)
    pool = ledger.nodes[node_id].node.pool
    columns = ledger.columns(pool)
    rows = np.array([columns.rows[node_id]])
    shapes = dict.fromkeys((task.need, task.window) for task in tasks if task.pool == pool)
    in_the_way = (hold for hold in ledger.on_node(node_id) if any(hold.window.overlaps(each) for _, each in shapes))
    with ledger.without(hold for hold in in_the_way if displacer.key_of(hold) is not None):
        return any(fitting(columns, need, window, rows, columns.free(window, rows))[0] for need, window in shapes)
