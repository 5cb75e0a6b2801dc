"""Preemptible work that does not fit to its end may run until a later booking needs the room."""

from collections.abc import Sequence

from callsheet.model.booking import Booking
from callsheet_placer.case import Case, grace_ms
from callsheet_placer.ledger.clash import first_clash_ms
from callsheet_placer.search.task import Task
from callsheet_placer.sharing.quota import charges

_ROUNDS = 6


def fill_gap(case: Case, tasks: Sequence[Task]) -> dict[Task, Booking] | None:
    """The longest gap that a few searches find. For bookings that are cut short already, only a longer one."""
    if case.ledger.latest_start_ms <= case.trial.now_ms:
        return None
    grace, open_tasks = grace_ms(case.bundle), [task for task in tasks if not task.fixed]
    least_run_ms = max(1, case.supply.pool(case.bundle.pool).min_run_ms)
    ends = [task.from_ms + least_run_ms for task in open_tasks if not task.pinned]
    ends += [
        (task.previous.to_ms or 0) + 1
        for task in open_tasks
        if task.previous and task.previous.cut_short and not task.extra
    ]
    needed_until_ms, end_ms = max(ends, default=case.trial.now_ms + 1) + grace, None
    for _ in range(_ROUNDS):
        found = case.fit(_ending_by(tasks, needed_until_ms)).bookings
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
    final = {task.slot: task for task in _ending_by(tasks, end_ms)}
    pairs = ((final[booking.slot], booking) for booking in best.values())
    return {
        task: each if task.fixed else each.replace(to_ms=task.to_ms, cut_short=task.cut_short) for task, each in pairs
    }


def _ending_by(tasks: Sequence[Task], end_ms: int) -> list[Task]:
    return [task if task.fixed else task.ending_by(end_ms) for task in tasks]
