"""Bundles that wait for room. Those of one shape stand in one line, and only its head is ever tried."""

import heapq
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import NamedTuple

from callsheet.model.bundle import Bundle
from callsheet.model.records import Placement
from callsheet.model.windows import begins_ms, job_window
from callsheet_placer.ledger.axis import FOREVER, Window
from callsheet_placer.ledger.hold import Hold
from callsheet_placer.ledger.layout import CAPACITY, CORES, MEMORY
from callsheet_placer.search.need import Need
from callsheet_placer.search.supply import Supply

_NODES_WORTH_CHECKING = 16

Freed = Sequence[tuple[str, Window]]
"""Nodes that have more room, and when."""


class Waiter(NamedTuple):
    """Sorts in the order of turns."""

    unbroken: bool
    """False for a bundle that has lost a part: repairs go first."""
    band_rank: int
    arrival: int
    bundle_id: str
    shard: str

    @classmethod
    def of(cls, placement: Placement, *, broken: bool = False) -> "Waiter":
        spec = placement.spec
        broken = broken or any(each.lost_ms is not None and not each.superseded for each in placement.bookings)
        return cls(not broken, spec.bundle.band.rank, spec.arrival, spec.key, spec.shard)


@dataclass(eq=False)
class _Line:
    key: Hashable
    bundle: Bundle
    needs: list[tuple[str, Need]]
    """Each job's pool and need, in the order of `Bundle.replica_jobs`."""
    partly_booked: bool
    """Or it has been. It then has a line of its own."""
    members: dict[str, Waiter] = field(default_factory=dict)
    order: list[Waiter] = field(default_factory=list)

    def head(self) -> Waiter:
        while self.members.get(self.order[0].bundle_id) != self.order[0]:
            heapq.heappop(self.order)
        return self.order[0]


