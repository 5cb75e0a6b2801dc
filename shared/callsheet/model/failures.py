"""Work that a service has given up on."""

import zlib

from callsheet.model.base import Model, Record
from callsheet.model.events import Event, ObjectKind


class DeadLetter(Record):
    """A service keeps one for each object: the latest."""

    service: str
    shard: str
    kind: ObjectKind
    name: str
    error: str
    at_ms: int
    event: Event | None = None
    """For a subscriber, the event that it could not handle."""

    @property
    def key(self) -> str:
        return letter_key(self.service, self.kind, self.name, self.event)


def letter_key(service: str, kind: ObjectKind, name: str, event: Event | None = None) -> str:
    key = f"{service}/{kind}/{name}"
    # The jobs of one bundle can have events of one type at one instant.
    return f"{key}/{event.type}/{event.at_ms}-{zlib.crc32(event.message.encode()):08x}" if event else key


class ListDeadLetters(Model):
    cursor: int = 0


class DeadLetterPage(Model):
    letters: tuple[DeadLetter, ...] = ()
    next_cursor: int | None = None


class Retry(Model):
    service: str
    key: str
    discard: bool = False
