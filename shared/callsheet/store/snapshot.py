"""One instant of the store, and the file that holds it. Records stay bytes, so every kind is covered."""

import hashlib
import re
import zlib
from dataclasses import dataclass, field

import msgpack

from callsheet.errors import InvalidInput
from callsheet.store.redis_link import FORMAT_VERSION

_FIRST_LINE = re.compile(rb"callsheet-backup format=(\d{1,9})(?: sha256=([0-9a-f]{64}))?[^\n]*\n")


@dataclass
class Snapshot:
    taken_ms: int = 0
    sequence: int = 0
    records: dict[str, dict[str, tuple[int, bytes]]] = field(default_factory=dict)
    """Each record's version and protobuf message, by kind and key."""
    work: list[tuple[str, str, list[str]]] = field(default_factory=list)
    """Service, shard, and the objects that had a note or a timer there."""

    @property
    def counts(self) -> dict[str, int]:
        return {kind: len(records) for kind, records in sorted(self.records.items()) if records}

    def to_bytes(self) -> bytes:
        body = zlib.compress(msgpack.packb(vars(self)))
        return f"callsheet-backup format={FORMAT_VERSION} sha256={hashlib.sha256(body).hexdigest()}\n".encode() + body


def parse_snapshot(data: bytes, name: str) -> Snapshot:
    """Raises `InvalidInput`, which calls the file `name`."""
    if not (first_line := _FIRST_LINE.match(data)):
        raise InvalidInput(f"{name} is not a Callsheet backup")
    if (found := int(first_line[1])) != FORMAT_VERSION:
        raise InvalidInput(
            f"{name} has format {found}, and this Callsheet reads format {FORMAT_VERSION}. Upgrade Callsheet."
        )
    body = data[first_line.end() :]
    if hashlib.sha256(body).hexdigest().encode() != first_line[2]:
        raise InvalidInput(f"{name} is damaged: its checksum does not match")
    try:
        return Snapshot(**msgpack.unpackb(zlib.decompress(body)))
    except (zlib.error, ValueError, TypeError):
        raise InvalidInput(f"{name} is damaged: its content cannot be read") from None
