"""A booking as the ledger keeps it."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from callsheet.model.booking import Booking
from callsheet.model.bundle import Band, Replica
from callsheet.model.records import Spec
from callsheet_placer.ledger.axis import Window

Size = Sequence[int]
"""Capacity, memory, cores, and cards that are held whole or in part."""


class Owner(NamedTuple):
    bundle_id: str
    pools: tuple[str, str]
    """Of the primary and the backup."""
    band: Band
    queue: str | None
    arrival: int

    @classmethod
    def of(cls, spec: Spec) -> "Owner":
        bundle = spec.bundle
        return cls(spec.key, (bundle.pool, bundle.pool_of(Replica.BACKUP)), bundle.band, bundle.queue, spec.arrival)


@dataclass(frozen=True, eq=False, slots=True)
class Hold:
    owner: Owner
    booking: Booking
    window: Window
    reserved: bool = False
    """Room and quota that are only kept for a waiting bundle. It may overlap bookings, so it names no core or slot."""

    @property
    def is_on_node(self) -> bool:
        return self.booking.lost_ms is None

    @property
    def is_charged(self) -> bool:
        """A job that is being replaced is charged once, and a lost one keeps its charge for the replacement."""
        return self.owner.queue is not None and not self.booking.superseded


def size_of(holds: Iterable[Hold]) -> Size:
    bookings = (hold.booking for hold in holds)
    sizes = ((each.capacity_milli, each.memory_bytes, len(each.cores), len(each.gpus)) for each in bookings)
    return [sum(amounts) for amounts in zip((0, 0, 0, 0), *sizes, strict=True)]
