"""Launches jobs under supervisors, and adopts those that an earlier agent left."""

import asyncio
import contextlib
import os
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path

from callsheet.clock import Clock
from callsheet.errors import CallsheetError
from callsheet.model.agent import Assignment, JobPhase, LogChunk, Peer, ReadLog
from callsheet.model.launch import LaunchKind
from callsheet_agent.job import Job, grace_ms, key_of
from callsheet_agent.machine.affinity import move_threads, shared_cpus
from callsheet_agent.machine.containers import container_plan
from callsheet_agent.machine.job_folder import Handle, JobFolder
from callsheet_agent.machine.plan import Plan, command_plan
from callsheet_agent.machine.ready import until_ready
from callsheet_agent.machine.secret_files import LaunchError, Secrets
from callsheet_agent.machine.spares import Spares
from callsheet_agent.machine.supervised import FailedLaunch, Supervised, UntilReady
from callsheet_agent.runner import Process
from callsheet_agent.state_folder import StateFolder

_ON_AIR = (JobPhase.STARTING, JobPhase.RUNNING, JobPhase.STOPPING)


class ProcessRunner:
    lead_ms = 2_000

    def __init__(
        self, state: StateFolder, secrets_dir: Path, clock: Clock, pinned_cores: Callable[[], Iterable[int]]
    ) -> None:
        self.jobs_folder = state.path / "jobs"
        self._container_prefix = f"callsheet-{state.agent_id[:8]}"
        self._secrets_dir = secrets_dir
        self._clock = clock
        self._pinned_cores = pinned_cores
        self._spares = Spares()
        self._watchers: dict[Supervised, asyncio.Task[None]] = {}
        self._unpinned: dict[Supervised, frozenset[int] | None] = {}
        """The CPUs that each was last given. None for one just adopted."""

    def prepare(self) -> None:
        self._spares.add()

    def start(
        self, assignment: Assignment, peers: tuple[Peer, ...], attempt: int, on_change: Callable[[], None]
    ) -> Process:
        folder = JobFolder(self.jobs_folder, key_of(assignment))
        if (handle := _handle_of(folder, assignment)) and handle.supervisor.alive():
            # The agent's state was lost, and the job was not.
            return self._adopt(assignment, peers, folder, handle, on_change, ready=False)
        try:
            plan = self._plan(assignment, peers, attempt)
            process = self._launch(assignment, plan, folder, attempt)
        except CallsheetError as error:
            return FailedLaunch(attempt, self._clock.now_ms(), str(error))
        except OSError as error:
            return FailedLaunch(attempt, self._clock.now_ms(), f"cannot launch it: {error}")
        self._watch(process, assignment, on_change, shared_cpus(self._pinned_cores()), own=True)
        return process

    def adopt(self, job: Job, peers: tuple[Peer, ...], on_change: Callable[[], None]) -> Process | None:
        """The attempt whose exit `job` has not seen, if there is one."""
        folder = JobFolder(self.jobs_folder, key_of(job.assignment))
        handle, on_air = _handle_of(folder, job.assignment), job.phase in _ON_AIR
        if handle and (handle.attempt > job.attempt or (on_air and handle.attempt == job.attempt)):
            ready = (handle.attempt, JobPhase.RUNNING) == (job.attempt, job.phase)
            return self._adopt(job.assignment, peers, folder, handle, on_change, ready=ready)
        return FailedLaunch(job.attempt, self._clock.now_ms(), "no trace of its process is left") if on_air else None

    def read_log(self, request: ReadLog) -> LogChunk:
        return JobFolder(self.jobs_folder, (request.bundle_id, request.serial)).read_log(request.offset)

    def keep_off_pinned_cores(self) -> None:
        shared = shared_cpus(self._pinned_cores())
        for process, given in self._unpinned.items():
            if given != shared and process.handle.job:
                if given:
                    move_threads(process.handle.job, given, shared)
                self._unpinned[process] = shared

    async def close(self) -> None:
        """Jobs run on."""
        self._spares.close()
        for watcher in self._watchers.values():
            watcher.cancel()
        await asyncio.gather(*self._watchers.values(), return_exceptions=True)

    def _plan(self, assignment: Assignment, peers: tuple[Peer, ...], attempt: int) -> Plan:
        launch, booking, secrets = assignment.launch, assignment.booking, Secrets(self._secrets_dir)
        shared = shared_cpus(self._pinned_cores())
        cpus = booking.cores or (() if shared == shared_cpus(()) else tuple(sorted(shared)))
        if launch and launch.kind is LaunchKind.COMMAND:
            return command_plan(assignment, launch, peers, cpus, secrets)
        if launch and launch.kind is LaunchKind.CONTAINER:
            name = f"{self._container_prefix}-{assignment.bundle_id}-{booking.serial}-{attempt}"
            return container_plan(assignment, launch, peers, cpus, secrets, name)
        raise LaunchError("an agent runs only commands and containers")

    def _launch(self, assignment: Assignment, plan: Plan, folder: JobFolder, attempt: int) -> Supervised:
        booking, check = assignment.booking, assignment.launch and assignment.launch.ready_check
        folder.clear_for(attempt)
        supervisor = self._spares.take()
        try:
            identity = supervisor.identity()
            handle = Handle(attempt=attempt, from_ms=booking.from_ms, supervisor=identity, cleanup=plan.cleanup)
            folder.write_handle(handle)
            probe = partial(until_ready, check, plan, folder.work) if check else None
            process = Supervised(folder, handle, self._clock, probe)
            process.set_deadline(booking.to_ms, grace_ms(assignment.launch))
            supervisor.launch(plan, folder.path)
        except OSError:
            supervisor.dismiss()
            raise
        return process

    def _adopt(
        self,
        assignment: Assignment,
        peers: tuple[Peer, ...],
        folder: JobFolder,
        handle: Handle,
        on_change: Callable[[], None],
        *,
        ready: bool,
    ) -> Supervised:
        probe = None if ready else self._late_probe(assignment, peers, folder, handle.attempt)
        process = Supervised(folder, handle, self._clock, probe)
        self._watch(process, assignment, on_change, None, own=False)
        return process

    def _late_probe(
        self, assignment: Assignment, peers: tuple[Peer, ...], folder: JobFolder, attempt: int
    ) -> UntilReady | None:
        """The plan holds secrets, so it was not kept, and is made again."""
        if assignment.launch is None or (check := assignment.launch.ready_check) is None:
            return None

        async def probe() -> None:
            while True:
                with contextlib.suppress(CallsheetError):
                    return await until_ready(check, self._plan(assignment, peers, attempt), folder.work)
                await asyncio.sleep(1)

        return probe

    def _watch(
        self,
        process: Supervised,
        assignment: Assignment,
        on_change: Callable[[], None],
        shared: frozenset[int] | None,
        *,
        own: bool,
    ) -> None:
        async def watch() -> None:
            await process.watch(on_change)
            del self._watchers[process]
            self._unpinned.pop(process, None)
            if own:
                with contextlib.suppress(ChildProcessError):
                    os.waitpid(process.handle.supervisor.pid, os.WNOHANG)

        self._watchers[process] = asyncio.create_task(watch())
        if not assignment.booking.cores:
            self._unpinned[process] = shared


def _handle_of(folder: JobFolder, assignment: Assignment) -> Handle | None:
    handle = folder.handle()
    return handle if handle and handle.from_ms == assignment.booking.from_ms else None
