"""Work that a service has given up on."""

from callsheet.model.base import Record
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
        key = f"{self.service}/{self.kind}/{self.name}"
        return f"{key}/{self.event.type}/{self.event.at_ms}" if self.event else key
