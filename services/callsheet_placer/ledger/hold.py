"""A booking as the ledger keeps it."""

from dataclasses import dataclass

from callsheet.model.booking import Booking
from callsheet.model.bundle import Band
from callsheet_placer.ledger.axis import Window


@dataclass(frozen=True, eq=False, slots=True)
class Hold:
    bundle_id: str
    band: Band
    booking: Booking
    window: Window
