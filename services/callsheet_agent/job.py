"""One assignment's life: its phase follows from its window, its process and the time, which is passed in."""

from dataclasses import dataclass
from typing import Any

from callsheet.model.agent import Assignment, JobPhase, JobState
from callsheet.model.launch import DEFAULT_STOP_GRACE_MS, Launch, LaunchKind, Restart
from callsheet_agent.runner import Exit, Process

FIRST_BACKOFF_MS = 500
MAX_BACKOFF_MS = 30_000
GOOD_RUN_MS = 60_000
"""A run this long starts the back-off afresh."""

GOOD_LAUNCH_MS = 5_000
"""A failure sooner than this, or before the job is ready, counts as a failed launch."""

JobKey = tuple[str, int]


def key_of(assignment: Assignment) -> JobKey:
    return assignment.bundle_id, assignment.booking.serial


def grace_ms(launch: Launch | None) -> int:
    return DEFAULT_STOP_GRACE_MS if launch is None or launch.stop_grace_ms is None else launch.stop_grace_ms


def _sooner(one: int | None, other: int | None) -> int | None:
    return min((each for each in (one, other) if each is not None), default=None)


def backoff_ms(short_runs: int) -> int:
    return min(MAX_BACKOFF_MS, FIRST_BACKOFF_MS << min(short_runs, 16))


