"""What is still on a node that is being drained."""

from callsheet.json_views.bundles import booking_json, reasons_json
from callsheet.json_views.values import Json
from callsheet.model.drain import DrainItem, DrainStatus, DrainStep


def drain_json(status: DrainStatus, result: str) -> Json:
    return {"nodeId": status.node_id, "result": result, "bookings": [_item_json(item) for item in status.items]}


def drain_result(status: DrainStatus, *, dry_run: bool = False) -> str:
    blocked = any(item.step is DrainStep.BLOCKED for item in status.items)
    if dry_run:
        return "blocked" if blocked else "drainable"
    if not status.items:
        return "drained"
    if not status.draining:
        return "cancelled"
    return "blocked" if blocked else "draining"


def _item_json(item: DrainItem) -> Json:
    progress = {"step": item.step.value, "toNodeId": item.to_node_id, "reasons": reasons_json(item.reasons)}
    return {"bundleId": item.bundle_id} | booking_json(item.booking) | progress
