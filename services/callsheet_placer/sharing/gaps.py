"""Preemptible work that does not fit to its end may run until a later booking needs the room."""

from collections.abc import Sequence

from callsheet.model.booking import Booking
from callsheet_placer.case import Case, grace_ms
from callsheet_placer.ledger.clash import first_clash_ms
from callsheet_placer.search.task import Task
from callsheet_placer.sharing.quota import charges

_ROUNDS = 6


def may_fill_gap(case: Case, tasks: Sequence[Task]) -> bool:
    """Work with a stop waits until it fits whole, unless it has had to make way already."""
    made_way = bool(case.wanted.placement.made_way_for) or any(map(_was_cut, tasks))
    return (made_way or any(task.to_ms is None for task in tasks)) and case.is_preemptible


def shortest_gap_ends_ms(case: Case, tasks: Sequence[Task]) -> int | None:
    """With the stop grace. None while nothing is booked ahead, so that there are no gaps."""
    if case.ledger.latest_start_ms <= case.trial.now_ms:
        return None
    open_tasks = [task for task in tasks if not task.fixed]
    least_run_ms = max(1, case.supply.pool(case.bundle.pool).min_run_ms)
    ends = [task.from_ms + least_run_ms for task in open_tasks if not task.pinned]
    # A gap that the bundle has is only worth leaving for a longer one, unless the bundle has been changed.
    if case.wanted.spec.generation == case.wanted.placement.spec.generation:
        ends += [(task.previous.to_ms or 0) + 1 for task in open_tasks if task.previous and _was_cut(task)]
    return max(ends, default=case.trial.now_ms + 1) + grace_ms(case.bundle)


def fill_gap(case: Case, tasks: Sequence[Task]) -> dict[Task, Booking] | None:
    """The longest gap that a few searches find."""
    if (needed_until_ms := shortest_gap_ends_ms(case, tasks)) is None:
        return None
    grace, end_ms = grace_ms(case.bundle), None
    for _ in range(_ROUNDS):
        found = case.fit(ending_by(tasks, needed_until_ms)).bookings
        if found is None:
            break
        ends_by_slot = {task.slot: task.to_ms for task in tasks}
        whole = [booking.replace(to_ms=ends_by_slot[task.slot]) for task, booking in found.items()]
        excess = case.account.excess(charges(whole)) if case.account else None
        clash_ms = min(filter(None, (first_clash_ms(case.ledger, whole), excess and excess.at_ms)), default=None)
        if clash_ms is None or clash_ms < needed_until_ms:
            break
        needed_until_ms, end_ms, best = clash_ms + 1, clash_ms - grace, found
    if end_ms is None:
        return None
    final = {task.slot: task for task in ending_by(tasks, end_ms)}
    pairs = ((final[booking.slot], booking) for booking in best.values())
    return {
        task: each if task.fixed else each.replace(to_ms=task.to_ms, cut_short=task.cut_short) for task, each in pairs
    }


def ending_by(tasks: Sequence[Task], end_ms: int) -> list[Task]:
    return [task if task.fixed else task.ending_by(end_ms) for task in tasks]


def _was_cut(task: Task) -> bool:
    return task.previous is not None and task.previous.cut_short and not task.extra
