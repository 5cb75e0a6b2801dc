"""A log of bounded size."""

import contextlib
from pathlib import Path

MAX_BYTES = 5 * 1024 * 1024


class LogFile:
    """Once full, `NAME` becomes `NAME.1`, replacing the one before."""

    def __init__(self, path: Path, max_bytes: int = MAX_BYTES) -> None:
        self._path = path
        self._max_bytes = max_bytes

    def write(self, text: str) -> None:
        # A full disk must not stop the reading of a child's output, or the child would block.
        with contextlib.suppress(OSError):
            self._path.parent.mkdir(mode=0o700, exist_ok=True)
            with self._path.open("ab") as file:
                file.write(text.encode() + b"\n")
                full = file.tell() >= self._max_bytes
            if full:
                self._path.replace(f"{self._path}.1")
