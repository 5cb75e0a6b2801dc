"""Room is held for a bundle that has waited long, so that smaller ones cannot keep taking it bit by bit.

One bundle of each band holds room in a pool at a time. Where the bookings in its way have known ends, the room is
held from the earliest start that fits, so work that ends by then still fills in. Otherwise it is held from now.
"""

from collections.abc import Hashable

from callsheet.model.booking import Booking
from callsheet.model.reasons import ReasonCode
from callsheet.model.records import Placement
from callsheet.model.windows import last_chance_ms
from callsheet_placer.case import Case
from callsheet_placer.ledger.hold import Hold
from callsheet_placer.search.supply import Supply
from callsheet_placer.sharing.earliest import earliest_start
from callsheet_placer.sharing.victims import Eviction

_WAITING_HELPS = frozenset(code for code in ReasonCode if code.endswith("_BUSY"))
_WAITING_IS_NOT_ENOUGH = frozenset({ReasonCode.FLEET_TOO_SMALL, ReasonCode.QUOTA_BUSY, ReasonCode.SEARCH_BUDGET})


def starves_at_ms(supply: Supply, placement: Placement) -> int | None:
    since_ms = placement.waiting_since_ms
    return None if since_ms is None else since_ms + supply.pool(placement.spec.bundle.pool).hold_after_ms


def room_to_hold(case: Case, placement: Placement) -> tuple[Booking, ...]:
    now_ms, starves_ms = case.trial.now_ms, starves_at_ms(case.supply, placement)
    codes = {reason.code for reason in placement.reasons}
    if starves_ms is None or now_ms < starves_ms or not codes & _WAITING_HELPS or codes & _WAITING_IS_NOT_ENOUGH:
        return ()
    own = case.owner
    others = (hold.owner for hold in case.ledger.reserved if hold.owner.bundle_id != own.bundle_id)
    if not placement.held and any((other.pools[0], other.band) == (own.pools[0], own.band) for other in others):
        return ()
    nodes = [case.ledger.nodes.get(booking.node_id) for booking in placement.held]
    usable = bool(nodes) and all(record and record.reachable and not record.cordoned for record in nodes)
    tasks = case.wanted.tasks
    if usable and min(booking.from_ms for booking in placement.held) > max(now_ms, min(task.from_ms for task in tasks)):
        return placement.held
    with case.opened():
        if start := earliest_start(case, tasks):
            deadline_ms = last_chance_ms(case.bundle)
            return _numbered(start.bookings) if deadline_ms is None or start.at_ms < deadline_ms else ()
        if usable:
            return placement.held
        found = Eviction(case, tasks, _any_booking, list(case.ledger.nodes)).enough()
    return _numbered(list(found[0].values())) if found else ()


def _any_booking(hold: Hold) -> Hashable | None:
    return None if hold.reserved else hold


def _numbered(bookings: list[Booking]) -> tuple[Booking, ...]:
    """The ledger knows held room by its negative serials."""
    return tuple(booking.replace(serial=-number) for number, booking in enumerate(bookings, 1))
