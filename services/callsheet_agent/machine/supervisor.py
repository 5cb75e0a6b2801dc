"""Runs one attempt at a job, and outlives the agent. A script that imports little, so that it starts fast.

It waits for its orders as JSON on standard input, so it can be started ahead of time. In the job's folder it reads
`deadline` (again on SIGURG, which is harmless before the handler is set) and writes `status` and the log. SIGTERM
stops the job now. Times are seconds on the machine's monotonic clock.
"""

# pathlib is slow to import.
# ruff: noqa: PTH105, PTH108, PTH110, PTH118, PTH123, PTH202, PTH208

import contextlib
import ctypes
import json
import math
import os
import re
import select
import signal
import sys
import time

SEGMENT_BYTES = 1024 * 1024
SEGMENTS_KEPT = 8
MASK = b"***"
_READ_BYTES = 65_536
_PR_SET_CHILD_SUBREAPER = 36
_CLEANUP_TIMEOUT_S = 30
_MAX_SLEEP_S = 1.0
"""The kernel may wake a sleeper late by a thousandth of its sleep."""


class Masker:
    """Hides secrets in a stream, even one that two reads split."""

    def __init__(self, secrets: list[bytes]) -> None:
        self._secrets = sorted(filter(None, secrets), key=len, reverse=True)
        self._pattern = re.compile(b"|".join(map(re.escape, self._secrets)))
        self._held = b""

    def feed(self, data: bytes) -> bytes:
        if not self._secrets:
            return data
        text = self._held + data
        cut = self._unfinished_from(text)
        for found in self._pattern.finditer(text):
            if found.start() < cut < found.end():
                cut = found.start()
        self._held = text[cut:]
        return self._pattern.sub(MASK, text[:cut])

    def finish(self) -> bytes:
        return self._pattern.sub(MASK, self._held) if self._held else b""

    def _unfinished_from(self, text: bytes) -> int:
        for start in range(max(0, len(text) - len(self._secrets[0]) + 1), len(text)):
            tail = text[start:]
            if any(secret.startswith(tail) and secret != tail for secret in self._secrets):
                return start
        return len(text)


class Log:
    """Files named by the offset of their first byte. Later attempts carry on where the last one ended."""

    def __init__(self, folder: str) -> None:
        self._folder = folder
        self._starts = sorted(map(int, os.listdir(folder))) or [0]
        last = self._path(self._starts[-1])
        self._size = os.path.getsize(last) if os.path.exists(last) else 0

    def write(self, data: bytes) -> None:
        # A full disk costs output, never the show.
        with contextlib.suppress(OSError):
            if data and self._size >= SEGMENT_BYTES:
                self._starts.append(self._starts[-1] + self._size)
                self._size = 0
                while len(self._starts) > SEGMENTS_KEPT:
                    os.unlink(self._path(self._starts.pop(0)))
            with open(self._path(self._starts[-1]), "ab", buffering=0) as file:
                self._size += file.write(data)

    def _path(self, start: int) -> str:
        return os.path.join(self._folder, str(start))


