"""Bodies that are too large for one NATS message travel in parts, under the header `Callsheet-Part: ID INDEX COUNT`."""

import uuid
from collections.abc import Iterator, Mapping

PART_BYTES = 512 * 1024
"""Well below the server's 1 MiB, which counts headers too, and closes the connection of a client that passes it."""
PART_HEADER = "Callsheet-Part"
_MAX_PARTS = 128
_MAX_UNFINISHED = 8


def split(body: bytes) -> Iterator[tuple[bytes, dict[str, str]]]:
    if len(body) <= PART_BYTES:
        yield body, {}
        return
    body_id, starts = uuid.uuid4().hex, range(0, len(body), PART_BYTES)
    for index, start in enumerate(starts):
        yield body[start : start + PART_BYTES], {PART_HEADER: f"{body_id} {index} {len(starts)}"}


class Joiner:
    """Parts arrive in order. A body that misses one is dropped, like any lost message."""

    def __init__(self) -> None:
        self._unfinished: dict[str, list[bytes]] = {}

    def add(self, data: bytes, headers: Mapping[str, str] | None) -> bytes | None:
        """The whole body, once there is one."""
        if not headers or PART_HEADER not in headers:
            return data
        body_id, _, position = headers[PART_HEADER].partition(" ")
        index, _, count = position.partition(" ")
        parts = self._unfinished.pop(body_id, [])
        if index != str(len(parts)) or len(parts) >= _MAX_PARTS:
            return None
        parts.append(data)
        if count == str(len(parts)):
            return b"".join(parts)
        self._unfinished[body_id] = parts
        if len(self._unfinished) > _MAX_UNFINISHED:
            del self._unfinished[next(iter(self._unfinished))]
        return None
