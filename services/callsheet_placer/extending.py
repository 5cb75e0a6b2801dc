"""Makes room for a show that overruns, by moving bookings that have not started. The show itself never moves."""

from collections.abc import Collection, Hashable
from dataclasses import replace

from callsheet.model.booking import Booking, Displacement
from callsheet.model.bundle import Band
from callsheet.model.reasons import Reason, ReasonCode
from callsheet.model.records import Placement
from callsheet.model.units import format_time
from callsheet_placer.case import Case
from callsheet_placer.drafting import draft
from callsheet_placer.ledger.axis import Window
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
    booked = [_in_place(task, task.previous) for task in case.wanted.tasks if task.previous]
    trial, tasks = case.trial, [task for task in booked if not task.extra]
    plain = place(case, booked, displace=False)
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
        involved = {placement.key, *evicted}
        moves = {
            name: _move(trial, holds, involved, case.owner.band) for name, holds in evicted.items() if name in to_move
        }
        failed = {name for name, made_way in moves.items() if not made_way}
        failed = failed or _keeping_quota(case, found[0], {name: evicted[name] for name in moves})
        if not failed:
            placement = placement.replace(displaces=tuple(each for made_way in moves.values() for each in made_way))
            return Placed(cut_all(case, placement, found[0], [evicted[each] for each in evicted if each not in moves]))
        stuck |= failed
        trial.go_back_to(dict(before))
    others = [reason for reason in plain.reasons if reason.code is not ReasonCode.RUNNING_JOB_PINNED]
    return Placed(None, (*_in_the_way(case, tasks, stuck), *others) or plain.reasons)


def _in_place(task: Task, booking: Booking) -> Task:
    """Where it has to make way before its stop, the later stop only concerns what is booked when it resumes."""
    task = task.ending_by(booking.to_ms) if booking.cut_short else task
    return replace(task, pinned=True) if task.keeps_parts and booking.lost_ms is None else task


def _keeping_quota(case: Case, bookings: dict[Task, Booking], moved: dict[str, list[Hold]]) -> set[str]:
    """Those whose move has not helped: it frees their room, and not their quota."""
    account = case.account
    with case.opened():
        if account is None or account.excess(charges(bookings.values())) is None:
            return set()
    circle, nodes = {queue.name for queue in account.circle}, {each.node_id for each in bookings.values()}
    charged = {name for name, holds in moved.items() if holds[0].owner.queue in circle}
    return {name for name in charged if all(hold.booking.node_id not in nodes for hold in moved[name])} or charged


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


def _move(trial: Trial, holds: list[Hold], involved: Collection[str], band: Band) -> list[Displacement]:
    """The move, and whom that displaces in turn. Empty if the bookings fit nowhere else for as long."""
    placement = trial.placement(holds[0].owner.bundle_id)
    assert placement is not None
    if any(hold.booking.from_ms <= trial.now_ms for hold in holds):
        return []
    wanted, ends = draft(trial, placement.spec, placement), {hold.booking.slot: hold.booking.to_ms for hold in holds}
    movers = [task.leaving() for task in wanted.as_booked() if task.slot in ends]
    case = Case(trial, wanted, inherits_quota=True)
    moved = relocate(case, movers, lambda task: task.from_ms > trial.now_ms).placement
    if moved is None or any(each.bundle_id in involved for each in moved.displaces):
        return []
    # The show, whose `band` it is, may not take by way of a move what it could not take itself.
    victims = (trial.placement(each.bundle_id) for each in moved.displaces if not each.moved)
    if any(
        victim and victim.spec.bundle.band.rank <= band.rank and _loses_more_than_extras(victim) for victim in victims
    ):
        return []
    if any(each.to_ms != ends.get(each.slot, each.to_ms) for each in moved.current):
        return []
    trial.put(moved)
    at_ms = min(task.from_ms for task in movers)
    return [Displacement(bundle_id=moved.key, at_ms=at_ms, moved=True), *moved.displaces]


def _loses_more_than_extras(victim: Placement) -> bool:
    return bool(victim.reasons) or any(each.cut_short and not each.extra for each in victim.current)


def _in_the_way(case: Case, tasks: list[Task], stuck: Collection[str]) -> list[Reason]:
    added = [(old.node_id, Window(old.to_ms or 0, task.window.end)) for task in tasks if (old := task.previous)]
    messages = (
        f"{hold.owner.bundle_id} ({hold.booking.label}) is booked on {node_id} from "
        f"{format_time(hold.booking.from_ms)}, and cannot be moved out of the way"
        for node_id, window in added
        for hold in case.ledger.on_node(node_id)
        if hold.owner.bundle_id in stuck and hold.window.overlaps(window)
    )
    named = list(dict.fromkeys(messages))[:_MAX_NAMED]
    return [Reason(code=ReasonCode.BLOCKED_BY_BOOKING, message=message, nodes=1) for message in named]
