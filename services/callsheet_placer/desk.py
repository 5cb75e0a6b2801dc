"""The placer's memory: the ledger, who waits, and whose turn is next. It all follows from the mirrored records.

Every replica sees the whole fleet, so a backup can go to another replica's pool, and a takeover needs no loading.
"""

import heapq
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from typing import NamedTuple

from callsheet.kit.view import Surroundings, View
from callsheet.model.base import Record, RecordT
from callsheet.model.bundle import Bundle
from callsheet.model.events import ObjectKind
from callsheet.model.pool import Pool
from callsheet.model.queue import Queue
from callsheet.model.records import NodeRecord, Placement, Run, SetAside, Spec
from callsheet.store.interface import Work
from callsheet_placer.judging import is_waiting, turning_points
from callsheet_placer.ledger.axis import ALWAYS, Window
from callsheet_placer.ledger.hold import Hold
from callsheet_placer.search.supply import Supply
from callsheet_placer.sharing.holding import is_starving, starves_at_ms
from callsheet_placer.sharing.quota import tips_into_borrowing
from callsheet_placer.upkeep import lacks_parts
from callsheet_placer.waiting import Freed, Waiter, WaitingRoom

_ASKED_TO_HOLD = 4


class _Arrival(NamedTuple):
    generation: int
    bundle_id: str
    band_rank: int


