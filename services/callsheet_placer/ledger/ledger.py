"""Every node, and every booking that has not ended. A pool's columns are built when they are first asked for."""

import contextlib
import heapq
import itertools
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator

from callsheet.model.bundle import Band
from callsheet.model.records import NodeRecord, Placement, SetAside
from callsheet_placer.ledger.axis import FOREVER, Window
from callsheet_placer.ledger.columns import Columns
from callsheet_placer.ledger.hold import Hold, Owner, Size, size_of
from callsheet_placer.ledger.usage import Usage


class Ledger:
    def __init__(self) -> None:
        self.now_ms = 0
        self.nodes: dict[str, NodeRecord] = {}
        self.set_aside: dict[str, SetAside] = {}
        self.usage = Usage()
        self.reserved: dict[Hold, None] = {}
        self.latest_start_ms = 0
        self.nodes_with: defaultdict[Band | None, Counter[str]] = defaultdict(Counter)
        """Where each band has holds. None stands for elastic extras."""
        self._on_node: defaultdict[str, dict[Hold, None]] = defaultdict(dict)
        self._largest: dict[str, Size] = {}
        self._of_bundle: dict[str, dict[int, Hold]] = {}
        self._ends: list[tuple[int, int, Hold]] = []
        self._tickets = itertools.count()
        self._columns: dict[str, Columns] = {}
        self._zone_codes: dict[str | None, int] = {None: 0, "": 0}

    def columns(self, pool: str) -> Columns:
        if pool not in self._columns:
            records = [record for record in self.nodes.values() if record.node.pool == pool]
            columns = self._columns[pool] = Columns([record.node for record in records], self._zone_code)
            for record in records:
                columns.put_node(record, self.on_node(record.node_id), set_aside=record.key in self.set_aside)
        return self._columns[pool]

    def takes_bookings(self, node_id: str) -> bool:
        record = self.nodes.get(node_id)
        return record is not None and record.reachable and not record.cordoned and node_id not in self.set_aside

    def on_node(self, node_id: str) -> Collection[Hold]:
        return self._on_node.get(node_id, ())

    def of_bundle(self, bundle_id: str) -> Collection[Hold]:
        return self._of_bundle.get(bundle_id, {}).values()

    def largest_on(self, node_id: str) -> Size:
        """The most of each amount that any one bundle has of the node, over all time."""
        if node_id not in self._largest:
            by_bundle: defaultdict[str, list[Hold]] = defaultdict(list)
            for hold in self.on_node(node_id):
                by_bundle[hold.owner.bundle_id].append(hold)
            self._largest[node_id] = list(map(max, zip(size_of(()), *map(size_of, by_bundle.values()), strict=True)))
        return self._largest[node_id]

    def set_node(self, node_id: str, record: NodeRecord | None) -> None:
        old, holds = self.nodes.get(node_id), self.on_node(node_id)
        if old and (record is None or record.node.pool != old.node.pool) and old.node.pool in self._columns:
            self._columns[old.node.pool].drop_node(node_id, holds)
        if record is None:
            del self.nodes[node_id]
            return
        self.nodes[node_id] = record
        if columns := self._columns.get(record.node.pool):
            if columns.has_row_for(record.node):
                columns.put_node(record, holds, set_aside=node_id in self.set_aside)
            else:
                del self._columns[record.node.pool]

    def set_placement(self, bundle_id: str, placement: Placement | None) -> list[Hold]:
        """Make the bundle's holds those of the placement. Returns the holds that are gone."""
        owner = Owner.of(placement.spec) if placement else None
        bookings = (*placement.bookings, *placement.held) if placement else ()
        live = {each.serial: each for each in bookings if not each.ended_by(max(self.now_ms, each.from_ms))}
        gone = []
        for hold in list(self.of_bundle(bundle_id)):
            if hold.owner == owner and live.get(hold.booking.serial) == hold.booking:
                del live[hold.booking.serial]
            else:
                self._remove(hold)
                gone.append(hold)
        for booking in live.values():
            assert owner is not None
            window = Window.of(booking.from_ms, booking.to_ms, self.now_ms)
            hold = Hold(owner, booking, window, reserved=booking.serial < 0)
            self._add(hold)
            self.latest_start_ms = max(self.latest_start_ms, window.start)
            if window.end < FOREVER:
                heapq.heappush(self._ends, (window.end, next(self._tickets), hold))
        return gone

    def lift(self, holds: Iterable[Hold]) -> None:
        for hold in holds:
            self._remove(hold)

    def put_back(self, holds: Iterable[Hold]) -> None:
        for hold in holds:
            self._add(hold)

    @contextlib.contextmanager
    def without(self, holds: Iterable[Hold]) -> Iterator[None]:
        holds = list(holds)
        self.lift(holds)
        try:
            yield
        finally:
            self.put_back(holds)

    def advance(self, now_ms: int) -> list[Hold]:
        """Drop and return the holds that have ended."""
        self.now_ms = now_ms
        ended = []
        while (end_ms := self.next_end_ms()) is not None and end_ms <= now_ms:
            ended.append(heapq.heappop(self._ends)[2])
            self._remove(ended[-1])
        return ended

    def next_end_ms(self) -> int | None:
        while self._ends:
            end_ms, _, hold = self._ends[0]
            if self._of_bundle.get(hold.owner.bundle_id, {}).get(hold.booking.serial) is hold:
                return end_ms
            heapq.heappop(self._ends)
        return None

    def _add(self, hold: Hold) -> None:
        self._of_bundle.setdefault(hold.owner.bundle_id, {})[hold.booking.serial] = hold
        if hold.is_charged:
            self.usage.add(hold)
        if hold.reserved:
            self.reserved[hold] = None
        if hold.is_on_node:
            self._on_node[hold.booking.node_id][hold] = None
            self._largest.pop(hold.booking.node_id, None)
            self.nodes_with[None if hold.booking.extra else hold.owner.band][hold.booking.node_id] += 1
            if columns := self._built_columns(hold):
                columns.add(hold)

    def _remove(self, hold: Hold) -> None:
        siblings = self._of_bundle[hold.owner.bundle_id]
        del siblings[hold.booking.serial]
        if not siblings:
            del self._of_bundle[hold.owner.bundle_id]
        if hold.is_charged:
            self.usage.remove(hold)
        self.reserved.pop(hold, None)
        if hold.is_on_node:
            node_id, counts = hold.booking.node_id, self.nodes_with[None if hold.booking.extra else hold.owner.band]
            del self._on_node[node_id][hold]
            self._largest.pop(node_id, None)
            counts[node_id] -= 1
            if not counts[node_id]:
                del counts[node_id]
            if columns := self._built_columns(hold):
                columns.remove(hold)

    def _built_columns(self, hold: Hold) -> Columns | None:
        record = self.nodes.get(hold.booking.node_id)
        return self._columns.get(record.node.pool) if record else None

    def _zone_code(self, name: str | None) -> int:
        return self._zone_codes.setdefault(name, len(self._zone_codes))