class Supervisor:
    def __init__(self, orders: bytes, signals: int) -> None:
        self._orders = json.loads(orders)
        self._folder: str = self._orders["folder"]
        self._signals = signals
        self._log = Log(os.path.join(self._folder, "log"))
        self._masker = Masker([os.fsencode(secret) for secret in self._orders["secrets"]])
        self._status: dict[str, object] = {}
        self._stop_at_s, self._grace_s = math.inf, 0.0
        self._told_to_stop = False
        self._kill_at_s: float | None = None
        self._read_deadline()

    def run(self) -> None:
        self._take_signals()
        if self._stop_is_due():
            self._record(exited_s=time.monotonic(), interrupted=True)
            return
        output, job_output = os.pipe()
        try:
            pid = self._spawn(job_output)
        except (OSError, ValueError) as error:
            cause = error.strerror if isinstance(error, OSError) else "its command or environment is malformed"
            self._record(exited_s=time.monotonic(), error=f"cannot run {self._orders['program']}: {cause}")
            return
        os.close(job_output)
        os.set_blocking(output, False)
        self._record(pid=pid, started_s=time.monotonic())
        self._watch(pid, output)
        code = _end_group(pid)
        self._drain(output)
        if self._orders["cleanup"]:
            self._clean_up()
        self._record(exited_s=time.monotonic(), code=code, interrupted=self._kill_at_s is not None)

    def _spawn(self, output: int) -> int:
        os.chdir(os.path.join(self._folder, "work"))
        os.environ["PATH"] = self._orders["env"].get("PATH", os.defpath)
        if cpus := self._orders["cpus"]:
            own_cpus = os.sched_getaffinity(0)
            try:
                os.sched_setaffinity(0, cpus)
            except OSError as error:
                raise OSError(error.errno, f"cores {cpus} are not available") from None
        pid = os.posix_spawnp(
            self._orders["argv"][0],
            self._orders["argv"],
            self._orders["env"],
            file_actions=[
                (os.POSIX_SPAWN_OPEN, 0, os.devnull, os.O_RDONLY, 0),
                (os.POSIX_SPAWN_DUP2, output, 1),
                (os.POSIX_SPAWN_DUP2, output, 2),
            ],
            setsid=True,
            setsigdef=signal.valid_signals() - {signal.SIGKILL, signal.SIGSTOP},
        )
        if cpus:
            os.sched_setaffinity(0, own_cpus)
        return pid

    def _watch(self, pid: int, output: int) -> None:
        sources = [self._signals, output]
        while not _has_exited(pid):
            if self._kill_at_s is None and self._stop_is_due():
                _signal_group(pid, signal.SIGTERM)
                self._kill_at_s = time.monotonic() + self._grace_s
            if self._kill_at_s is not None and time.monotonic() >= self._kill_at_s:
                _signal_group(pid, signal.SIGKILL)
                self._kill_at_s = math.inf
            due_s = self._stop_at_s if self._kill_at_s is None else self._kill_at_s
            readable, _, _ = select.select(sources, [], [], min(_MAX_SLEEP_S, max(0, due_s - time.monotonic())))
            self._take_signals()
            if output in readable and not self._copy_output(output):
                sources.remove(output)

    def _stop_is_due(self) -> bool:
        return self._told_to_stop or time.monotonic() >= self._stop_at_s

    def _take_signals(self) -> None:
        with contextlib.suppress(BlockingIOError):
            numbers = os.read(self._signals, _READ_BYTES)
            self._told_to_stop |= signal.SIGTERM in numbers
            if signal.SIGURG in numbers:
                self._read_deadline()

    def _read_deadline(self) -> None:
        with contextlib.suppress(OSError, ValueError), open(os.path.join(self._folder, "deadline")) as file:
            deadline = json.load(file)
            self._stop_at_s = math.inf if deadline["stop_at_s"] is None else deadline["stop_at_s"]
            self._grace_s = deadline["grace_s"]

    def _copy_output(self, output: int) -> bool:
        data = os.read(output, _READ_BYTES)
        self._log.write(self._masker.feed(data))
        return bool(data)

    def _drain(self, output: int) -> None:
        # Bounded, because a daemon that left the group may write for ever.
        with contextlib.suppress(BlockingIOError):
            for _ in range(32):
                if not self._copy_output(output):
                    break
        self._log.write(self._masker.finish())

    def _clean_up(self) -> None:
        import subprocess

        with contextlib.suppress(OSError, subprocess.TimeoutExpired):
            subprocess.run(self._orders["cleanup"], env=self._orders["env"], timeout=_CLEANUP_TIMEOUT_S, check=False)

    def _record(self, **facts: object) -> None:
        self._status |= facts
        path = os.path.join(self._folder, "status")
        with contextlib.suppress(OSError):
            with open(f"{path}.new", "w") as file:
                json.dump(self._status, file)
            os.replace(f"{path}.new", path)


def _has_exited(pid: int) -> bool:
    """Reaps orphans, but leaves the job a zombie, so that its group's id cannot be reused before the last kill."""
    while exited := os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOHANG | os.WNOWAIT):
        if exited.si_pid == pid:
            return True
        os.waitpid(exited.si_pid, 0)
    return False


def _end_group(pid: int) -> int:
    """The job's exit code, or minus its signal, once all of its group is gone."""
    _signal_group(pid, signal.SIGKILL)
    code = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
    with contextlib.suppress(ChildProcessError):
        while True:
            os.waitid(os.P_PGID, pid, os.WEXITED)
    return code


def _signal_group(pid: int, number: int) -> None:
    with contextlib.suppress(ProcessLookupError, PermissionError):
        os.killpg(pid, number)


def main() -> None:
    os.closerange(3, 1024)
    os.chdir("/")
    ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    signals, wake = os.pipe2(os.O_NONBLOCK | os.O_CLOEXEC)
    signal.set_wakeup_fd(wake, warn_on_full_buffer=False)
    for number in (signal.SIGTERM, signal.SIGURG, signal.SIGCHLD):
        signal.signal(number, lambda *_: None)
    if orders := sys.stdin.buffer.read():
        Supervisor(orders, signals).run()


if __name__ == "__main__":
    main()
    os._exit(0)  # The next job may be waiting for this exit, and the interpreter's own takes milliseconds.
