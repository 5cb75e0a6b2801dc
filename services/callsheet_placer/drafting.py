"""Compares a bundle with the bookings that it has: what stays, what stops, and what needs a place."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from callsheet.model.agent import JobPhase
from callsheet.model.booking import Booking
from callsheet.model.bundle import Bundle, Job, Replica
from callsheet.model.launch import LaunchKind
from callsheet.model.phase import States
from callsheet.model.records import Placement
from callsheet.model.windows import begins_ms, job_window
from callsheet_placer.ledger.axis import Window
from callsheet_placer.search.need import Need
from callsheet_placer.search.task import Task

_ENDED_BY_ITSELF = (JobPhase.COMPLETED, JobPhase.FAILED)


@dataclass
class Draft:
    began_ms: int
    settled: list[Booking] = field(default_factory=list)
    """History, and jobs that are over."""
    tasks: list[Task] = field(default_factory=list)
    too_late: bool = False
    """Some job has never run, and its window is over."""


def superseded(bookings: Iterable[Booking], now_ms: int) -> list[Booking]:
    """Cut at now. One that has not begun leaves no trace."""
    return [_cut(each, now_ms).replace(superseded=True) for each in bookings if each.from_ms < now_ms]


def draft(bundle: Bundle, placement: Placement | None, states: States, now_ms: int) -> Draft:
    began_ms = begins_ms(bundle, now_ms)
    if placement and placement.began_ms is not None and placement.began_ms <= now_ms == began_ms:
        began_ms = placement.began_ms
    result = Draft(began_ms, [each for each in placement.bookings if each.superseded] if placement else [])
    current = {(each.replica, each.job, each.instance): each for each in placement.current} if placement else {}
    for replica, job in bundle.replica_jobs():
        start_ms, stop_ms = job_window(bundle, job, began_ms)
        old_job = placement.spec.bundle.job(job.job_name, replica) if placement and current else None
        wanted = _Wanted(bundle, replica, job, old_job, max(start_ms, now_ms), stop_ms, now_ms)
        for instance in range(job.instances):
            wanted.add(result, instance, current.pop((replica, job.job_name, instance), None), states)
    result.settled += superseded(current.values(), now_ms)
    return result


class _Wanted:
    """One job in one replica, over what remains of its window."""

    def __init__(
        self, bundle: Bundle, replica: Replica, job: Job, old: Job | None, from_ms: int, to_ms: int | None, now_ms: int
    ) -> None:
        self._now_ms = now_ms
        self._over = to_ms is not None and to_ms <= from_ms
        window = Window.of(from_ms, to_ms, now_ms)
        self._task = (job.job_name, replica, bundle.pool_of(replica), Need.of(job), from_ms, to_ms, window)
        self._from_ms = from_ms
        self._same_parts = old is not None and _parts(old) == _parts(job)
        self._same_run = self._same_parts and old is not None and _program(old) == _program(job)

    def add(self, result: Draft, instance: int, old: Booking | None, states: States) -> None:
        now_ms = self._now_ms
        begun = old is not None and old.from_ms <= now_ms
        if self._over:
            if old and begun:
                result.settled.append(_cut(old, now_ms))
            result.too_late |= not begun
            return
        if old and begun:
            goes_on = self._same_run and self._from_ms == now_ms
            if goes_on and old.serial in states and states[old.serial].phase in _ENDED_BY_ITSELF:
                result.settled.append(old)
                return
            if goes_on and not old.ended_by(now_ms):
                result.tasks.append(self._new_task(instance, old, pinned=True))
                return
            result.settled += superseded([old], now_ms)
        result.tasks.append(self._new_task(instance, old))

    def _new_task(self, instance: int, old: Booking | None, *, pinned: bool = False) -> Task:
        job, replica, pool, need, from_ms, to_ms, window = self._task
        from_ms = old.from_ms if old and pinned else from_ms
        keeps_parts = old is not None and self._same_parts and not old.ended_by(self._now_ms)
        return Task(job, instance, replica, pool, need, from_ms, to_ms, window, old, keeps_parts, pinned)


def keeps_serial(task: Task, booking: Booking, old_bundle: Bundle, bundle: Bundle) -> bool:
    """An agent takes a known serial for the same job, with at most another end."""
    old = task.previous
    if old is None or task.pinned:
        return task.pinned
    before, after = old_bundle.job(task.job, task.replica), bundle.job(task.job, task.replica)
    same_program = before is not None and after is not None and _program(before) == _program(after)
    return same_program and booking.replace(serial=old.serial, to_ms=old.to_ms) == old


def _cut(booking: Booking, at_ms: int) -> Booking:
    return booking if booking.ended_by(at_ms) else booking.replace(to_ms=at_ms)


def _parts(job: Job) -> Need:
    return Need.of(job)._replace(selector=())


def _program(job: Job) -> object:
    """All of a launch that a running process would have to restart for."""
    launch = job.launch
    if launch is None or launch.kind is LaunchKind.HOLD:
        return None
    return launch.replace(start=None, stop=None, tags={}, restart=None, stop_grace_ms=None)