class WaitingRoom:
    def __init__(self, supply: Supply) -> None:
        self._supply = supply
        self._ledger = supply.ledger
        self._by_queue: defaultdict[str | None, dict[_Line, None]] = defaultdict(dict)
        self._lines: dict[Hashable, _Line] = {}
        self._by_pool: defaultdict[str, dict[_Line, None]] = defaultdict(dict)
        self._line_of: dict[str, _Line] = {}

    def __len__(self) -> int:
        return len(self._line_of)

    def __contains__(self, bundle_id: str) -> bool:
        return bundle_id in self._line_of

    def count_in(self, pool: str) -> int:
        return sum(len(line.members) for line in self._by_pool.get(pool, ()) if line.bundle.pool == pool)

    def count_in_queue(self, queue: str) -> int:
        return sum(len(line.members) for line in self._by_queue[queue])

    def is_head(self, bundle_id: str) -> bool:
        return bundle_id in self._line_of and self._line_of[bundle_id].head().bundle_id == bundle_id

    def heads_in_pool(self, pool: str) -> list[Waiter]:
        return [line.head() for line in self._by_pool.get(pool, ())]

    def heads_in_queue(self, queue: str) -> list[Waiter]:
        return [line.head() for line in self._by_queue[queue]]

    def update(self, bundle_id: str, placement: Placement | None) -> Waiter | None:
        """None: it no longer waits. Returns whoever that brings to the head of a line."""
        old = self._line_of.pop(bundle_id, None)
        was_head = old is not None and old.head().bundle_id == bundle_id
        if old:
            del old.members[bundle_id]
            if not old.members:
                del self._lines[old.key], self._by_queue[old.bundle.queue][old]
                for pool in {pool for pool, _ in old.needs}:
                    del self._by_pool[pool][old]
        new = self._join(placement) if placement else None
        return old.head() if old and was_head and old.members and old is not new else None

    def heads_helped_by(self, freed: Freed) -> Iterator[tuple[Waiter, Freed | None]]:
        """Of the lines that might fit now, each with what may help it, or None if that is too much to check."""
        by_pool: defaultdict[str, list[tuple[str, Window]]] = defaultdict(list)
        for node_id, window in dict.fromkeys(freed):
            if record := self._ledger.nodes.get(node_id):
                by_pool[record.node.pool].append((node_id, window))
        for pool, here in by_pool.items():
            lines, has_room = self._by_pool.get(pool, ()), cache(self._has_room)
            if len(here) > _NODES_WORTH_CHECKING:
                yield from ((line.head(), None) for line in lines)
            else:
                yield from ((line.head(), here) for line in lines if self._helps(line, pool, here, has_room))

    def is_still_helped(self, bundle_id: str, freed: Freed) -> bool:
        """Those whose turn was earlier may have taken the room."""
        line, nodes = self._line_of.get(bundle_id), self._ledger.nodes
        return line is not None and any(
            self._helps(line, nodes[each[0]].node.pool, [each], self._has_room) for each in freed if each[0] in nodes
        )

    def _join(self, placement: Placement) -> _Line:
        spec, bundle, partly_booked = (
            placement.spec,
            placement.spec.bundle,
            placement.began_ms is not None or bool(placement.made_way_for),
        )
        needs = [(bundle.pool_of(replica), Need.of(job)) for replica, job in bundle.replica_jobs()]
        key = spec.key if partly_booked else (tuple(needs), _rules_and_times(bundle))
        line = self._lines.setdefault(key, _Line(key, bundle, needs, partly_booked))
        self._by_queue[bundle.queue][line] = None
        for pool, _ in needs:
            self._by_pool[pool][line] = None
        waiter = Waiter.of(placement)
        line.members[spec.key], self._line_of[spec.key] = waiter, line
        heapq.heappush(line.order, waiter)
        return line

    def _helps(self, line: _Line, pool: str, freed: Freed, has_room: "_Peek") -> bool:
        bundle, now_ms = line.bundle, self._ledger.now_ms
        began_ms = begins_ms(bundle, now_ms)
        # Such a bundle may need less than its whole window: a gap, or only what it has lost.
        windows = [Window.of(*job_window(bundle, job, began_ms), now_ms) for _, job in bundle.replica_jobs()]
        preemptible = bundle.band in self._supply.pool(bundle.pool).preemptible_bands
        briefly = line.partly_booked or (preemptible and any(each.end == FOREVER for each in windows))
        own = {hold.booking.node_id for hold in self._ledger.of_bundle(bundle.bundle_id)} if line.partly_booked else ()
        for window, (job_pool, need) in zip(windows, line.needs, strict=True):
            if job_pool != pool or window.start >= window.end:
                continue
            least = Window(window.start, max(window.start, now_ms) + 1) if briefly else window
            for node_id, gained in freed:
                if gained.overlaps(window) and (
                    node_id in own
                    or _covers(has_room(pool, node_id, least), need)
                    or self._may_be_cleared(node_id, line, least, need)
                ):
                    return True
        return False

    def _may_be_cleared(self, node_id: str, line: _Line, window: Window, need: Need) -> bool:
        """Whether the node could have room once all is gone that might not stand in this bundle's way."""
        ledger, holds = self._ledger, self._ledger.on_node(node_id)
        if not (ledger.reserved or node_id in ledger.nodes_with[None] or self._has_lesser_work(node_id, line.bundle)):
            return False
        head, start_ms = line.head(), max(window.start, ledger.now_ms)
        during = [hold for hold in holds if hold.window.overlaps(window)]
        firm = [hold for hold in during if not self._may_give_way(hold, line, head)]
        if len(firm) == len(during):
            return False
        node = ledger.nodes[node_id].node
        for at_ms in {max(start_ms, hold.window.start) for hold in firm}:
            there = [hold.booking for hold in firm if hold.window.start <= at_ms < hold.window.end]
            idle = len(node.gpus) - len({card for each in there for card in each.gpus})
            shared = len(node.gpus) - len({card for each in there if not each.gpu_share_milli for card in each.gpus})
            free = node.usable_capacity_milli - sum(each.capacity_milli for each in there)
            if need.capacity > max(0, free) or need.cards > max(0, idle) or (need.share and not shared):
                return False
        return True

    def _has_lesser_work(self, node_id: str, bundle: Bundle) -> bool:
        ledger = self._ledger
        bands = self._supply.pool(ledger.nodes[node_id].node.pool).preemptible_bands
        return any(node_id in ledger.nodes_with[band] for band in bands if bundle.queue or band.rank > bundle.band.rank)

    def _may_give_way(self, hold: Hold, line: _Line, head: Waiter) -> bool:
        """It errs towards yes."""
        other = hold.owner
        lent = line.bundle.queue is not None and other.queue not in (None, line.bundle.queue)
        if hold.booking.extra or (self._supply.may_lose(hold) and (lent or other.band.rank > head.band_rank)):
            return True
        if not hold.reserved:
            return False
        later = (head.band_rank, head.arrival) > (other.band.rank, other.arrival)
        preemptible = line.bundle.band in self._supply.pool(line.bundle.pool).preemptible_bands
        return line.partly_booked or not later or (preemptible and head.band_rank > other.band.rank)

    def _has_room(self, pool: str, node_id: str, window: Window) -> Need:
        """The most that one job could have of the node."""
        columns = self._ledger.columns(pool)
        row = columns.rows[node_id]
        limits = columns.limits[row]
        free = limits - columns.calendar.peak(row, window)[0]
        cards, sizes = free[columns.layout.cards], limits[columns.layout.cards]
        capacity, memory, cores = (max(0, int(free[column])) for column in (CAPACITY, MEMORY, CORES))
        return Need(
            capacity, memory, cores, share=max(0, int(cards.max())), cards=int(((cards == sizes) & (sizes > 0)).sum())
        )


_Peek = Callable[[str, str, Window], Need]


def _covers(room: Need, need: Need) -> bool:
    return (
        need.capacity <= room.capacity
        and need.memory <= room.memory
        and need.cores <= room.cores
        and need.share <= room.share
        and need.cards <= room.cards
    )


def _rules_and_times(bundle: Bundle) -> Hashable:
    """With the needs, all that decides whether a bundle fits."""
    jobs = tuple(
        (
            replica,
            job.job_name,
            job.instances,
            job.co_locate_with,
            job.separate_from,
            job.launch and (job.launch.start, job.launch.stop),
        )
        for replica, job in bundle.replica_jobs()
    )
    times = (bundle.start, bundle.stop, bundle.duration_ms)
    return jobs, times, bundle.same_node_default, bundle.same_az, bundle.resilience, bundle.band, bundle.queue
