"""Bundles as the entries of a calendar, and those as iCalendar (RFC 5545)."""

from collections.abc import Iterable
from datetime import datetime, timedelta
from typing import Literal, NamedTuple

from callsheet.model.status import BundleStatus, Phase
from callsheet.model.units import format_time, to_datetime

ICS_MEDIA_TYPE = "text/calendar; charset=utf-8"

_MAX_SEQUENCE = 2**31 - 1
_BOOKINGS_DESCRIBED = 20
_CALLED_OFF = (Phase.REFUSED, Phase.MISSED, Phase.DELETING, Phase.DELETED)
_AS_TEXT = str.maketrans(
    dict.fromkeys(map(chr, [*range(0x20), 0x7F]), " ") | {"\n": r"\n", "\\": r"\\", ";": r"\;", ",": r"\,"}
)


class Entry(NamedTuple):
    status: BundleStatus
    certainty: Literal["confirmed", "tentative", "cancelled"]
    start_ms: int
    stop_ms: int | None

    @property
    def nodes(self) -> list[str]:
        return sorted({each.node_id for each in self.status.bookings if not each.superseded})


def entries(
    statuses: Iterable[BundleStatus], now_ms: int, *, pool: str | None = None, queue: str | None = None
) -> list[Entry]:
    """By start. A bundle that is called off, and never had a start, is left out."""
    chosen = (each for each in statuses if pool in (None, each.pool) and queue in (None, each.queue))
    found = filter(None, (_entry(each, now_ms) for each in chosen))
    return sorted(found, key=lambda entry: (entry.start_ms, entry.status.bundle_id))


def _entry(status: BundleStatus, now_ms: int) -> Entry | None:
    if status.phase is Phase.PENDING:
        start_ms = now_ms if status.start_ms is None else status.start_ms
        return Entry(status, "tentative", start_ms, status.stop_ms)
    if status.phase in _CALLED_OFF or not status.bookings:
        return None if status.start_ms is None else Entry(status, "cancelled", status.start_ms, status.stop_ms)
    # A bundle keeps the bookings of its earlier runs.
    bookings = [each for each in status.bookings if not each.ended_by(status.start_ms or 0)] or list(status.bookings)
    ends = [each.to_ms for each in bookings]
    stop_ms = None if None in ends else max(filter(None, ends))
    return Entry(status, "confirmed", min(each.from_ms for each in bookings), stop_ms)


def to_ics(listed: Iterable[Entry], now_ms: int) -> bytes:
    """Times are in UTC. `SEQUENCE` rises with each change by a user; for others, the later `DTSTAMP` wins."""
    import icalendar  # Slow to import, and most commands have no use for it.

    calendar = icalendar.Calendar()
    for name, text in {
        "version": "2.0",
        "prodid": "-//Callsheet//Bookings//EN",
        "name": "Callsheet",
        "x-wr-calname": "Callsheet",
    }.items():
        calendar.add(name, text)
    for entry in listed:
        event = icalendar.Event()
        for name, value in _properties(entry, now_ms).items():
            if value is not None:
                event.add(name, value)
        # The library's own escaping would turn the `\N` of a path like C:\News into a line break.
        event["description"] = icalendar.prop.vInline("\n".join(_description(entry.status)).translate(_AS_TEXT))
        calendar.add_component(event)
    if not calendar.subcomponents:  # A calendar must have some component.
        calendar.add_component(icalendar.Timezone.from_tzid("UTC"))
    return bytes(calendar.to_ical())


def _properties(entry: Entry, now_ms: int) -> dict[str, object]:
    status, start = entry.status, _whole_second(entry.start_ms)
    open_ended = entry.stop_ms is None and entry.certainty == "confirmed"
    return {
        "uid": f"{status.bundle_id}@callsheet",
        "sequence": min(status.generation, _MAX_SEQUENCE),
        "dtstamp": _whole_second(now_ms),
        "dtstart": start,
        "dtend": None if entry.stop_ms is None else max(_whole_second(entry.stop_ms), start + timedelta(seconds=1)),
        "summary": status.bundle_id + (" (open-ended)" if open_ended else ""),
        "status": entry.certainty.upper(),
        "transp": "TRANSPARENT",  # A show does not make its reader busy.
        "location": ", ".join(entry.nodes) or None,
        "categories": [status.band.value],
    }


def _description(status: BundleStatus) -> list[str]:
    facts = {"Phase": status.phase, "Pool": status.pool, "Queue": status.queue, "Series": status.series}
    bookings = [
        f"{each.label} on {each.node_id} from {format_time(each.from_ms)}"
        + (f" to {format_time(each.to_ms)}" if each.to_ms else "")
        for each in status.bookings[-_BOOKINGS_DESCRIBED:]
    ]
    more = len(status.bookings) - len(bookings)
    return [
        *(f"{label}: {value}" for label, value in facts.items() if value),
        *(f"{reason.code}: {reason.message}" for reason in status.reasons),
        *bookings,
        *([f"and {more} more"] if more else []),
    ]


def _whole_second(at_ms: int) -> datetime:
    return to_datetime(at_ms - at_ms % 1000)
