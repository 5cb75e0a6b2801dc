"""Makes room for a show that overruns, by moving bookings that have not started. The show itself never moves."""

from collections.abc import Hashable

from callsheet.model.booking import Booking, Displacement
from callsheet.model.reasons import Reason, ReasonCode
from callsheet.model.units import format_time
from callsheet_placer.case import Case
from callsheet_placer.drafting import draft
from callsheet_placer.ledger.hold import Hold
from callsheet_placer.moving import relocate
from callsheet_placer.placing import Placed, cut_all, evict, place
from callsheet_placer.search.task import Task
from callsheet_placer.sharing.displacing import Displacer
from callsheet_placer.sharing.quota import charges
from callsheet_placer.sharing.victims import Eviction, Victim
from callsheet_placer.trial import Trial

_ROUNDS = 8
_MAX_NAMED = 5


def extend(case: Case) -> Placed:
    trial, tasks = case.trial, [task for task in case.wanted.tasks if task.previous and not task.extra]
    plain = place(case, [task for task in case.wanted.tasks if task.previous], displace=False)
    if plain.placement or not tasks:
        return plain
    stuck: set[str] = set()
    before = dict(trial.placements)
    for _ in range(_ROUNDS):
        found, to_move = _clear_the_way(case, tasks, stuck)
        if found is None:
            break
        placement = case.wanted.booked(found[0])
        evicted = evict(case, placement, found[1])
        moves = {bundle_id: _move(trial, holds) for bundle_id, holds in evicted.items() if bundle_id in to_move}
        if all(moves.values()):
            moves |= dict.fromkeys(_keeping_quota(case, found[0], {each: evicted[each] for each in moves}))
        if all(moves.values()):
            placement = placement.replace(displaces=tuple(filter(None, moves.values())))
            return Placed(cut_all(case, placement, found[0], [evicted[each] for each in evicted if each not in moves]))
        stuck |= {bundle_id for bundle_id, moved in moves.items() if not moved}
        trial.go_back_to(dict(before))
    others = [reason for reason in plain.reasons if reason.code is not ReasonCode.RUNNING_JOB_PINNED]
    return Placed(None, (*_in_the_way(case), *others) or plain.reasons)


def _clear_the_way(
    case: Case, tasks: list[Task], stuck: set[str]
) -> tuple[tuple[dict[Task, Booking], list[Victim]] | None, set[str]]:
    """The placement with its victims, and the bundles among them that are to be moved and not cut."""

    def is_movable(hold: Hold) -> bool:
        return hold.booking.from_ms > case.trial.now_ms and not hold.reserved and hold.owner.bundle_id not in stuck

    def key_of(hold: Hold) -> Hashable | None:
        return (hold.owner.bundle_id, hold.booking.node_id) if is_movable(hold) else displacer.key_of(hold)

    with case.opened():
        displacer = Displacer(case, tasks)
        found = Eviction(case, tasks, key_of, [task.previous.node_id for task in tasks if task.previous]).fewest()
    return found, {victim.bundle_id for victim in found[1] if is_movable(victim.holds[0])} if found else set()


def _move(trial: Trial, holds: list[Hold]) -> Displacement | None:
    placement = trial.placement(holds[0].owner.bundle_id)
    assert placement is not None
    if any(hold.booking.from_ms <= trial.now_ms for hold in holds):
        return None
    wanted, slots = draft(trial, placement.spec, placement), {hold.booking.slot for hold in holds}
    movers = [task.leaving() for task in wanted.as_booked() if task.slot in slots]
    case = Case(trial, wanted, inherits_quota=True)
    moved = relocate(case, movers, lambda task: task.from_ms > trial.now_ms, displace=False).placement
    if moved is None:
        return None
    trial.put(moved)
    return Displacement(bundle_id=moved.key, at_ms=min(task.from_ms for task in movers), moved=True)


def _keeping_quota(case: Case, bookings: dict[Task, Booking], moved: dict[str, list[Hold]]) -> list[str]:
    """Those whose move has not helped: it frees their room, and not their quota."""
    account = case.account
    with case.opened():
        if account is None or account.excess(charges(bookings.values())) is None:
            return []
    circle, nodes = {queue.name for queue in account.circle}, {each.node_id for each in bookings.values()}
    charged = [bundle_id for bundle_id, holds in moved.items() if holds[0].owner.queue in circle]
    return [each for each in charged if all(hold.booking.node_id not in nodes for hold in moved[each])] or charged


def _in_the_way(case: Case) -> list[Reason]:
    reasons = []
    for task in case.wanted.tasks:
        old = task.previous
        for hold in case.ledger.on_node(old.node_id) if old and old.to_ms else ():
            booking = hold.booking
            if (
                old
                and hold.owner != case.owner
                and not hold.reserved
                and (old.to_ms or 0) <= booking.from_ms < task.window.end
            ):
                message = (
                    f"{hold.owner.bundle_id} ({booking.label}) is booked on {booking.node_id} from "
                    f"{format_time(booking.from_ms)}, and cannot be moved out of the way"
                )
                reasons.append(Reason(code=ReasonCode.BLOCKED_BY_BOOKING, message=message, nodes=1))
    return list(dict.fromkeys(reasons))[:_MAX_NAMED]
