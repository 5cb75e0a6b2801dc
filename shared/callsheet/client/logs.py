"""Which of a bundle's logs to read, and reading the end of one."""

from callsheet.client.asking import Asker
from callsheet.errors import NotFound
from callsheet.model.agent import ReadLog
from callsheet.model.base import MAX_AMOUNT
from callsheet.model.booking import Booking
from callsheet.model.bundle import Replica
from callsheet.model.status import BundleStatus
from callsheet.wire import routes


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
        raise NotFound(f"{status.bundle_id} has no such job; it has {', '.join(map(log_label, newest.values()))}")
    return chosen


def log_label(booking: Booking) -> str:
    return f"{booking.job}/{booking.instance}{' backup' * (booking.replica is Replica.BACKUP)}"


async def read_tail(asker: Asker, bundle_id: str, booking: Booking, max_bytes: int) -> bytes:
    # An agent reads from the nearest byte that it has, so asking beyond the end tells where that is.
    request = ReadLog(node_id=booking.node_id, bundle_id=bundle_id, serial=booking.serial, offset=MAX_AMOUNT)
    end = (await asker.ask(routes.LOGS, request)).next_offset
    data, offset, more = bytearray(), max(0, end - max_bytes), end < MAX_AMOUNT
    while more and offset < end:
        chunk = await asker.ask(routes.LOGS, request.replace(offset=offset))
        data += chunk.data
        offset, more = chunk.next_offset, chunk.more
    return bytes(data[-max_bytes:])
