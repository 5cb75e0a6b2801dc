"""The agent's view of one attempt. It reads all from the job's folder, so an adopted attempt is like any other."""

import asyncio
import contextlib
import logging
import signal
import time
from collections.abc import Callable, Coroutine
from subprocess import DEVNULL
from typing import Any

from callsheet.clock import Clock
from callsheet_agent.machine.containers import engine_environment
from callsheet_agent.machine.identity import Identity, boot_id
from callsheet_agent.machine.job_folder import Handle, JobFolder, Status
from callsheet_agent.runner import Exit
from callsheet_agent.tasks import forever, until_first_ends

log = logging.getLogger("callsheet.agent")

_FIRST_POLL_S = 0.002
_MAX_POLL_S = 0.1
_CLEANUP_TIMEOUT_S = 30

UntilReady = Callable[[], Coroutine[Any, Any, None]]


class FailedLaunch:
    started_ms: int | None = None
    ready = False

    def __init__(self, attempt: int, at_ms: int, message: str) -> None:
        self.attempt = attempt
        self.exit: Exit | None = Exit(at_ms, message=message)

    def set_deadline(self, stop_at_ms: int | None, grace_ms: int) -> None:
        """Nothing runs."""

    def stop(self) -> None:
        """Nothing runs."""


class Supervised:
    def __init__(self, folder: JobFolder, handle: Handle, clock: Clock, until_ready: UntilReady | None) -> None:
        self.attempt = handle.attempt
        self.started_ms: int | None = None
        self.ready = until_ready is None
        self.exit: Exit | None = None
        self.handle = handle
        self._folder = folder
        self._clock = clock
        self._until_ready = until_ready
        self._deadline: tuple[int | None, int] | None = None
        self._told_to_stop = False

    def set_deadline(self, stop_at_ms: int | None, grace_ms: int) -> None:
        deadline = (None if stop_at_ms is None else stop_at_ms - self._clock.offset_ms, grace_ms)
        if deadline == self._deadline:
            return
        stop_at_s = None if stop_at_ms is None else time.monotonic() + (stop_at_ms - self._clock.now_ms()) / 1000
        try:
            self._folder.write_deadline(stop_at_s, grace_ms / 1000)
        except OSError as error:
            log.error("cannot move the deadline in %s: %s", self._folder.path, error)
            return
        self._deadline = deadline
        self.handle.supervisor.signal(signal.SIGURG)

    def stop(self) -> None:
        if not self._told_to_stop:
            self._told_to_stop = True
            self.handle.supervisor.signal(signal.SIGTERM)

    async def watch(self, on_change: Callable[[], None]) -> None:
        """Until it has exited. Cancelling this leaves it running."""
        if self.handle.supervisor.alive():
            await until_first_ends(self.handle.supervisor.gone(), self._follow_start(on_change))
        status = self._folder.status()
        if status.started_s is not None and self.started_ms is None:
            self.started_ms = self._fleet_ms(status.started_s)
        if status.exited_s is None:
            await self._end_orphan()
        self.exit = self._exit_of(status)
        on_change()

    async def _follow_start(self, on_change: Callable[[], None]) -> None:
        pause_s = _FIRST_POLL_S
        while (status := self._folder.status()).started_s is None or status.pid is None:
            await asyncio.sleep(pause_s)
            pause_s = min(_MAX_POLL_S, pause_s * 1.2)
        self.started_ms = self._fleet_ms(status.started_s)
        if self.handle.job is None:
            self.handle.job = Identity.of(status.pid)
            with contextlib.suppress(OSError):
                self._folder.write_handle(self.handle)
        on_change()
        if self._until_ready:
            await self._until_ready()
            self.ready = True
            on_change()
        await forever()

    async def _end_orphan(self) -> None:
        """Its supervisor was killed. Nobody would read its output or stop it, and a new attempt must not meet it."""
        if job := self.handle.job:
            job.signal(signal.SIGKILL, group=True)
            await job.gone()
        if self.handle.cleanup:
            with contextlib.suppress(OSError):
                cleanup = await asyncio.create_subprocess_exec(
                    *self.handle.cleanup, env=engine_environment(), stdout=DEVNULL, stderr=DEVNULL
                )
                await asyncio.wait_for(cleanup.wait(), _CLEANUP_TIMEOUT_S)

    def _exit_of(self, status: Status) -> Exit:
        if status.exited_s is None:
            cause = "its supervisor vanished" if self.handle.supervisor.boot_id == boot_id() else "the node restarted"
            return Exit(self._clock.now_ms(), message=cause, interrupted=self._told_to_stop)
        at_ms, code = self._fleet_ms(status.exited_s), status.code
        if code is None:
            return Exit(at_ms, message=status.error, interrupted=status.interrupted)
        if status.interrupted:
            message = "killed, because it outlasted its stop grace" if code == -signal.SIGKILL else ""
        else:
            message = f"ended by signal {-code} ({signal.strsignal(-code)})" if code < 0 else f"exited with {code}"
        return Exit(at_ms, 128 - code if code < 0 else code, message, status.interrupted)

    def _fleet_ms(self, monotonic_s: float) -> int:
        if self.handle.supervisor.boot_id != boot_id():
            return self._clock.now_ms()
        return self._clock.now_ms() - round((time.monotonic() - monotonic_s) * 1000)
