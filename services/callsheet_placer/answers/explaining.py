"""`explain`: the reasons as of now, the nearest miss, who holds what it needs, and the earliest start that fits."""

from collections.abc import Iterator

import numpy as np

from callsheet.errors import NotFound
from callsheet.kit.service import Answer
from callsheet.kit.state import State
from callsheet.model.bundle import Bundle
from callsheet.model.phase import bundle_status
from callsheet.model.reasons import Reason, ReasonCode
from callsheet.model.records import Placement, Run, Spec
from callsheet.model.requests import Lookup
from callsheet.model.status import Explanation, Holder, NearestMiss, Phase
from callsheet_placer.case import Case
from callsheet_placer.desk import Desk
from callsheet_placer.drafting import draft
from callsheet_placer.judging import is_waiting
from callsheet_placer.ledger.hold import Hold
from callsheet_placer.search.diagnosis import Ask, Obstacle, hardest_ask, obstacles
from callsheet_placer.search.finding import rules_of
from callsheet_placer.search.supply import Supply
from callsheet_placer.sharing.earliest import earliest_start
from callsheet_placer.trial import Trial

_MAX_HOLDERS = 20
_CAUSES = (ReasonCode.BACKUP_MISSING, ReasonCode.DISPLACED, ReasonCode.JOB_RESTARTING, ReasonCode.JOB_FAILED)
"""Reasons that a search does not find again."""


def explain(state: State[Desk], request: Lookup) -> Answer[Explanation]:
    bundle_id, supply = request.name or "", state.view.supply
    spec, placement, run = state.get(Spec, bundle_id), state.get(Placement, bundle_id), state.get(Run, bundle_id)
    if spec is None:
        raise NotFound(f"there is no bundle {bundle_id!r}")
    status = bundle_status(spec, placement, run, state.now_ms)
    if placement is None or not is_waiting(placement) or status.phase not in (Phase.PENDING, Phase.DEGRADED):
        return Answer(Explanation(status=status))
    with Trial(state, supply) as trial:
        wanted = draft(trial, placement.spec, placement)
        lost = any(task.previous and task.previous.lost_ms is not None for task in wanted.tasks)
        case, tasks = Case(trial, wanted, inherits_quota=lost), [task for task in wanted.tasks if not task.extra]
        if all(task.pinned for task in tasks):
            return Answer(Explanation(status=status))
        with case.opened():
            fit = case.fit(tasks)
            if fit.bookings is None:
                causes = [
                    each for each in status.reasons if each.code in _CAUSES or (lost and each is status.reasons[0])
                ]
                status = status.replace(reasons=tuple(dict.fromkeys((*causes, *case.reasons(tasks, fit)))))
            ask = hardest_ask(supply, rules_of(case.bundle), tasks)
            miss = _nearest_miss(supply, case.bundle, ask) if ask and not fit.excess else None
            start = earliest_start(case, tasks)
    return Answer(
        Explanation(status=status, nearest_miss=miss, held=placement.held, earliest_start_ms=start and start.at_ms)
    )


def _nearest_miss(supply: Supply, bundle: Bundle, ask: Ask) -> NearestMiss | None:
    columns = supply.ledger.columns(ask.pool)
    found = obstacles(supply, rules_of(bundle), ask)
    distance = np.sum([_distance(obstacle) for obstacle in found], axis=0)
    misses = np.flatnonzero(columns.present & (distance > 0))
    if not len(misses):
        return None
    row = int(misses[np.lexsort((columns.name_order()[misses], distance[misses]))[0]])
    here = [each for each in found if each.nodes[row]]
    too_small = {each.measure.resource for each in here if each.lasting and each.measure}
    here = [each for each in here if each.lasting or not each.measure or each.measure.resource not in too_small]
    node_id, codes = columns.parts[row].node.node_id, {each.code for each in here}
    holds = [
        hold
        for hold in supply.ledger.on_node(node_id)
        if not hold.reserved
        and any(hold.window.overlaps(window) for _, window in ask.needs)
        and not codes.isdisjoint(_makes_busy(hold, ask))
    ]
    holds.sort(key=lambda hold: (hold.window.end, hold.owner.bundle_id, hold.booking.serial))
    shortfalls = (Reason(code=each.code, message=each.describe(columns.every_row == row), nodes=1) for each in here)
    return NearestMiss(
        job=ask.label,
        node_id=node_id,
        shortfalls=tuple(dict.fromkeys(shortfalls)),
        holders=tuple(
            Holder(bundle_id=h.owner.bundle_id, band=h.owner.band, booking=h.booking) for h in holds[:_MAX_HOLDERS]
        ),
    )


def _distance(obstacle: Obstacle) -> np.ndarray:
    """The missing part of what is asked. What no wait can mend is far."""
    measure = obstacle.measure
    missing = 1 - np.maximum(measure.have, 0) / measure.asked if measure else 1.0
    return np.asarray(obstacle.nodes * (missing + (100 if obstacle.lasting else 0)))


def _makes_busy(hold: Hold, ask: Ask) -> Iterator[ReasonCode]:
    booking = hold.booking
    holds = {
        ReasonCode.GPU_BUSY: booking.gpus,
        ReasonCode.CAPABILITY_BUSY: booking.capabilities,
        ReasonCode.CORES_BUSY: booking.cores,
        ReasonCode.MEMORY_BUSY: booking.memory_bytes,
        ReasonCode.CAPACITY_BUSY: booking.capacity_milli,
        ReasonCode.PORT_BUSY: any(port in booking.ports for need, _ in ask.needs for port in need.ports),
    }
    return (code for code, held in holds.items() if held)
