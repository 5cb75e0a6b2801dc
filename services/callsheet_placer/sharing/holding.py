"""Room and quota are held for a bundle that has waited long, so that smaller ones cannot keep taking them bit by bit.

Where the bookings in its way have known ends, the room is held from the earliest start that fits, so work that ends
by then still fills in. Otherwise it is held from now. That leaves room idle, so fewer bundles may do it at a time.
"""

import dataclasses
from collections.abc import Hashable, Sequence

from callsheet.model.booking import Booking
from callsheet.model.reasons import ReasonCode
from callsheet.model.records import Placement
from callsheet.model.windows import last_chance_ms
from callsheet_placer.case import Case
from callsheet_placer.ledger.axis import Window
from callsheet_placer.ledger.hold import Hold
from callsheet_placer.search.supply import Supply
from callsheet_placer.search.task import Task
from callsheet_placer.sharing.earliest import earliest_start
from callsheet_placer.sharing.victims import Eviction

_WAITING_HELPS = frozenset(code for code in ReasonCode if code.endswith("_BUSY"))
_WAITING_IS_NOT_ENOUGH = frozenset({ReasonCode.FLEET_TOO_SMALL, ReasonCode.QUOTA_TOO_SMALL, ReasonCode.SEARCH_BUDGET})
_MAX_HOLDERS = 4
"""Of one band in one pool. Only one of them holds room from now."""


def starves_at_ms(supply: Supply, placement: Placement) -> int | None:
    since_ms = placement.waiting_since_ms
    return None if since_ms is None else since_ms + supply.pool(placement.spec.bundle.pool).hold_after_ms


def is_starving(supply: Supply, placement: Placement, now_ms: int) -> bool:
    starves_ms, codes = starves_at_ms(supply, placement), {reason.code for reason in placement.reasons}
    worth_it = bool(codes & _WAITING_HELPS) and not codes & _WAITING_IS_NOT_ENOUGH
    return worth_it and starves_ms is not None and starves_ms <= now_ms


def room_to_hold(case: Case, placement: Placement) -> tuple[Booking, ...]:
    now_ms = case.trial.now_ms
    if not is_starving(case.supply, placement, now_ms):
        return ()
    own, tasks = case.owner, case.wanted.tasks
    peers = [
        hold
        for hold in case.ledger.reserved
        if hold.owner.bundle_id != own.bundle_id and (hold.owner.pools[0], hold.owner.band) == (own.pools[0], own.band)
    ]
    if not placement.held and len({hold.owner.bundle_id for hold in peers}) >= _MAX_HOLDERS:
        return ()
    with case.opened():
        if start := earliest_start(case, tasks):
            deadline_ms = last_chance_ms(case.bundle)
            return _numbered(start.bookings) if deadline_ms is None or start.at_ms < deadline_ms else ()
        if _still_serves(case, placement.held):
            return placement.held
        if any(hold.booking.from_ms <= now_ms for hold in peers):
            return ()
        found = Eviction(case, _whenever(case, tasks), _any_booking, list(case.ledger.nodes)).enough()
    return _numbered(list(found[0].values())) if found else ()


def _whenever(case: Case, tasks: Sequence[Task]) -> Sequence[Task]:
    """A duration counts from a start that nobody knows yet, so its room is held with no end."""
    if not case.bundle.duration_ms or case.wanted.placement.began_ms is not None:
        return tasks
    now_ms = case.trial.now_ms
    return [dataclasses.replace(task, to_ms=None, window=Window.of(task.from_ms, None, now_ms)) for task in tasks]


def _still_serves(case: Case, held: Sequence[Booking]) -> bool:
    """Whether it is held from now on nodes that can be booked. Room that has been cleared must not be given up."""
    wanted = {task.slot: task for task in _whenever(case, case.wanted.tasks)}
    return bool(held) and all(
        case.ledger.takes_bookings(each.node_id)
        and (task := wanted.get(each.slot))
        and each.from_ms <= task.from_ms
        and each.to_ms == task.to_ms
        for each in held
    )


def _any_booking(hold: Hold) -> Hashable | None:
    return None if hold.reserved else hold


def _numbered(bookings: list[Booking]) -> tuple[Booking, ...]:
    """The ledger knows held room by its negative serials."""
    return tuple(booking.replace(serial=-number) for number, booking in enumerate(bookings, 1))
