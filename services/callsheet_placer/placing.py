"""Books tasks, and has those make way whose room that takes."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from callsheet.model.booking import Booking
from callsheet.model.reasons import Reason
from callsheet.model.records import Placement
from callsheet_placer.case import Case
from callsheet_placer.ledger.hold import Hold
from callsheet_placer.search.task import Task
from callsheet_placer.sharing.arranging import arrange
from callsheet_placer.sharing.displacing import cut
from callsheet_placer.sharing.victims import Victim


class Placed(NamedTuple):
    placement: Placement | None
    reasons: tuple[Reason, ...] = ()
    retry_ms: int | None = None

    def or_retried(self, old: Placement) -> Placement:
        """The new placement, or the old one with its earliest time to try again."""
        return self.placement or old.replace(retry_ms=min(filter(None, (old.retry_ms, self.retry_ms)), default=None))


def place(
    case: Case, tasks: Sequence[Task], *, displace: bool = True, gap: bool = False, overlap: bool = False
) -> Placed:
    """Victims are put into the trial. `overlap` is as for `Draft.booked`."""
    with case.opened():
        fit = case.fit(tasks)
        if fit.bookings is None and any(task.extra for task in tasks):
            tasks = [task for task in tasks if not task.extra]  # The bundle's own extras give way first.
            fit = case.fit(tasks)
        bookings, victims, retry_ms = arrange(case, tasks, fit, displace=displace, gap=gap)
        if bookings is None:
            return Placed(None, case.reasons(tasks, fit), retry_ms)
    placement = case.wanted.booked(bookings, overlap=overlap)
    if victims:
        evicted = evict(case, placement, victims)
        placement = cut_all(case, placement, bookings, list(evicted.values()))
    return Placed(placement, retry_ms=retry_ms)


def evict(case: Case, placement: Placement, victims: Sequence[Victim]) -> dict[str, list[Hold]]:
    """Put the winner into the trial in the victims' place. Returns their holds, by bundle."""
    by_bundle: defaultdict[str, list[Hold]] = defaultdict(list)
    for victim in sorted(victims, key=lambda each: each.claim):
        by_bundle[victim.bundle_id] += victim.holds
        case.trial.evict(victim.holds)
    case.trial.put(placement)
    return by_bundle


def cut_all(case: Case, winner: Placement, bookings: dict[Task, Booking], evicted: Sequence[list[Hold]]) -> Placement:
    trial = case.trial
    start_ms = max(trial.now_ms, min(booking.from_ms for booking in bookings.values()))
    with trial.ledger.without(trial.ledger.reserved):
        made_way = [cut(trial, holds, winner, start_ms) for holds in evicted]
    return winner.replace(displaces=(*winner.displaces, *filter(None, made_way)))
