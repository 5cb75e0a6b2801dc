"""Turns a judgement into one write: the placements, the claims that guard them, and their events."""

from callsheet.kit.service import Changes
from callsheet.kit.state import State
from callsheet.model.base import Record
from callsheet.model.events import Event, EventType
from callsheet.model.phase import bundle_status
from callsheet.model.pool import Pool
from callsheet.model.queue import Queue
from callsheet.model.records import Claims, NodeRecord, Placement, QuotaClaims, Run, SetAside, Spec
from callsheet.telemetry.metrics import Metric, Timing
from callsheet_placer.desk import Desk
from callsheet_placer.judging import judge
from callsheet_placer.news import news
from callsheet_placer.trial import Trial


def decide(state: State[Desk], bundle_id: str) -> Changes:
    spec, old = state.get(Spec, bundle_id), state.get(Placement, bundle_id)
    if spec is None or (old is None and (spec.refusal or spec.deleting)):
        return Changes()
    with Trial(state, state.view.supply) as trial:
        own = judge(trial, spec)
        placements = trial.placements | {bundle_id: own}
    write = _Write(state)
    for placement in placements.values():
        write.add(placement, cause=own)
    for record in trial.set_aside:
        if node := state.get(NodeRecord, record.node_id):
            write.records[SetAside, record.key] = record
            write.events.append(state.event(EventType.NODE_SET_ASIDE, record.key, node.node.pool, record.message))
    timings = () if old else (Timing(Metric.TIME_TO_VERDICT_SECONDS, spec.submitted_ms),)
    return Changes(put=list(write.records.values()), events=write.events, timings=timings)


def end_set_aside(state: State[Desk], node_id: str) -> Changes:
    """Other changes of a node need no decision: the desk has seen them, and has woken whom they concern."""
    record = state.get(SetAside, node_id)
    if record and record.until_ms <= state.now_ms:
        return Changes(delete=[(SetAside, node_id)])
    return Changes(wake_at_ms=record.until_ms if record else None)


class _Write:
    def __init__(self, state: State[Desk]) -> None:
        self.records: dict[tuple[type[Record], str], Record] = {}
        self.events: list[Event] = []
        self._state = state

    def add(self, placement: Placement, cause: Placement) -> None:
        state, bundle_id = self._state, placement.key
        spec, old = state.get(Spec, bundle_id), state.get(Placement, bundle_id)
        if spec is None or placement is old or placement == old:
            return
        before, after = set(old.bookings if old else ()), set(placement.bookings)
        # What a decision has read, its commit checks: so none of these has changed since.
        booked = sorted({booking.node_id for booking in after - before if not booking.ended_by(state.now_ms)})
        links = [record.trace for node_id in booked if (record := state.get(NodeRecord, node_id))]
        state.get(Pool, placement.spec.bundle.pool)
        for node_id in sorted({booking.node_id for booking in before ^ after}):
            self.records[Claims, node_id] = Claims(node_id=node_id)
        if before != after and (queue := state.get(Queue, placement.spec.bundle.queue or "")):
            for member in state.view.supply.circle(queue):
                state.get(Queue, member.name)
            self.records[QuotaClaims, queue.circle] = QuotaClaims(circle=queue.circle)

        trace = state.trace("place", spec.trace, {"callsheet.bundle": bundle_id}, links)
        revision = max(placement.revision + 1, state.now_ms)
        placement = placement.replace(revision=revision, decided_ms=state.now_ms, trace=trace)
        self.records[Placement, bundle_id] = placement
        status = bundle_status(spec, placement, state.get(Run, bundle_id) if old else None, state.now_ms)
        self.events += [
            state.event(event_type, bundle_id, placement.spec.shard, message, status=status, trace=trace)
            for event_type, message in news(old, placement, status, cause)
        ]
