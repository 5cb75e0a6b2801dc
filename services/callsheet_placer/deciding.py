"""Turns a judgement into one write: the placement, the claims that guard it, and its events."""

from collections.abc import Iterator

from callsheet.kit.service import Changes
from callsheet.kit.state import State
from callsheet.model.events import EventType
from callsheet.model.phase import bundle_status, job_states
from callsheet.model.records import Claims, NodeRecord, Placement, Run, Spec
from callsheet.model.windows import last_chance_ms
from callsheet_placer.desk import Desk
from callsheet_placer.judging import is_waiting, judge

_NODES_NAMED = 4


def only_wake(_state: State[Desk], _name: str) -> Changes:
    """The desk has seen the change in the mirror, and has woken whatever waits for it."""
    return Changes()


def decide(state: State[Desk], bundle_id: str) -> Changes:
    spec, old = state.get(Spec, bundle_id), state.get(Placement, bundle_id)
    if spec is None or (old is None and (spec.refusal or spec.deleting)):
        return Changes()
    run = state.get(Run, bundle_id) if old else None
    placement = judge(state.view.supply, spec, old, job_states(run))
    if placement is old or placement == old:
        return Changes(wake_at_ms=_gives_up_ms(placement, state.now_ms))

    before, after = set(old.bookings if old else ()), set(placement.bookings)
    touched = sorted({booking.node_id for booking in before ^ after})
    booked = sorted({booking.node_id for booking in after - before if not booking.ended_by(state.now_ms)})
    # Reading a node makes the commit check that it has not changed, been cordoned or been lost meanwhile.
    links = [record.trace for node_id in booked if (record := state.get(NodeRecord, node_id))]
    trace = state.trace("place", spec.trace, {"callsheet.bundle": bundle_id}, links)
    placement = placement.replace(revision=max(placement.revision + 1, state.now_ms), trace=trace)
    status = bundle_status(spec, placement, run, state.now_ms)
    return Changes(
        put=[placement, *(Claims(node_id=node_id) for node_id in touched)],
        events=[
            state.event(event_type, bundle_id, placement.spec.shard, message, status=status, trace=trace)
            for event_type, message in _news(old, placement, booked, bool(touched))
        ],
        wake_at_ms=_gives_up_ms(placement, state.now_ms),
    )


def _news(old: Placement | None, new: Placement, booked: list[str], touched: bool) -> Iterator[tuple[EventType, str]]:
    judged = old is None or old.generation != new.generation
    if new.spec.deleting:
        yield EventType.BUNDLE_RELEASED, "deleted"
        return
    holds_any = bool(new.current)
    if judged and new.rejection:
        yield EventType.BUNDLE_REJECTED, new.rejection[0].message
    elif new.missed:
        yield EventType.BUNDLE_MISSED, new.reasons[0].message
    elif not holds_any:
        yield EventType.BUNDLE_PENDING, new.reasons[0].message
    elif judged or booked or (old and old.reasons != new.reasons):
        more = f" and {len(booked) - _NODES_NAMED} more" if len(booked) > _NODES_NAMED else ""
        yield EventType.BUNDLE_BOOKED, f"on {', '.join(booked[:_NODES_NAMED])}{more}" if booked else "as before"
        return
    if touched:
        yield EventType.BUNDLE_RELEASED, "a job has ended"


def _gives_up_ms(placement: Placement, now_ms: int) -> int | None:
    """When there is nothing left to wait for."""
    if not is_waiting(placement):
        return None
    ends = [booking.to_ms for booking in placement.current]
    at_ms = last_chance_ms(placement.spec.bundle) if not ends else None if None in ends else max(filter(None, ends))
    return at_ms if at_ms and at_ms > now_ms else None
