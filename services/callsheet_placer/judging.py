"""From a spec and what it holds to what it should hold. A bundle is booked whole, or stays as it was."""

from collections.abc import Iterator

from callsheet.model.bundle import Replica
from callsheet.model.phase import gives_up_ms, has_aired
from callsheet.model.reasons import Reason, ReasonCode
from callsheet.model.records import Placement, Spec
from callsheet.model.windows import optional_jobs
from callsheet_placer.case import Case
from callsheet_placer.drafting import Draft, draft, superseded
from callsheet_placer.draining import leave_drained_nodes
from callsheet_placer.extending import extend
from callsheet_placer.failing import leave_failing_nodes
from callsheet_placer.placing import Placed, place
from callsheet_placer.repairing import repair, stranded
from callsheet_placer.scaling import rescale
from callsheet_placer.search.supply import Supply
from callsheet_placer.sharing.gaps import may_fill_gap
from callsheet_placer.sharing.holding import room_to_hold, starves_at_ms
from callsheet_placer.trial import Trial
from callsheet_placer.upkeep import brought_up_to_date

_TOO_LATE = Reason(code=ReasonCode.WINDOW_PASSED, message="the window of one of its jobs is over")
_ALONE = Reason(code=ReasonCode.BACKUP_MISSING, message="the primary goes alone; the backup follows when it fits")


def judge(trial: Trial, spec: Spec) -> Placement:
    """Equal to the stored one where nothing changes. Other bundles that make way are put into the trial."""
    old = trial.placement(spec.key)
    if old is None:
        # Serials start from the time, so that those of a deleted bundle of the same name do not come back.
        first = Placement(bundle_id=spec.key, spec=spec, generation=spec.generation, next_serial=trial.now_ms)
        return rescale(trial, _book(trial, spec, first, changed=True))
    placement = brought_up_to_date(trial, old)
    if placement != old:
        trial.put(placement)
    if spec.generation > old.generation:
        placement = _take_up(trial, spec, placement)
        # What stands may be in need of repair, and nothing else will bring it up again.
        return _mend(trial, placement) if placement.rejection else rescale(trial, placement)
    if placement.spec.deleting:
        return placement
    placement = _mend(trial, placement)
    # Counts and amounts drift with every booking, and are not worth a write: `explain` has them as of now.
    steady = {
        name: getattr(old, name)
        for name in ("reasons", "blocked")
        if _codes(getattr(old, name)) == _codes(getattr(placement, name))
    }
    return old if placement.replace(**steady) == old else placement


def is_waiting(placement: Placement) -> bool:
    """Whether more room would change it."""
    cut_short = any(each.cut_short and not each.superseded and not each.extra for each in placement.bookings)
    return bool(placement.reasons or placement.blocked or cut_short) and not placement.missed


def turning_points(supply: Supply, placement: Placement) -> Iterator[int]:
    """Times at which to judge it again, whatever else happens."""
    times = [placement.retry_ms, *(each.to_ms for each in placement.bookings if each.cut_short and not each.superseded)]
    if is_waiting(placement):
        times += [
            gives_up_ms(placement),
            starves_at_ms(supply, placement),
            *(each.from_ms for each in placement.held[:1]),
            # A drain waits for a show once it has started.
            *(each.from_ms for each in placement.current if placement.blocked),
        ]
    return (at_ms for at_ms in dict.fromkeys(times) if at_ms is not None and at_ms >= placement.decided_ms)


def _take_up(trial: Trial, spec: Spec, placement: Placement) -> Placement:
    placement = placement.replace(
        generation=spec.generation, rejection=(), missed=False, held=(), displaces=(), blocked=()
    )
    if spec.deleting or spec.arrival != placement.spec.arrival:
        history = tuple(superseded(placement.bookings, trial.now_ms))
        placement = Placement(
            bundle_id=spec.key,
            spec=spec,
            generation=spec.generation,
            bookings=history,
            next_serial=placement.next_serial,
            revision=placement.revision,
        )
    return placement if spec.deleting else _book(trial, spec, placement, changed=True)


