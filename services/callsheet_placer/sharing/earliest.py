"""The earliest start at which a bundle fits."""

import dataclasses
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from callsheet.model.booking import Booking
from callsheet.model.bundle import Bundle
from callsheet.model.windows import last_chance_ms
from callsheet_placer.case import Case
from callsheet_placer.ledger.axis import FOREVER, Window
from callsheet_placer.search.filters import fitting
from callsheet_placer.search.supply import Supply
from callsheet_placer.search.task import Task

_MAX_STARTS_CHECKED = 5000
_MAX_STARTS_SEARCHED = 100


class Start(NamedTuple):
    at_ms: int
    bookings: list[Booking]


def earliest_start(case: Case, tasks: Sequence[Task]) -> Start | None:
    """Room and quota only ever appear where a booking ends, so those are the times to try."""
    ledger = case.ledger
    first_ms = max(ledger.now_ms, min(task.from_ms for task in tasks))
    fit = case.fit(tasks)
    if fit.bookings is not None:
        return Start(first_ms, list(fit.bookings.values()))
    pools = {task.pool for task in tasks}
    ends = {
        (hold.window.end, node_id)
        for node_id, record in ledger.nodes.items()
        if record.node.pool in pools
        for hold in ledger.on_node(node_id)
    }
    if case.account:
        ends |= {(hold.window.end, "") for queue in case.account.circle for hold in ledger.usage.holds[queue.name]}
    searched: list[int] = []
    for at_ms, node_id in sorted(end for end in ends if first_ms < end[0] < FOREVER)[:_MAX_STARTS_CHECKED]:
        later = _starting_at(case.bundle, tasks, first_ms, at_ms)
        if later and at_ms not in searched and (not node_id or _any_fits(case.supply, later, node_id)):
            if (bookings := case.fit(later).bookings) is not None:
                return Start(at_ms, list(bookings.values()))
            searched.append(at_ms)
            if len(searched) == _MAX_STARTS_SEARCHED:
                break
    return None


def _starting_at(bundle: Bundle, tasks: Sequence[Task], first_ms: int, at_ms: int) -> list[Task]:
    """For what remains of the window; or, for a duration or once the window is over, at full length."""
    deadline_ms = last_chance_ms(bundle)
    shifts = (deadline_ms is not None and deadline_ms <= at_ms) or (
        bundle.duration_ms and not any(t.pinned for t in tasks)
    )
    shift_ms = at_ms - first_ms if shifts else 0
    later = []
    for task in tasks:
        from_ms, to_ms = max(at_ms, task.from_ms + shift_ms), task.to_ms and task.to_ms + shift_ms
        if to_ms is None or from_ms < to_ms:
            later.append(dataclasses.replace(task, from_ms=from_ms, to_ms=to_ms, window=Window.of(from_ms, to_ms, 0)))
    return later


def _any_fits(supply: Supply, tasks: Sequence[Task], node_id: str) -> bool:
    pool = supply.ledger.nodes[node_id].node.pool
    columns = supply.ledger.columns(pool)
    rows = np.array([columns.rows[node_id]])
    shapes = dict.fromkeys((task.need, task.window) for task in tasks if task.pool == pool)
    return any(fitting(columns, need, window, rows, columns.free(window, rows))[0] for need, window in shapes)
