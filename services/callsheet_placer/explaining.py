"""`explain`: the reasons as of now, the nearest miss, who holds what it needs, and the earliest start that fits."""

import dataclasses
from collections.abc import Iterator, Sequence

import numpy as np

from callsheet.errors import NotFound
from callsheet.kit.service import Answer
from callsheet.kit.state import State
from callsheet.model.bundle import Bundle
from callsheet.model.phase import bundle_status, job_states
from callsheet.model.reasons import Reason, ReasonCode
from callsheet.model.records import Placement, Run, Spec
from callsheet.model.requests import Lookup
from callsheet.model.status import Explanation, Holder, NearestMiss, Phase
from callsheet.model.windows import last_chance_ms
from callsheet_placer.desk import Desk
from callsheet_placer.drafting import Draft, draft
from callsheet_placer.judging import attempt, is_waiting
from callsheet_placer.ledger.axis import FOREVER, Window
from callsheet_placer.ledger.hold import Hold
from callsheet_placer.search.diagnosis import Ask, Obstacle, hardest_ask, obstacles
from callsheet_placer.search.filters import fitting
from callsheet_placer.search.finding import find, rules_of
from callsheet_placer.search.supply import Supply
from callsheet_placer.search.task import Task

_MAX_HOLDERS = 20
_MAX_STARTS_CHECKED = 5000
_MAX_STARTS_SEARCHED = 100


def explain(state: State[Desk], request: Lookup) -> Answer[Explanation]:
    bundle_id, supply = request.name or "", state.view.supply
    spec, placement, run = state.get(Spec, bundle_id), state.get(Placement, bundle_id), state.get(Run, bundle_id)
    if spec is None:
        raise NotFound(f"there is no bundle {bundle_id!r}")
    status = bundle_status(spec, placement, run, state.now_ms)
    if placement is None or not is_waiting(placement) or status.phase not in (Phase.PENDING, Phase.DEGRADED):
        return Answer(Explanation(status=status))
    bundle = placement.spec.bundle
    wanted = draft(bundle, placement, job_states(run), state.now_ms)
    if reasons := attempt(supply, bundle, wanted).reasons:
        status = status.replace(reasons=(*reasons, *(each for each in status.reasons if each not in placement.reasons)))
    with supply.ledger.without(supply.ledger.of_bundle(bundle_id)):
        ask = hardest_ask(supply, rules_of(bundle), wanted.tasks)
        miss = _nearest_miss(supply, bundle, ask) if ask else None
        return Answer(
            Explanation(status=status, nearest_miss=miss, earliest_start_ms=earliest_start(supply, bundle, wanted))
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
        if any(hold.window.overlaps(window) for _, window in ask.needs) and not codes.isdisjoint(_makes_busy(hold, ask))
    ]
    holds.sort(key=lambda hold: (hold.window.end, hold.bundle_id, hold.booking.serial))
    shortfalls = (Reason(code=each.code, message=each.describe(columns.every_row == row), nodes=1) for each in here)
    return NearestMiss(
        job=ask.label,
        node_id=node_id,
        shortfalls=tuple(dict.fromkeys(shortfalls)),
        holders=tuple(Holder(bundle_id=h.bundle_id, band=h.band, booking=h.booking) for h in holds[:_MAX_HOLDERS]),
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


def earliest_start(supply: Supply, bundle: Bundle, wanted: Draft) -> int | None:
    """Room only ever appears where a booking ends, so those are the times to try."""
    tasks, ledger = wanted.tasks, supply.ledger
    if not tasks:
        return None
    first_ms = max(ledger.now_ms, min(task.from_ms for task in tasks))
    if find(supply, bundle, tasks).bookings is not None:
        return first_ms
    pools = {task.pool for task in tasks}
    ends = sorted(
        {
            (hold.window.end, node_id)
            for node_id, record in ledger.nodes.items()
            if record.node.pool in pools
            for hold in ledger.on_node(node_id)
            if first_ms < hold.window.end < FOREVER
        }
    )
    searched: list[int] = []
    for at_ms, node_id in ends[:_MAX_STARTS_CHECKED]:
        later = _starting_at(bundle, tasks, first_ms, at_ms)
        if at_ms not in searched and _any_fits(supply, later, node_id):
            if find(supply, bundle, later).bookings is not None:
                return at_ms
            searched.append(at_ms)
            if len(searched) == _MAX_STARTS_SEARCHED:
                break
    return None


def _starting_at(bundle: Bundle, tasks: Sequence[Task], first_ms: int, at_ms: int) -> list[Task]:
    """For what remains of the window; or, for a duration or once the window is over, at full length."""
    deadline_ms = last_chance_ms(bundle)
    shifts = (deadline_ms is not None and deadline_ms <= at_ms) or (
        bundle.duration_ms and not any(t.pinned for t in tasks)
    )
    shift_ms = at_ms - first_ms if shifts else 0
    later = []
    for task in tasks:
        from_ms, to_ms = max(at_ms, task.from_ms + shift_ms), task.to_ms and task.to_ms + shift_ms
        if to_ms is None or from_ms < to_ms:
            later.append(dataclasses.replace(task, from_ms=from_ms, to_ms=to_ms, window=Window.of(from_ms, to_ms, 0)))
    return later


def _any_fits(supply: Supply, tasks: Sequence[Task], node_id: str) -> bool:
    pool = supply.ledger.nodes[node_id].node.pool
    columns = supply.ledger.columns(pool)
    rows = np.array([columns.rows[node_id]])
    shapes = dict.fromkeys((task.need, task.window) for task in tasks if task.pool == pool)
    return any(fitting(columns, need, window, rows, columns.free(window, rows))[0] for need, window in shapes)