def _mend(trial: Trial, placement: Placement) -> Placement:
    if placement.missed:
        return placement
    if stranded(trial, placement):
        placement = repair(trial, placement)
    if not stranded(trial, placement) and is_waiting(placement):
        placement = _book(trial, placement.spec, placement, changed=False)
    if placement.current:
        placement = leave_failing_nodes(trial, leave_drained_nodes(trial, placement))
    return rescale(trial, placement)


def _book(trial: Trial, spec: Spec, placement: Placement, *, changed: bool) -> Placement:
    wanted, now_ms = draft(trial, spec, placement), trial.now_ms
    too_late = wanted.too_late and placement.began_ms is None
    if not wanted.tasks and not too_late and optional_jobs(spec.bundle, wanted.began_ms, now_ms):
        return wanted.booked({}).replace(reasons=())
    if not wanted.tasks or too_late:
        return _close(trial, wanted)
    if not changed:
        if has_aired(placement, trial.states(spec.key)):
            return placement.replace(reasons=())
        if all(task.previous and (task.extra or not task.previous.cut_short) for task in wanted.tasks):
            return placement.replace(reasons=())
    case, holds_any = Case(trial, wanted), any(task.previous for task in wanted.tasks)
    placed = extend(case) if changed and spec.extension and holds_any else _place_whole_or_primary(case)
    if placed.placement:
        if placement.bookings:
            trial.put(placed.placement)
        reasons = placed.reasons or _kept_reasons(spec, placement, changed=changed)
        return placed.placement.replace(reasons=reasons, retry_ms=placed.retry_ms or placement.retry_ms)
    if holds_any:
        if changed:
            return placement.replace(rejection=placed.reasons)
        return placement.replace(retry_ms=placed.retry_ms)
    displaced = [each for each in placement.reasons if each.code is ReasonCode.DISPLACED]
    placement = placement.replace(
        spec=spec,
        bookings=tuple(wanted.settled),
        reasons=(*displaced, *placed.reasons),
        began_ms=placement.began_ms if (placement.began_ms or 0) <= now_ms else None,
        retry_ms=placed.retry_ms,
        waiting_since_ms=placement.waiting_since_ms or now_ms,
    )
    return placement.replace(held=room_to_hold(case, placement))


def _kept_reasons(spec: Spec, placement: Placement, *, changed: bool) -> tuple[Reason, ...]:
    """An extension books only what is booked, so what was missing still is."""
    return placement.reasons if changed and spec.extension and placement.current else ()


def _place_whole_or_primary(case: Case) -> Placed:
    tasks, policy = case.wanted.tasks, case.bundle.resilience
    gap = may_fill_gap(case, tasks)
    whole = place(case, tasks, gap=gap)
    backups = [task for task in tasks if task.replica is Replica.BACKUP]
    if whole.placement or not (policy and policy.allow_degraded) or any(task.previous for task in backups):
        return whole
    primaries = [task for task in tasks if task.replica is Replica.PRIMARY]
    # First on nodes that name their zone, since the backup could not follow a primary on any other.
    alone = place(case, primaries, gap=gap)
    if alone.placement is None:
        case.bundle = case.bundle.replace(resilience=None)
        alone = place(case, primaries, gap=gap)
    alone = alone._replace(retry_ms=min(filter(None, (alone.retry_ms, whole.retry_ms)), default=None))
    if alone.placement and ReasonCode.ROOM_HELD in _codes(whole.reasons):
        alone = alone._replace(retry_ms=case.trial.now_ms)  # Held room binds only newcomers, which it no longer is.
    return alone._replace(reasons=(_ALONE, *whole.reasons)) if alone.placement else alone


def _close(trial: Trial, wanted: Draft) -> Placement:
    """Nothing is left to book."""
    old = wanted.placement
    placement = old.replace(
        spec=wanted.spec, bookings=tuple(wanted.settled), held=(), blocked=(), waiting_since_ms=None
    )
    if placement.current and not old.reasons:
        return placement
    deadline_ms = gives_up_ms(placement)
    over = not wanted.tasks or (deadline_ms is not None and deadline_ms <= trial.now_ms)
    return placement.replace(missed=over, reasons=old.reasons or (_TOO_LATE,))


def _codes(reasons: tuple[Reason, ...]) -> list[ReasonCode]:
    return [reason.code for reason in reasons]
