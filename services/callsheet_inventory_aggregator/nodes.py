"""Decisions about node records."""

from callsheet.errors import InvalidInput, NotFound
from callsheet.kit.service import Answer, Changes
from callsheet.kit.state import State
from callsheet.model.agent import Register, Registered
from callsheet.model.base import Record
from callsheet.model.events import EventType
from callsheet.model.records import NamedPool, NodeRecord
from callsheet.model.requests import AskSightings, Cordon, Done, Sightings
from callsheet.model.rules import node_problems
from callsheet.model.units import format_duration
from callsheet_inventory_aggregator.liveness import Liveness


def register(state: State[Liveness], request: Register) -> Answer[Registered]:
    node, settings = request.node, state.settings
    if problems := node_problems(node):
        raise InvalidInput("; ".join(map(str, problems)))
    reply = Registered(
        now_ms=state.now_ms, heartbeat_interval_ms=0 if settings.simulated else settings.heartbeat_interval_ms
    )
    old = state.get(NodeRecord, node.node_id)
    if old and old.reachable and old.agent_id != request.agent_id:
        refusal = f"another agent is running as node {node.node_id}; stop it, or give this one another nodeId"
        return Answer(reply.replace(refusal=refusal))
    state.view.met(node.node_id)
    if old and old.reachable and old.node == node:
        return Answer(reply)
    record = NodeRecord(
        node_id=node.node_id,
        node=node,
        agent_id=request.agent_id,
        # A user's cordon outlives the agent's restarts, until the node's own setting changes.
        cordoned=old.cordoned if old and old.node.cordoned == node.cordoned else node.cordoned,
        seen_ms=state.now_ms,
        trace=state.trace("register", "", {"callsheet.node": node.node_id}),
    )
    event_type = EventType.NODE_CHANGED if old and old.reachable else EventType.NODE_JOINED
    message = "it is back" if old and not old.reachable else ""
    records: list[Record] = [record]
    events = [state.event(event_type, node.node_id, node.pool, message, trace=record.trace)]
    if state.get(NamedPool, node.pool) is None:
        records.append(NamedPool(name=node.pool))
        events.append(state.event(EventType.POOL_NAMED, node.pool, node.pool, f"by node {node.node_id}"))
    return Answer(reply, Changes(put=records, events=events))


def cordon(state: State[Liveness], request: Cordon) -> Answer[Done]:
    record = state.get(NodeRecord, request.node_id)
    if record is None:
        raise NotFound(f"there is no node {request.node_id!r}")
    if record.cordoned == request.cordoned:
        return Answer(Done(changed=False))
    event_type = EventType.NODE_CORDONED if request.cordoned else EventType.NODE_UNCORDONED
    event = state.event(event_type, record.node_id, record.node.pool)
    return Answer(Done(changed=True), Changes(put=[record.replace(cordoned=request.cordoned)], events=[event]))


def mark_if_silent(state: State[Liveness], node_id: str) -> Changes:
    record = state.get(NodeRecord, node_id)
    if record is None or not record.reachable or not state.view.is_silent(node_id):
        return Changes()
    lost = record.replace(reachable=False, seen_ms=state.view.last_seen_ms(node_id))
    message = f"silent for {format_duration(state.settings.node_timeout_ms)}"
    return Changes(put=[lost], events=[state.event(EventType.NODE_LOST, node_id, record.node.pool, message)])


def sightings(state: State[Liveness], request: AskSightings) -> Answer[Sightings]:
    return Answer(Sightings(last_seen_ms=state.view.sightings(request.shard)))
