"""Tells subscribers of a bundle's changes of phase, each once."""

from typing import Any

from callsheet.kit.state import State
from callsheet.model.events import Event, EventType
from callsheet.model.phase import bundle_status
from callsheet.model.records import Dispatch, Placement, Run, Spec
from callsheet.model.status import BundleStatus, Phase

ANNOUNCED = {
    Phase.RUNNING: EventType.BUNDLE_RUNNING,
    Phase.DEGRADED: EventType.BUNDLE_DEGRADED,
    Phase.COMPLETED: EventType.BUNDLE_COMPLETED,
    Phase.FAILED: EventType.BUNDLE_FAILED,
}


def announcement(state: State[Any], spec: Spec, status: BundleStatus, trace: str) -> list[Event]:
    message = status.reasons[0].message if status.reasons else ""
    return [state.event(ANNOUNCED[status.phase], spec.key, spec.shard, message, status=status, trace=trace)]


def announce_on_air(state: State[Any], placement: Placement, run: Run, events: list[Event]) -> Dispatch | None:
    """A start changes no assignment, so its report is all that it takes. An end is left to `advance`."""
    spec, old = state.get(Spec, placement.key), state.get(Dispatch, placement.key)
    if spec is None or old is None:
        return None
    status = bundle_status(spec, placement, run, state.now_ms)
    if status.phase not in (Phase.RUNNING, Phase.DEGRADED) or status.phase is old.announced:
        return None
    events += announcement(state, spec, status, placement.trace)
    return old.replace(announced=status.phase, finished_ms=None)
