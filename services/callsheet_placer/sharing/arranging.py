"""Finds room by the mildest means that works: free room, then displacing others, then a gap. It changes nothing."""

from collections.abc import Sequence
from typing import NamedTuple

from callsheet.model.booking import Booking
from callsheet_placer.case import Case, Fit, grace_ms
from callsheet_placer.search.task import Task
from callsheet_placer.sharing.displacing import Displacer
from callsheet_placer.sharing.gaps import ending_by, fill_gap, shortest_gap_ends_ms
from callsheet_placer.sharing.victims import Victim

_ROUNDS = 4


class Arrangement(NamedTuple):
    bookings: dict[Task, Booking] | None
    victims: Sequence[Victim] = ()
    retry_ms: int | None = None
    """When a booking that was spared for its minimum run time can be had."""


def arrange(case: Case, tasks: Sequence[Task], fit: Fit, *, displace: bool, gap: bool) -> Arrangement:
    """`fit` is that of the tasks in free room. The case must be opened."""
    if fit.bookings is not None:
        return Arrangement(fit.bookings)
    retry_ms = None
    if displace:
        displacer = Displacer(case, tasks)
        if found := displacer.find():
            return Arrangement(*found)
        retry_ms = displacer.retry_ms
    if gap and (bookings := fill_gap(case, tasks)):
        return Arrangement(bookings, retry_ms=retry_ms)
    last = _displace_for_gap(case, tasks) if gap and displace else Arrangement(None)
    return last._replace(retry_ms=min(filter(None, (retry_ms, last.retry_ms)), default=None))


def _displace_for_gap(case: Case, tasks: Sequence[Task]) -> Arrangement:
    """Each round takes what stands in the way of a gap that is longer than the last."""
    best, until_ms = Arrangement(None), shortest_gap_ends_ms(case, tasks)
    for _ in range(_ROUNDS):
        if until_ms is None:
            break
        displacer = Displacer(case, ending_by(tasks, until_ms))
        if (found := displacer.find()) is None:
            return best._replace(retry_ms=displacer.retry_ms)
        with case.ledger.without(hold for victim in found[1] for hold in victim.holds):
            bookings = fill_gap(case, tasks)
        ends = [each.to_ms for task, each in (bookings or {}).items() if each.to_ms and not task.fixed]
        if not ends or (longer_ms := max(ends) + grace_ms(case.bundle) + 1) <= until_ms:
            break
        best, until_ms = Arrangement(bookings, found[1]), longer_ms
    return best
