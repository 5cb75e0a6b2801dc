"""Which of a bundle's logs to read, and reading the end of one."""

from callsheet.client.pages import Pages
from callsheet.errors import NotFound
from callsheet.model.base import MAX_AMOUNT
from callsheet.model.booking import Booking
from callsheet.model.status import BundleStatus


def choose_logs(status: BundleStatus, job: str | None, instance: int | None, replica: str | None) -> list[Booking]:
    """The newest booking of each instance that matches."""
    if not status.bookings:
        raise NotFound(f"{status.bundle_id} is {status.phase}, so it has no logs; see `callsheet explain`")
    by_age = sorted(status.bookings, key=lambda booking: booking.serial)
    newest = {(each.job, each.instance, each.replica): each for each in by_age}
    chosen = [
        each
        for each in newest.values()
        if job in (None, each.job) and instance in (None, each.instance) and replica in (None, each.replica)
    ]
    if not chosen:
        labels = ", ".join(each.label for each in newest.values())
        raise NotFound(f"{status.bundle_id} has no such job; it has {labels}")
    return chosen


async def read_tail(pages: Pages, bundle_id: str, booking: Booking, max_bytes: int) -> bytes:
    # An agent reads from the nearest byte that it has, so asking beyond the end tells where that is.
    (end,) = [chunk.next_offset async for chunk in pages.log(bundle_id, booking, MAX_AMOUNT)]
    data = bytearray()
    if end < MAX_AMOUNT:
        async for chunk in pages.log(bundle_id, booking, max(0, end - max_bytes)):
            data += chunk.data
            if chunk.next_offset >= end:
                break
    return bytes(data[-max_bytes:])
