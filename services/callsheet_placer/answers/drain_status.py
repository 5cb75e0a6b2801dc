"""How far a drain has come, or what one would do."""

from callsheet.errors import NotFound
from callsheet.kit.service import Answer
from callsheet.kit.state import State
from callsheet.model.agent import Assignments
from callsheet.model.drain import DrainItem, DrainStatus, DrainStep
from callsheet.model.records import NodeRecord, Spec
from callsheet.model.requests import AskDrain
from callsheet_placer.desk import Desk
from callsheet_placer.draining import must_leave
from callsheet_placer.judging import judge
from callsheet_placer.ledger.hold import Hold
from callsheet_placer.trial import Trial


def drain_status(state: State[Desk], request: AskDrain) -> Answer[DrainStatus]:
    record, assignments = state.get(NodeRecord, request.node_id), state.get(Assignments, request.node_id)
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
    # A job is assigned until its agent has reported its exit. A lost node's never will.
    held = {(hold.owner.bundle_id, hold.booking.serial) for hold in holds}
    items += [
        DrainItem(bundle_id=each.bundle_id, booking=each.booking, step=DrainStep.STOPPING)
        for each in (assignments.items if assignments and record.reachable else ())
        if (each.bundle_id, each.booking.serial) not in held
    ]
    return Answer(DrainStatus(node_id=record.key, draining=record.draining, items=tuple(items)))


def _item(trial: Trial, hold: Hold) -> DrainItem:
    booking, placement = hold.booking, trial.placement(hold.owner.bundle_id)
    assert placement is not None
    item = DrainItem(bundle_id=placement.key, booking=booking, step=DrainStep.MOVING)
    successor = next((each for each in placement.current if each.slot == booking.slot), None)
    if successor and successor.node_id != booking.node_id:
        return item.replace(to_node_id=successor.node_id)
    if not must_leave(booking, trial.node(booking.node_id), trial.now_ms):
        return item.replace(step=DrainStep.WAITING)
    return item.replace(step=DrainStep.BLOCKED, reasons=placement.blocked) if placement.blocked else item
