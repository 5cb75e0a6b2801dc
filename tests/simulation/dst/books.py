"""Room and quota, counted from the stored bookings by brute force. It shares no code with the placer."""

import math
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping
from typing import NamedTuple

from callsheet.model.booking import Booking
from callsheet.model.bundle import Band, Bundle
from callsheet.model.node import Node
from callsheet.model.queue import Queue
from callsheet.model.records import NodeRecord, Placement


class Entry(NamedTuple):
    bundle: Bundle
    booking: Booking

    @property
    def is_promise(self) -> bool:
        """The simulated pools keep the default of preemptible bands."""
        return self.bundle.band is not Band.BRONZE and not self.booking.extra


def end_of(booking: Booking) -> float:
    return math.inf if booking.to_ms is None else booking.to_ms


def entries(placements: Iterable[Placement], now_ms: int) -> list[Entry]:
    return [Entry(one.spec.bundle, each) for one in placements for each in one.bookings if end_of(each) > now_ms]


def instants(found: Iterable[Entry], now_ms: int) -> list[int]:
    edges = (edge for _, booking in found for edge in (booking.from_ms, booking.to_ms or 0))
    return sorted({max(now_ms, edge) for edge in edges})


def excess_on(node: Node, bookings: Iterable[Booking]) -> list[str]:
    """What the node would be short of, with all of these at once."""
    left = Counter({"capacity": node.capacity_milli, "memory": node.memory_bytes})
    left.update({f"card {card.index}": 1000 for card in node.gpus})
    left.update(f"core {core}" for core in range(node.cores))
    left.update({f"entry {number}": entry.count for number, entry in enumerate(node.capabilities)})
    ports = Counter()
    for booking in bookings:
        left.subtract({"capacity": booking.capacity_milli, "memory": booking.memory_bytes})
        left.subtract({f"card {card}": booking.gpu_share_milli or 1000 for card in booking.gpus})
        left.subtract(f"core {core}" for core in booking.cores)
        left.subtract({f"entry {slots.entry}": slots.count for slots in booking.capabilities})
        ports.update(booking.ports)
    return [*-left, *(f"port {port}" for port, count in ports.items() if count > 1)]


def overbooked(found: Iterable[Entry], nodes: Iterable[Node], now_ms: int) -> Iterator[str]:
    for node in nodes:
        here = [each for each in found if each.booking.node_id == node.node_id and each.booking.lost_ms is None]
        for at_ms in instants(here, now_ms):
            if short := excess_on(node, (booking for _, booking in here if booking.covers(at_ms))):
                yield f"{node.node_id} is overbooked {at_ms - now_ms} ms from now: {', '.join(short)}"
                break


def _charge(booking: Booking, resource: str) -> int:
    return booking.capacity_milli if resource == "capacity" else (booking.gpu_share_milli or 1000) * len(booking.gpus)


class Quotas(NamedTuple):
    """Only `capacity` and `gpu` have quota here, in every queue."""

    queues: Mapping[str, Queue]
    nodes: Collection[NodeRecord]

    def excess(self, found: Iterable[Entry], at_ms: int) -> Counter[str]:
        """By how much each limit is exceeded."""
        charged = [each for each in found if each.booking.covers(at_ms) and not each.booking.superseded]
        over = Counter()
        for name, queue in self.queues.items():
            own = [each for each in charged if each.bundle.queue == name]
            for resource, quota in queue.quota.items():
                used = sum(_charge(each.booking, resource) for each in own)
                promised = sum(_charge(each.booking, resource) for each in own if each.is_promise)
                over[f"{name}'s promises of {resource}"] = promised - quota
                over[f"{name}'s {resource}"] = used - quota - queue.borrowing_limit.get(resource, math.inf)
                kept = quota - min(quota, queue.lending_limit.get(resource, quota))
                kept += min(quota - kept, self._out_of_use(resource)) if queue.slack else 0
                over[f"{queue.cohort or name}'s shared {resource}"] += max(used, kept) - quota
        return +over

    def _out_of_use(self, resource: str) -> int:
        nodes = [each.node for each in self.nodes if each.cordoned or not each.reachable]
        return sum(node.capacity_milli if resource == "capacity" else 1000 * len(node.gpus) for node in nodes)
