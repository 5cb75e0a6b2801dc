"""From a spec and what it holds to what it should hold. A bundle is booked whole, or stays as it was."""

from collections.abc import Sequence
from typing import NamedTuple

from callsheet.model.booking import Booking
from callsheet.model.bundle import Bundle, Replica
from callsheet.model.phase import States
from callsheet.model.reasons import Reason, ReasonCode
from callsheet.model.records import Placement, Spec
from callsheet.model.windows import last_chance_ms
from callsheet_placer.drafting import Draft, draft, keeps_serial, superseded
from callsheet_placer.search.diagnosis import diagnose
from callsheet_placer.search.finding import find
from callsheet_placer.search.supply import Supply
from callsheet_placer.search.task import Task

MAX_HISTORY = 4096
_TOO_LATE = Reason(code=ReasonCode.WINDOW_PASSED, message="the window of one of its jobs is over")


class Attempt(NamedTuple):
    bookings: dict[Task, Booking] | None
    reasons: tuple[Reason, ...] = ()
    """Why there are none, or why the backup's are missing."""


def judge(supply: Supply, spec: Spec, old: Placement | None, states: States) -> Placement:
    """Equal to `old` where nothing changes."""
    now_ms = supply.ledger.now_ms
    if old is None:
        # Serials start from the time, so that those of a deleted bundle of the same name do not come back.
        placement = Placement(bundle_id=spec.key, spec=spec, generation=0, next_serial=now_ms)
    else:
        placement = _release_ended(old, states, now_ms)
    if spec.generation <= placement.generation:
        return _book(supply, placement.spec, placement, states, changed=False) if is_waiting(placement) else placement
    placement = placement.replace(generation=spec.generation, rejection=(), missed=False)
    if spec.deleting or spec.arrival != placement.spec.arrival:
        history = tuple(superseded(placement.bookings, now_ms))
        placement = placement.replace(spec=spec, bookings=history, reasons=(), began_ms=None)
    return placement if spec.deleting else _book(supply, spec, placement, states, changed=True)


def is_waiting(placement: Placement) -> bool:
    return bool(placement.reasons) and not placement.missed


def attempt(supply: Supply, bundle: Bundle, wanted: Draft) -> Attempt:
    tasks = wanted.tasks
    with supply.ledger.without(supply.ledger.of_bundle(bundle.bundle_id)):
        found = find(supply, bundle, tasks)
        if found.bookings is not None:
            return Attempt(found.bookings)
        reasons = diagnose(supply, bundle, tasks, found)
        backups = [task for task in tasks if task.replica is Replica.BACKUP]
        if not (bundle.resilience and bundle.resilience.allow_degraded) or any(task.previous for task in backups):
            return Attempt(None, reasons)
        return _primary_alone(supply, bundle, [task for task in tasks if task.replica is Replica.PRIMARY], reasons)


def _primary_alone(supply: Supply, bundle: Bundle, tasks: Sequence[Task], reasons: tuple[Reason, ...]) -> Attempt:
    # First on nodes that name their zone, since the backup could not follow a primary on any other.
    found = find(supply, bundle, tasks)
    if found.bookings is None:
        bundle = bundle.replace(resilience=None)
        found = find(supply, bundle, tasks)
    if found.bookings is None:
        return Attempt(None, diagnose(supply, bundle, tasks, found))
    missing = Reason(code=ReasonCode.BACKUP_MISSING, message="the primary goes alone; the backup follows when it fits")
    return Attempt(found.bookings, (missing, *reasons))


def _book(supply: Supply, spec: Spec, placement: Placement, states: States, *, changed: bool) -> Placement:
    now_ms, holds_any = supply.ledger.now_ms, bool(placement.current)
    wanted = draft(spec.bundle, placement, states, now_ms)
    if wanted.too_late and not holds_any:
        deadline_ms = last_chance_ms(spec.bundle)
        missed = deadline_ms is not None and deadline_ms <= now_ms
        return placement.replace(spec=spec, missed=missed, reasons=placement.reasons or (_TOO_LATE,))
    bookings, reasons = attempt(supply, spec.bundle, wanted)
    if not changed and [each.code for each in reasons] == [each.code for each in placement.reasons]:
        return placement  # Counts and amounts drift with every booking; `explain` has them as of now.
    if bookings is not None:
        return _with_bookings(placement, spec, wanted, bookings).replace(reasons=reasons)
    if holds_any:
        return placement.replace(rejection=reasons) if changed else placement
    return placement.replace(spec=spec, reasons=reasons)


def _with_bookings(placement: Placement, spec: Spec, wanted: Draft, found: dict[Task, Booking]) -> Placement:
    serial, bookings = placement.next_serial, []
    for task in filter(found.__contains__, wanted.tasks):  # A primary may go without its backup.
        if task.previous and keeps_serial(task, found[task], placement.spec.bundle, spec.bundle):
            bookings.append(found[task].replace(serial=task.previous.serial))
        else:
            bookings.append(found[task].replace(serial=serial))
            serial += 1
    history = [each for each in wanted.settled if each.superseded][-MAX_HISTORY:]
    over = [each for each in wanted.settled if not each.superseded]
    return placement.replace(
        spec=spec, bookings=(*history, *over, *bookings), began_ms=wanted.began_ms, next_serial=serial
    )


def _release_ended(placement: Placement, states: States, now_ms: int) -> Placement:
    """Cut each booking whose job has ended before its time."""

    def released(booking: Booking) -> Booking:
        state = states.get(booking.serial)
        if state is None or not state.phase.ended:
            return booking
        ended_ms = max(booking.from_ms, min(now_ms, state.ended_ms or now_ms))
        return booking if booking.ended_by(now_ms) else booking.replace(to_ms=ended_ms)

    return placement.replace(bookings=tuple(map(released, placement.bookings))) if states else placement