class Desk(View):
    def __init__(self, surroundings: Surroundings) -> None:
        super().__init__(surroundings)
        self.supply = Supply(surroundings.settings.search_budget)
        self.ledger = self.supply.ledger
        self.waiting = WaitingRoom(self.supply)
        self.elastic: dict[str, Placement] = {}
        """Bundles with an elastic job that are booked, or have been."""
        self._specs: dict[str, Spec] = {}
        self._placements: dict[str, Placement] = {}
        self._freed: list[tuple[str, Window]] = []
        self._arrivals: defaultdict[str, list[_Arrival]] = defaultdict(list)
        self._woken: defaultdict[str, list[Waiter]] = defaultdict(list)
        self._awake: dict[Waiter, Freed | None] = {}
        """With the freed room, where nothing else has woken them."""
        self._loosened_queues: set[str] = set()
        self._alarms: list[tuple[int, str, int]] = []
        """A time, a bundle, and the revision of its placement that asked for it."""

    def apply(self, old: Record | None, new: Record | None) -> None:
        match new or old:
            case Spec() as spec:
                _keep(self._specs, spec.key, spec if new else None)
                self._queue_if_undecided(spec.key)
            case Placement() as placement:
                self._apply_placement(placement.key, placement if new else None)
            case Run() as run if self._is_draining(run.key):
                # One replica leaves a node only once the other is on air.
                self._wake(Waiter.of(self._placements[run.key]))
            case NodeRecord() as record:
                self._apply_node(record.key, record if new else None)
            case SetAside() as aside:
                _keep(self.ledger.set_aside, aside.key, aside if new else None)
                if aside.key in self.ledger.nodes:
                    self._apply_node(aside.key, self.ledger.nodes[aside.key])
            case Pool() as pool:
                _keep(self.supply.pools, pool.key, pool if new else None)
                self._wake(*self.waiting.heads_in_pool(pool.key))
            case Queue() as queue:
                _keep(self.supply.queues, queue.key, queue if new else None)
                self._loosened_queues |= {queue.key, *self.supply.queues}

    def advance(self, now_ms: int) -> None:
        ended = self.ledger.advance(now_ms)
        # An end helps only those that could start now: later windows never overlapped it.
        self._freed += [(hold.booking.node_id, Window(0, now_ms + 1)) for hold in ended]
        self._loosened_queues.update(hold.owner.queue for hold in ended if hold.owner.queue)
        while self._next_alarm_ms() is not None and self._alarms[0][0] <= now_ms:
            at_ms, bundle_id, _ = heapq.heappop(self._alarms)
            placement = self._placements[bundle_id]
            # Room is only ever held for the head of a line, and a new head is woken anyway.
            if at_ms != starves_at_ms(self.supply, placement) or self.waiting.is_head(bundle_id):
                self._wake(Waiter.of(placement))

    def due(self) -> Iterator[Work]:
        while work := self._next_turn(take=True):
            yield work

    def next_due_ms(self) -> int | None:
        if self._next_turn(take=False):
            return 0
        times = (self._next_alarm_ms(), self.ledger.next_end_ms() if self.waiting else None)
        return min(filter(None, times), default=None)

    def has_arrivals(self) -> bool:
        """Whether a spec awaits this replica's verdict."""
        self._tidy()
        return any(self._arrivals.get(shard) for shard in self.surroundings.held_shards())

    def _next_alarm_ms(self) -> int | None:
        while self._alarms:
            at_ms, bundle_id, revision = self._alarms[0]
            if bundle_id in self._placements and self._placements[bundle_id].revision == revision:
                return at_ms
            heapq.heappop(self._alarms)
        return None

    def _apply_node(self, node_id: str, record: NodeRecord | None) -> None:
        old = self.ledger.nodes.get(node_id)
        self.ledger.set_node(node_id, record)
        if record and record.reachable:
            self._freed.append((node_id, ALWAYS))
        self._loosened_queues.update(queue.key for queue in self.supply.queues.values() if queue.slack)
        changed = old is not None and (record is None or (old.node, old.draining) != (record.node, record.draining))
        closed = not self.ledger.takes_bookings(node_id)
        for hold in self.ledger.on_node(node_id):
            must_move = (record and record.draining) or (closed and hold.reserved)
            if (broken := self._is_broken(hold)) or changed or must_move:
                self._wake(Waiter.of(self._placements[hold.owner.bundle_id], broken=broken))

    def _is_draining(self, bundle_id: str) -> bool:
        records = (self.ledger.nodes.get(hold.booking.node_id) for hold in self.ledger.of_bundle(bundle_id))
        return any(record and record.draining for record in records)

    def _is_broken(self, hold: Hold) -> bool:
        record = self.ledger.nodes.get(hold.booking.node_id)
        return record is not None and (not record.reachable or lacks_parts(record.node, hold.booking))

    def _apply_placement(self, bundle_id: str, new: Placement | None) -> None:
        old = self._placements.get(bundle_id)
        _keep(self._placements, bundle_id, new)
        self.elastic.pop(bundle_id, None)
        if new and new.began_ms is not None and not new.missed and new.spec.bundle.is_elastic:
            self.elastic[bundle_id] = new
        self.supply.observe(old, new)
        had = set(self.ledger.of_bundle(bundle_id)) if self.ledger.reserved else None
        gone = self.ledger.set_placement(bundle_id, new)
        if had is not None:
            self._wake_holders(had.symmetric_difference(self.ledger.of_bundle(bundle_id)))
        self._freed += [(hold.booking.node_id, hold.window) for hold in gone]
        self._loosened_queues.update(hold.owner.queue for hold in gone if hold.owner.queue)
        if new and self.waiting and (not old or old.bookings != new.bookings) and tips_into_borrowing(self.supply, new):
            self._loosened_queues.add(new.spec.bundle.queue or "")
        if old and old.held and not (new and new.held):
            self._wake(*self._next_to_hold(old.spec.bundle))
        if new:
            self._look_after(new)
        if next_in_line := self.waiting.update(bundle_id, new if new and is_waiting(new) else None):
            self._wake(next_in_line)
        if old and (new is None or new.generation < old.generation):
            self._queue_if_undecided(bundle_id)

    def _next_to_hold(self, holder: Bundle) -> list[Waiter]:
        """A few, since there may be no room to hold for the first."""
        peers = (each for each in self.waiting.heads_in_pool(holder.pool) if each.band_rank == holder.band.rank)
        waiting = ((each, self._placements.get(each.bundle_id)) for each in peers)
        now_ms = self.ledger.now_ms
        starving = (each for each, one in waiting if one and not one.held and is_starving(self.supply, one, now_ms))
        return heapq.nsmallest(_ASKED_TO_HOLD, starving)

    def _wake_holders(self, changed: Iterable[Hold]) -> None:
        """Room is held from when the bookings in the way end, so it must follow them."""
        booked = [hold for hold in changed if not hold.reserved and not hold.booking.extra]
        nodes, queues = {hold.booking.node_id for hold in booked}, {hold.owner.queue for hold in booked} - {None}
        for hold in self.ledger.reserved:
            if hold.booking.node_id in nodes or hold.owner.queue in queues:
                self._wake(Waiter.of(self._placements[hold.owner.bundle_id]))

    def _look_after(self, placement: Placement) -> None:
        for at_ms in turning_points(self.supply, placement):
            heapq.heappush(self._alarms, (at_ms, placement.key, placement.revision))
        if placement.blocked and not self._is_draining(placement.key):  # The drain ended before this replica began.
            self._wake(Waiter.of(placement))
        for hold in self.ledger.of_bundle(placement.key):
            record = self.ledger.nodes.get(hold.booking.node_id)
            if hold.is_on_node and ((broken := self._is_broken(hold)) or (record and record.draining)):
                self._wake(Waiter.of(placement, broken=broken))

    def _is_undecided(self, bundle_id: str) -> bool:
        spec, placement = self._specs.get(bundle_id), self._placements.get(bundle_id)
        if spec is None or placement is None:
            return spec is not None and not spec.refusal and not spec.deleting
        return placement.generation < spec.generation

    def _queue_if_undecided(self, bundle_id: str) -> None:
        if self._is_undecided(bundle_id):
            spec = self._specs[bundle_id]
            heapq.heappush(self._arrivals[spec.shard], _Arrival(spec.generation, bundle_id, spec.bundle.band.rank))

    def _wake(self, *waiters: Waiter, by: Freed | None = None) -> None:
        for waiter in waiters:
            if waiter not in self._awake:
                heapq.heappush(self._woken[waiter.shard], waiter)
            earlier = self._awake.get(waiter, ())
            self._awake[waiter] = None if by is None or earlier is None else (*earlier, *by)

    def _first_waiter(self, shards: Collection[str]) -> Waiter | None:
        while waiter := min((each[0] for shard, each in self._woken.items() if each and shard in shards), default=None):
            if (freed := self._awake[waiter]) is None or self.waiting.is_still_helped(waiter.bundle_id, freed):
                break
            del self._awake[heapq.heappop(self._woken[waiter.shard])]
        return waiter

    def _next_turn(self, *, take: bool) -> Work | None:
        """New specs go in the order of submission. Whoever waits goes before them, unless of a lower band."""
        self._tidy()
        held = self.surroundings.held_shards()
        waiter = self._first_waiter(held)
        arrivals = [(queue[0], shard) for shard, queue in self._arrivals.items() if queue and shard in held]
        if arrivals:
            arrival, shard = min(arrivals)
            if waiter is None or (waiter.unbroken and arrival.band_rank < waiter.band_rank):
                if take:
                    heapq.heappop(self._arrivals[shard])
                return Work(shard, ObjectKind.BUNDLE, arrival.bundle_id)
        if waiter and take:
            del self._awake[heapq.heappop(self._woken[waiter.shard])]
        return Work(waiter.shard, ObjectKind.BUNDLE, waiter.bundle_id) if waiter else None

    def _tidy(self) -> None:
        if self._freed:
            freed, self._freed = self._freed, []
            for waiter, helpful in self.waiting.heads_helped_by(freed) if self.waiting else ():
                self._wake(waiter, by=helpful)
        while self._loosened_queues:
            name = self._loosened_queues.pop()
            members = self.supply.circle(self.supply.queues[name]) if name in self.supply.queues else ()
            for each in {name, *(member.name for member in members)}:
                self._loosened_queues.discard(each)
                self._wake(*self.waiting.heads_in_queue(each))
        for arrivals in self._arrivals.values():
            while arrivals and not self._is_undecided(arrivals[0].bundle_id):
                heapq.heappop(arrivals)


def _keep(records: dict[str, RecordT], key: str, record: RecordT | None) -> None:
    if record is None:
        del records[key]
    else:
        records[key] = record
