"""Events."""

from collections.abc import Iterable

from callsheet.cli.output import Json
from callsheet.cli.text import Line, Table, section
from callsheet.cli.views.times import local, utc
from callsheet.model.events import Event
from callsheet.telemetry.tracing import trace_id

HEADERS = ("TIME", "EVENT", "NAME", "MESSAGE")


def events_json(events: Iterable[Event]) -> Json:
    return {"events": [_event_json(event) for event in events]}


def _event_json(event: Event) -> Json:
    return {
        "time": utc(event.at_ms),
        "type": event.type.value,
        "kind": event.type.about.value,
        "name": event.name,
        "pool": event.pool,
        "message": event.message,
        "traceId": trace_id(event.trace),
    }


def event_row(event: Event) -> list[str]:
    return [local(event.at_ms), event.type.value, event.name, event.message]


def history_lines(events: Iterable[Event]) -> list[Line]:
    """Of one object, whose name is therefore left out."""
    return section("Events", Table().lines((local(each.at_ms), each.type.value, each.message) for each in events))
