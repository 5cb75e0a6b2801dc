"""A job's folder: what the agent and the supervisor tell each other, the log, and the job's own files."""

import contextlib
import json
import shutil
import time
from collections.abc import Collection
from pathlib import Path
from typing import TypeVar

from pydantic import BaseModel, ValidationError

from callsheet.model.agent import LogChunk
from callsheet_agent.job import JobKey
from callsheet_agent.machine.identity import Identity
from callsheet_agent.state_folder import write_atomically

MAX_CHUNK_BYTES = 256 * 1024
MAX_ENDED_LOG_BYTES = 512 * 1024 * 1024

M = TypeVar("M", bound=BaseModel)


class Handle(BaseModel):
    """Written by the agent before the job may start, so that the next agent finds every process."""

    attempt: int
    from_ms: int
    """Tells the booking from one of an expired bundle with the same id."""
    supervisor: Identity
    job: Identity | None = None
    cleanup: tuple[str, ...] = ()


class Status(BaseModel):
    """Written by the supervisor. Times are on the monotonic clock."""

    pid: int | None = None
    started_s: float | None = None
    exited_s: float | None = None
    code: int | None = None
    """Negative for a signal."""
    error: str = ""
    interrupted: bool = False


class JobFolder:
    def __init__(self, jobs_folder: Path, key: JobKey) -> None:
        self.path = jobs_folder / f"{key[0]}@{key[1]}"
        self.work = self.path / "work"

    def clear_for(self, attempt: int) -> None:
        if attempt == 1:
            shutil.rmtree(self.path / "log", ignore_errors=True)
        for folder in (self.work, self.path / "log"):
            folder.mkdir(parents=True, exist_ok=True)
        (self.path / "status").unlink(missing_ok=True)

    def handle(self) -> Handle | None:
        return self._read("handle", Handle)

    def status(self) -> Status:
        return self._read("status", Status) or Status()

    # No process outlives a power cut, so neither file needs to.
    def write_handle(self, handle: Handle) -> None:
        write_atomically(self.path / "handle", handle.model_dump_json(), durable=False)

    def write_deadline(self, stop_at_s: float | None, grace_s: float) -> None:
        text = json.dumps({"stop_at_s": stop_at_s, "grace_s": grace_s})
        write_atomically(self.path / "deadline", text, durable=False)

    def read_log(self, offset: int | None) -> LogChunk:
        """From `offset`, or from the nearest byte that is kept."""
        segments = _log_segments(self.path)
        if not segments:
            return LogChunk(next_offset=offset or 0)
        end = segments[-1][0] + segments[-1][1]
        offset = min(max(offset or 0, segments[0][0]), end)
        start = max(start for start, _ in segments if start <= offset)
        try:
            with (self.path / "log" / str(start)).open("rb") as file:
                file.seek(offset - start)
                data = file.read(MAX_CHUNK_BYTES)
        except FileNotFoundError:
            return self.read_log(offset)  # It was dropped just now.
        except OSError:
            return LogChunk(next_offset=offset)
        return LogChunk(data=data, next_offset=offset + len(data), more=bool(data) and offset + len(data) < end)

    def _read(self, name: str, kind: type[M]) -> M | None:
        try:
            return kind.model_validate_json((self.path / name).read_bytes())
        except (OSError, ValidationError):
            return None


def _log_segments(folder: Path) -> list[tuple[int, int]]:
    """The offset and size of each, oldest first."""
    segments = []
    for path in (folder / "log").glob("[0-9]*"):
        with contextlib.suppress(OSError, ValueError):
            segments.append((int(path.name), path.stat().st_size))
    return sorted(segments)


def expire_folders(
    jobs_folder: Path, in_use: Collection[JobKey], retention_ms: int, max_log_bytes: int = MAX_ENDED_LOG_BYTES
) -> None:
    """Ended jobs lose their folders after the retention time, and the oldest their logs when all are too large."""
    kept = {JobFolder(jobs_folder, key).path for key in in_use}
    ended = [(path.stat().st_mtime, path) for path in jobs_folder.glob("*@*") if path not in kept]
    log_bytes = 0
    for changed_s, path in sorted(ended, reverse=True):
        segments = _log_segments(path)
        log_bytes += sum(size for _, size in segments)
        if time.time() - changed_s > retention_ms / 1000:
            shutil.rmtree(path, ignore_errors=True)
        elif log_bytes > max_log_bytes:
            for start, _ in segments:
                (path / "log" / str(start)).unlink(missing_ok=True)
