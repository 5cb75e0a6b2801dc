"""How far a drain has come, or what one would do."""

from callsheet.errors import NotFound
from callsheet.kit.service import Answer
from callsheet.kit.state import State
from callsheet.model.agent import Assignment, Assignments
from callsheet.model.booking import Booking
from callsheet.model.drain import DrainItem, DrainStatus, DrainStep
from callsheet.model.records import NodeRecord, Placement, Spec
from callsheet.model.requests import AskDrain
from callsheet_placer.desk import Desk
from callsheet_placer.draining import must_leave
from callsheet_placer.judging import judge
from callsheet_placer.ledger.hold import Hold
from callsheet_placer.trial import Trial


def drain_status(state: State[Desk], request: AskDrain) -> Answer[DrainStatus]:
    record = state.get(NodeRecord, request.node_id)
    if record is None:
        raise NotFound(f"there is no node {request.node_id!r}")
    holds = [hold for hold in state.view.ledger.on_node(record.key) if not hold.reserved]
    holds.sort(key=lambda hold: (hold.owner.band.rank, hold.owner.arrival, hold.booking.serial))
    with Trial(state, state.view.supply) as trial:
        if request.dry_run:
            trial.suppose(record.replace(cordoned=True, draining=True, forced=request.force))
            for bundle_id in dict.fromkeys(hold.owner.bundle_id for hold in holds):
                if spec := state.get(Spec, bundle_id):
                    trial.put(judge(trial, spec))
        items = [_item(trial, hold) for hold in holds]
    held = {(hold.owner.bundle_id, hold.booking.serial) for hold in holds}
    assigned = _assigned(state, record)
    items += [_released(state, each) for each in assigned if (each.bundle_id, each.booking.serial) not in held]
    return Answer(DrainStatus(node_id=record.key, draining=record.draining, items=tuple(items)))


def is_empty(state: State[Desk], record: NodeRecord) -> bool:
    return all(hold.reserved for hold in state.view.ledger.on_node(record.key)) and not _assigned(state, record)


def _assigned(state: State[Desk], record: NodeRecord) -> tuple[Assignment, ...]:
    """A job is assigned until its agent has reported its exit. A lost node's never will."""
    assignments = state.get(Assignments, record.key)
    return assignments.items if assignments and record.reachable else ()


def _released(state: State[Desk], assignment: Assignment) -> DrainItem:
    """It holds no room any more. One that never began has nothing to stop, and only its agent is yet to be told."""
    booking, placement = assignment.booking, state.get(Placement, assignment.bundle_id)
    item = DrainItem(bundle_id=assignment.bundle_id, booking=booking, step=DrainStep.STOPPING)
    if booking.from_ms <= state.now_ms:
        return item
    return item.replace(step=DrainStep.MOVING, to_node_id=_moves_to(placement, booking) if placement else None)


def _moves_to(placement: Placement, booking: Booking) -> str | None:
    successors = (each.node_id for each in placement.current if each.slot == booking.slot)
    return next((node_id for node_id in successors if node_id != booking.node_id), None)


def _item(trial: Trial, hold: Hold) -> DrainItem:
    booking, placement = hold.booking, trial.placement(hold.owner.bundle_id)
    assert placement is not None
    item = DrainItem(bundle_id=placement.key, booking=booking, step=DrainStep.MOVING)
    if node_id := _moves_to(placement, booking):
        return item.replace(to_node_id=node_id)
    if not must_leave(booking, trial.node(booking.node_id), trial.now_ms):
        return item.replace(step=DrainStep.WAITING)
    return item.replace(step=DrainStep.BLOCKED, reasons=placement.blocked) if placement.blocked else item
