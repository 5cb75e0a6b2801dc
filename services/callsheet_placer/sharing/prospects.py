"""The nodes where victims could help one unit of a bundle, by how few it takes at least.

Each starts with a bound from its largest bundle. Only those that come to the front are looked at closely.
"""

import heapq
import itertools
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from callsheet.model.bundle import Band
from callsheet_placer.ledger.hold import Hold, Size, size_of
from callsheet_placer.ledger.ledger import Ledger
from callsheet_placer.search.domains import unit_needs
from callsheet_placer.search.filters import fitting
from callsheet_placer.search.task import Task

HoldsOn = Callable[[str], Sequence[Sequence[Hold]]]
"""The holds of each possible victim on a node."""

_NO_USE = 1 << 30


class Prospect(NamedTuple):
    victims: int
    standing: tuple[bool, int]
    """Of the victim with the best: whether it is more than an extra, and its band."""
    node_id: str
    exact: bool = True


class Prospects:
    def __init__(self, found: list[Prospect], sharpen: Callable[[str], Prospect | None] = lambda _: None) -> None:
        self._heap, self._sharpen = sorted(found), sharpen
        self._best: list[Prospect] = []

    def best(self, count: int) -> list[Prospect]:
        while self._heap and len(self._best) < count:
            first = heapq.heappop(self._heap)
            if first.exact:
                self._best.append(first)
            elif sharper := self._sharpen(first.node_id):
                heapq.heappush(self._heap, sharper)
        return self._best[:count]


def prospects(ledger: Ledger, unit: Sequence[Task], node_ids: Sequence[str], holds_on: HoldsOn) -> Prospects:
    """Use the result while the ledger is as it is now."""
    if homes := [task.previous.node_id for task in unit if task.pinned and task.previous]:
        return Prospects([Prospect(1, (False, 0), node_id) for node_id in homes])
    missing = _missing(ledger, unit, node_ids)

    def sharpen(node_id: str) -> Prospect | None:
        victims = holds_on(node_id)
        sizes = [size_of(hold for hold in holds if hold.booking.node_id == node_id) for holds in victims]
        if not victims or (count := _at_least(sizes, missing[node_id])) == _NO_USE:
            return None
        return Prospect(count, max((not each[0].booking.extra, -each[0].owner.band.rank) for each in victims), node_id)

    largest = np.array([ledger.largest_on(node_id) for node_id in missing], np.int64).reshape(-1, 4)
    short = np.array(list(missing.values()), np.int64).reshape(-1, 4)
    bounds = (-(-short // np.maximum(largest, 1))).max(axis=1, initial=1).tolist()
    extras, lowest = ledger.nodes_with[None], -Band.BRONZE.rank
    rough = zip(bounds, missing, strict=True)
    return Prospects([Prospect(bound, (node not in extras, lowest), node, False) for bound, node in rough], sharpen)


def _missing(ledger: Ledger, unit: Sequence[Task], node_ids: Sequence[str]) -> dict[str, Size]:
    """For each node that would do if it were empty."""
    columns = ledger.columns(unit[0].pool)
    need, task = unit_needs(unit)[-1]
    suitable = fitting(columns, need, task.window, columns.every_row, columns.limits)
    names = [node_id for node_id in node_ids if (row := columns.rows.get(node_id)) is not None and suitable[row]]
    rows = np.array([columns.rows[node_id] for node_id in names], np.int64)
    free, cards = columns.free(task.window, rows), columns.layout.cards
    idle = ((free[:, cards] == columns.limits[rows, cards]) & columns.suitable_cards(need.models)[rows]).sum(axis=1)
    asked = np.array([need.capacity, need.memory, need.cores])
    return dict(zip(names, np.column_stack([asked - free[:, :3], need.cards - idle]).tolist(), strict=True))


def _at_least(sizes: Sequence[Size], missing: Size) -> int:
    """How many of these it takes to make up each missing amount."""
    count = 1
    for short, amounts in zip(missing, zip(*sizes, strict=True), strict=True):
        if short > 0:
            sums = itertools.accumulate(sorted(amounts, reverse=True))
            count = max(count, next((number for number, total in enumerate(sums, 1) if total >= short), _NO_USE))
    return count
