"""Events as message bodies. Encoded batches that are joined end to end decode as one batch."""

from collections.abc import Iterable, Iterator
from typing import Any

from google.protobuf.message import DecodeError

from callsheet.errors import InvalidInput
from callsheet.model.events import Event, EventBatch
from callsheet.wire.codec import decode, encode, message_class
from callsheet.wire.routes import event_subject

MAX_EVENT_BYTES = 64 * 1024
MAX_BATCH_BYTES = 256 * 1024


def encode_event(event: Event) -> bytes:
    """As a batch of one."""
    data = encode(EventBatch(events=(event,)))
    if len(data) > MAX_EVENT_BYTES and event.status:
        return encode_event(event.replace(status=None))
    return data


def decode_events(data: bytes) -> tuple[Event, ...]:
    return decode(EventBatch, data).events


def decode_names(data: bytes) -> list[str]:
    try:
        batch: Any = message_class(EventBatch).FromString(data)
    except DecodeError as error:
        raise InvalidInput(f"not an EventBatch message: {error}") from None
    return [event.name for event in batch.events]


def batches(events: Iterable[Event]) -> Iterator[tuple[str, bytes]]:
    """Subjects and bodies: one for each type and pool, or more where that would be too large."""
    bodies: dict[str, list[bytearray]] = {}
    for event in events:
        data = encode_event(event)
        parts = bodies.setdefault(event_subject(event.type, event.pool), [bytearray()])
        if len(parts[-1]) + len(data) > MAX_BATCH_BYTES:
            parts.append(bytearray())
        parts[-1] += data
    return ((subject, bytes(body)) for subject, parts in bodies.items() for body in parts)
