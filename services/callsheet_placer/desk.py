"""The placer's memory: the ledger, who waits, and whose turn is next. It all follows from the mirrored records.

Every replica sees the whole fleet, so a backup can go to another replica's pool, and a takeover needs no loading.
"""

import heapq
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from callsheet.kit.view import Surroundings, View
from callsheet.model.base import Record, RecordT
from callsheet.model.bundle import Band
from callsheet.model.events import ObjectKind
from callsheet.model.pool import Pool
from callsheet.model.records import NodeRecord, Placement, Spec
from callsheet.store.interface import Work
from callsheet_placer.judging import is_waiting
from callsheet_placer.ledger.axis import ALWAYS, Window
from callsheet_placer.search.supply import Supply
from callsheet_placer.waiting import Waiter, WaitingRoom


class _Arrival(NamedTuple):
    generation: int
    bundle_id: str
    band_rank: int


class Desk(View):
    def __init__(self, surroundings: Surroundings) -> None:
        super().__init__(surroundings)
        self.supply = Supply(surroundings.settings.search_budget)
        self.ledger = self.supply.ledger
        self.waiting = WaitingRoom(self.ledger)
        self._specs: dict[str, Spec] = {}
        self._placements: dict[str, Placement] = {}
        self._freed: list[tuple[str, Window]] = []
        self._arrivals: defaultdict[str, list[_Arrival]] = defaultdict(list)
        self._woken: defaultdict[str, list[Waiter]] = defaultdict(list)
        self._awake: set[Waiter] = set()

    def apply(self, old: Record | None, new: Record | None) -> None:
        match new or old:
            case NodeRecord(node_id=node_id):
                record = new if isinstance(new, NodeRecord) else None
                self.ledger.set_node(node_id, record)
                if record and record.reachable and not record.cordoned:
                    self._freed.append((node_id, ALWAYS))
            case Pool() as pool:
                _keep(self.supply.pools, pool.key, pool if new else None)
            case Spec() as spec:
                _keep(self._specs, spec.key, spec if new else None)
                self._queue_if_undecided(spec.key)
            case Placement() as placement:
                self._apply_placement(placement.key, placement if new else None)

    def advance(self, now_ms: int) -> None:
        # An end helps only those that could start now: later windows never overlapped it.
        self._freed += [(hold.booking.node_id, Window(0, now_ms + 1)) for hold in self.ledger.advance(now_ms)]

    def due(self) -> Iterator[Work]:
        while work := self._next_turn(take=True):
            yield work

    def next_due_ms(self) -> int | None:
        if self._next_turn(take=False):
            return 0
        return self.ledger.next_end_ms() if self.waiting else None

    def _apply_placement(self, bundle_id: str, new: Placement | None) -> None:
        old = self._placements.get(bundle_id)
        _keep(self._placements, bundle_id, new)
        self.supply.observe(old, new)
        band, bookings = (new.spec.bundle.band, new.bookings) if new else (Band.SILVER, ())
        self._freed += [
            (hold.booking.node_id, hold.window) for hold in self.ledger.set_bookings(bundle_id, band, bookings)
        ]
        if next_in_line := self.waiting.update(bundle_id, new if new and is_waiting(new) else None):
            self._wake(next_in_line)
        if old and (new is None or new.generation < old.generation):
            self._queue_if_undecided(bundle_id)

    def _is_undecided(self, bundle_id: str) -> bool:
        spec, placement = self._specs.get(bundle_id), self._placements.get(bundle_id)
        if spec is None or placement is None:
            return spec is not None and not spec.refusal and not spec.deleting
        return placement.generation < spec.generation

    def _queue_if_undecided(self, bundle_id: str) -> None:
        if self._is_undecided(bundle_id):
            spec = self._specs[bundle_id]
            heapq.heappush(self._arrivals[spec.shard], _Arrival(spec.generation, bundle_id, spec.bundle.band.rank))

    def _wake(self, waiter: Waiter) -> None:
        if waiter not in self._awake:
            self._awake.add(waiter)
            heapq.heappush(self._woken[waiter.shard], waiter)

    def _next_turn(self, *, take: bool) -> Work | None:
        """New specs go in the order of submission. Whoever waits goes before them, unless of a lower band."""
        self._tidy()
        held = self.surroundings.held_shards()
        waiter = min((queue[0] for shard, queue in self._woken.items() if queue and shard in held), default=None)
        arrivals = [(queue[0], shard) for shard, queue in self._arrivals.items() if queue and shard in held]
        if arrivals:
            arrival, shard = min(arrivals)
            if waiter is None or (waiter.unbroken and arrival.band_rank < waiter.band_rank):
                if take:
                    heapq.heappop(self._arrivals[shard])
                return Work(shard, ObjectKind.BUNDLE, arrival.bundle_id)
        if waiter and take:
            self._awake.remove(heapq.heappop(self._woken[waiter.shard]))
        return Work(waiter.shard, ObjectKind.BUNDLE, waiter.bundle_id) if waiter else None

    def _tidy(self) -> None:
        if self._freed:
            freed, self._freed = self._freed, []
            for waiter in self.waiting.heads_helped_by(freed) if self.waiting else ():
                self._wake(waiter)
        for arrivals in self._arrivals.values():
            while arrivals and not self._is_undecided(arrivals[0].bundle_id):
                heapq.heappop(arrivals)
        for woken in self._woken.values():
            while woken and woken[0].bundle_id not in self.waiting:
                self._awake.remove(heapq.heappop(woken))


def _keep(records: dict[str, RecordT], key: str, record: RecordT | None) -> None:
    if record is None:
        del records[key]
    else:
        records[key] = record