@dataclass(slots=True, eq=False)
class Job:
    assignment: Assignment
    listed: bool = True
    state: JobState | None = None
    """None until something has happened to it."""
    retry_at_ms: int = 0
    short_runs: int = 0
    failing: bool = False
    leased_at_ms: int | None = None
    """When the lease that it runs under was asked for."""
    ask_lease_at_ms: int = 0
    process: Process | None = None
    prepared: bool = False
    acknowledged_step: int = 0
    least_step: int = 1

    @property
    def phase(self) -> JobPhase | None:
        return self.state.phase if self.state else None

    @property
    def attempt(self) -> int:
        return self.state.attempt if self.state else 0

    @property
    def ended(self) -> bool:
        return self.state is not None and self.state.phase.ended

    @property
    def only_holds(self) -> bool:
        return self.assignment.launch is None or self.assignment.launch.kind is LaunchKind.HOLD

    @property
    def unreported(self) -> bool:
        return self.state is not None and self.state.step > self.acknowledged_step

    @property
    def launch_at_ms(self) -> int | None:
        """None unless it waits for a launch."""
        if self.process or self.ended or not self.listed:
            return None
        return max(self.assignment.booking.from_ms, self.retry_at_ms)

    @property
    def fenced_at_ms(self) -> int | None:
        """When it must begin to stop to be gone by the end of its lease, with some room for clocks that drift."""
        fence_ms = self.assignment.fence_ms
        if not fence_ms:
            return None
        if self.leased_at_ms is None:
            return 0
        return (
            self.leased_at_ms + fence_ms - fence_ms // 20 - (0 if self.only_holds else grace_ms(self.assignment.launch))
        )

    @property
    def stop_at_ms(self) -> int | None:
        return _sooner(self.assignment.booking.to_ms, self.fenced_at_ms)

    @property
    def wants_lease_at_ms(self) -> int | None:
        """Soon enough before its start that a lease is at hand."""
        if not self.assignment.fence_ms or self.ended or not self.listed:
            return None
        return max(self.ask_lease_at_ms, self.assignment.booking.from_ms - self.assignment.fence_ms // 3)

    def is_fenced_off(self, now_ms: int) -> bool:
        return self.fenced_at_ms is not None and self.fenced_at_ms <= now_ms

    def reassign(self, assignment: Assignment, now_ms: int) -> None:
        if assignment.fence_ms and not self.assignment.fence_ms and self.process:
            self.leased_at_ms = now_ms  # It became fenced while running, which must not stop it.
        self.assignment, self.listed = assignment, True

    def advance(self, now_ms: int) -> None:
        """Take in what its process did, and stop it if its time is over."""
        if self.ended:
            return
        self._observe(now_ms)
        if not self._is_over(now_ms):
            if self.process and self.is_fenced_off(now_ms):
                self._stop(self.process, now_ms)
            elif self.process:
                self.process.set_deadline(self.stop_at_ms, grace_ms(self.assignment.launch))
        elif self.process:
            self._stop(self.process, now_ms)
        elif not self.ended and (self.listed or self.state):
            self._change(now_ms, self._final_phase(launched=self.state is not None))

    def _is_over(self, now_ms: int) -> bool:
        return not self.listed or self.assignment.booking.ended_by(now_ms)

    def _observe(self, now_ms: int) -> None:
        process = self.process
        if process is None:
            return
        if process.exit:
            self._record_exit(process, process.exit, now_ms)
        elif process.started_ms is not None and self.phase is not JobPhase.STOPPING:
            phase = JobPhase.RUNNING if process.ready else JobPhase.STARTING
            if (phase, process.attempt) != (self.phase, self.attempt):
                self.failing = False
                self._change(now_ms, phase, **self._launch_fields(process), exit_code=None, message="")

    def _stop(self, process: Process, now_ms: int) -> None:
        if self.phase is not JobPhase.STOPPING:
            self._change(now_ms, JobPhase.STOPPING, **self._launch_fields(process))
        process.stop()
        self._observe(now_ms)

    def _record_exit(self, process: Process, exit_: Exit, now_ms: int) -> None:
        self.process = None
        launch_fields = self._launch_fields(process)
        if exit_.interrupted and self._is_over(now_ms):
            # A retry that the stop overtook leaves the failure before it standing.
            self.failing = self.failing and process.started_ms is None
            phase = self._final_phase(launched=launch_fields["started_ms"] is not None or self.failing)
        else:
            self.failing = exit_.failed
            phase = self._phase_after(exit_)
        if phase is JobPhase.RESTARTING:
            if process.started_ms is not None and exit_.at_ms - process.started_ms >= GOOD_RUN_MS:
                self.short_runs = 0
            self.retry_at_ms = exit_.at_ms + backoff_ms(self.short_runs)
            self.short_runs += not exit_.interrupted
        message = "its lease ran out" if phase is JobPhase.RESTARTING and self.is_fenced_off(now_ms) else exit_.message
        launched_well = process.ready and exit_.at_ms - (process.started_ms or exit_.at_ms) >= GOOD_LAUNCH_MS
        failed_launches = (self.state.failed_launches if self.state else 0) + 1
        self._change(
            now_ms,
            phase,
            **launch_fields,
            failed_launches=failed_launches if exit_.failed and not launched_well else 0,
            ended_ms=exit_.at_ms,
            exit_code=exit_.code,
            message=message,
        )

    def _phase_after(self, exit_: Exit) -> JobPhase:
        launch = self.assignment.launch
        restart = launch.restart if launch else None
        if exit_.interrupted or restart is Restart.ALWAYS:
            return JobPhase.RESTARTING
        if not exit_.failed:
            return JobPhase.COMPLETED
        return JobPhase.FAILED if restart is Restart.NEVER else JobPhase.RESTARTING

    def _final_phase(self, *, launched: bool) -> JobPhase:
        if not launched:
            return JobPhase.SKIPPED
        return JobPhase.FAILED if self.failing else JobPhase.STOPPED

    def _launch_fields(self, process: Process) -> dict[str, Any]:
        first_ms = self.state.started_ms if self.state else None
        return {"attempt": process.attempt, "started_ms": process.started_ms if first_ms is None else first_ms}

    def _change(self, now_ms: int, phase: JobPhase, **changes: Any) -> None:
        # Steps follow the clock, so they keep rising where an agent restarts without its state.
        if self.state:
            self.state = self.state.replace(step=max(self.state.step + 1, now_ms), phase=phase, **changes)
        else:
            (bundle_id, serial), step = key_of(self.assignment), max(self.least_step, now_ms)
            self.state = JobState(bundle_id=bundle_id, serial=serial, step=step, phase=phase, **changes)
