"""Events."""

from collections.abc import Iterable

from callsheet.json_views.values import Json, utc
from callsheet.model.events import Event
from callsheet.telemetry.tracing import trace_id


def events_json(events: Iterable[Event]) -> Json:
    return {"events": [event_json(event) for event in events]}


def event_json(event: Event) -> Json:
    return {
        "time": utc(event.at_ms),
        "type": event.type.value,
        "kind": event.type.about.value,
        "name": event.name,
        "pool": event.pool,
        "message": event.message,
        "traceId": trace_id(event.trace),
    }
