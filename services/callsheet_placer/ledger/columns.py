"""One pool as numpy columns: a row for each node, and spare rows for those that join."""

from collections.abc import Callable, Collection, Hashable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from callsheet.model.capabilities import NVIDIA_GPU
from callsheet.model.inventory import entry_matches
from callsheet.model.node import Node
from callsheet.model.records import NodeRecord
from callsheet_placer.ledger.axis import FOREVER, Window
from callsheet_placer.ledger.calendar import Calendar, Ints
from callsheet_placer.ledger.hold import Hold
from callsheet_placer.ledger.layout import Layout, Parts

Mask = NDArray[np.bool_]
Pairs = tuple[tuple[str, str], ...]

_MAX_MASKS = 1024
_MAX_CHANGES = 1 << 16


class Columns:
    def __init__(self, nodes: Sequence[Node], zone_code: Callable[[str | None], int]) -> None:
        size = len(nodes) + len(nodes) // 8 + 4
        self.layout = Layout.for_nodes(nodes)
        self.calendar = Calendar(size, self.layout.width)
        self.rows: dict[str, int] = {}
        self.parts: list[Parts] = []
        self.every_row: Ints = np.arange(size)
        self.limits: Ints = np.zeros((size, self.layout.width), np.int64)
        self.present: Mask = np.zeros(size, np.bool_)
        self.lost: Mask = np.zeros(size, np.bool_)
        self.cordoned: Mask = np.zeros(size, np.bool_)
        self.set_aside: Mask = np.zeros(size, np.bool_)
        self.bookable: Mask = np.zeros(size, np.bool_)
        self.az: Ints = np.zeros(size, np.int64)
        self.cloud: Ints = np.zeros(size, np.int64)
        """Like `az`, a code that is the same in every pool, and 0 where the node has none."""
        self.card_types: dict[tuple[str, int], int] = {("", 0): 0}
        """Codes for each model and size. 0 is no card."""
        self.card_type: Ints = np.zeros((size, self.layout.card_count), np.int64)
        self.guarded_entries: Mask = np.zeros((size, self.layout.entry_count), np.bool_)
        """Those that a job can ask for."""
        self.hold_count: Ints = np.zeros(size, np.int64)
        self.changed: list[int] = []
        """Rows in the order that they changed, for caches to catch up with."""
        self.era = 0
        """Rises when caches must start over."""
        self._zone_code = zone_code
        self._port_holds: dict[str, dict[Hold, int]] = {}
        self._latest_start = 0
        self._masks: dict[Hashable, Any] = {}

    def has_row_for(self, node: Node) -> bool:
        return self.layout.holds(node) and (node.node_id in self.rows or len(self.parts) < len(self.present))

    def put_node(self, record: NodeRecord, holds: Collection[Hold], *, set_aside: bool = False) -> None:
        node = record.node
        row = self.rows.setdefault(node.node_id, len(self.parts))
        if not self.present[row] or self.parts[row].node != node:
            if self.present[row]:
                self.drop_node(node.node_id, holds)
            self._describe(row, node)
            self.calendar.add_all(row, [(hold.window, *self._footprint(row, hold)) for hold in holds])
            self._count(row, holds)
        self.lost[row], self.cordoned[row] = not record.reachable, record.cordoned
        self.set_aside[row] = set_aside
        self.bookable[row] = record.reachable and not record.cordoned and not set_aside
        self._touch(row)

    def drop_node(self, node_id: str, holds: Collection[Hold]) -> None:
        for hold in holds:
            self.remove(hold)
        self.present[self.rows[node_id]] = self.bookable[self.rows[node_id]] = False
        self._start_era()

    def add(self, hold: Hold) -> None:
        row = self.rows[hold.booking.node_id]
        self.calendar.add(row, hold.window, *self._footprint(row, hold))
        self._count(row, (hold,))
        self._touch(row)

    def remove(self, hold: Hold) -> None:
        row = self.rows[hold.booking.node_id]
        self.calendar.remove(row, hold.window, *self._footprint(row, hold))
        for port in hold.booking.ports:
            del self._port_holds[port][hold]
        self.hold_count[row] -= 1
        self._touch(row)

    def widest_alike(self, window: Window) -> Window:
        """After the last start use only falls, so every end beyond it sees the same peaks, and shares a cache."""
        return Window(window.start, FOREVER) if window.end > self._latest_start and window.start >= 0 else window

    def free(self, window: Window, rows: Ints) -> Ints:
        """The least that is free of each amount at any instant of the window. Negative on a node that has shrunk."""
        limits = self.limits.take(rows, 0)
        return limits if window.is_on_empty_fleet else limits - self.calendar.peaks(self.widest_alike(window), rows)

    def ports_busy(self, ports: Sequence[str], window: Window) -> Mask:
        busy = np.zeros(len(self.present), np.bool_)
        for port in ports:
            busy[[row for hold, row in self._port_holds.get(port, {}).items() if hold.window.overlaps(window)]] = True
        return busy

    def selected(self, selector: Pairs) -> Mask:
        def match() -> Mask:
            mask = np.zeros(len(self.present), np.bool_)
            mask[: len(self.parts)] = [all(each.node.label(k) == v for k, v in selector) for each in self.parts]
            return mask & self.present

        return self._cached(("selector", selector), match) if selector else self.present

    def suitable_cards(self, models: tuple[str, ...]) -> Mask:
        def match() -> Mask:
            by_type = [size > 0 and (not models or model in models) for model, size in self.card_types]
            return np.array(by_type)[self.card_type]

        return self._cached(("cards", models), match)

    def suitable_entries(self, name: str, attributes: Pairs) -> Mask:
        def match() -> Mask:
            mask, wanted = np.zeros((len(self.present), self.layout.entry_count), np.bool_), dict(attributes)
            for row, each in enumerate(self.parts):
                for position, entry in enumerate(each.node.capabilities):
                    mask[row, position] = entry_matches(entry, name, wanted)
            return mask

        return self._cached(("entries", name, attributes), match)

    def name_order(self) -> Ints:
        """Each row's place by node id: the last tie-break, so that the order of joining decides nothing."""

        def rank() -> Ints:
            order = np.zeros(len(self.present), np.int64)
            order[[row for _, row in sorted(self.rows.items())]] = np.arange(len(self.rows))
            return order

        return self._cached("order", rank)

    def _count(self, row: int, added: Collection[Hold]) -> None:
        for hold in added:
            for port in hold.booking.ports:
                self._port_holds.setdefault(port, {})[hold] = row
            self._latest_start = max(self._latest_start, hold.window.start)
        self.hold_count[row] += len(added)

    def _footprint(self, row: int, hold: Hold) -> tuple[Ints, int]:
        amounts, tokens = self.parts[row].footprint(hold.booking)
        return amounts, 0 if hold.reserved else tokens

    def _describe(self, row: int, node: Node) -> None:
        self.parts[row : row + 1] = [Parts(node, self.layout)]
        self.limits[row] = self.parts[row].limits()
        self.present[row] = True
        self.guarded_entries[row] = False
        self.guarded_entries[row, : len(node.capabilities)] = [each.name != NVIDIA_GPU for each in node.capabilities]
        self.az[row], self.cloud[row] = self._zone_code(node.az), self._zone_code(node.cloud)
        types = [self.card_types.setdefault((c.model, c.capacity_milli), len(self.card_types)) for c in node.gpus]
        self.card_type[row] = types + [0] * (self.layout.card_count - len(types))
        self._start_era()

    def _cached(self, key: Hashable, make: Callable[[], NDArray[Any]]) -> NDArray[Any]:
        found: NDArray[Any] | None = self._masks.get(key)
        if found is None:
            if len(self._masks) >= _MAX_MASKS:
                self._masks.clear()
            found = self._masks[key] = make()
        return found

    def _touch(self, row: int) -> None:
        self.changed.append(row)
        if len(self.changed) > _MAX_CHANGES:
            self._start_era()

    def _start_era(self) -> None:
        self.era += 1
        self.changed.clear()
        self._masks.clear()
