"""What is still on a node that is being drained."""

from callsheet.cli.output import Json
from callsheet.cli.text import Tinted
from callsheet.cli.views.bundles import booking_json, reasons_json
from callsheet.cli.views.times import local
from callsheet.model.drain import DrainItem, DrainStatus, DrainStep

HEADERS = ("BUNDLE", "JOB", "STEP", "DETAIL")


def drain_json(status: DrainStatus, result: str) -> Json:
    return {"nodeId": status.node_id, "result": result, "bookings": [_item_json(item) for item in status.items]}


def _item_json(item: DrainItem) -> Json:
    progress = {"step": item.step.value, "toNodeId": item.to_node_id, "reasons": reasons_json(item.reasons)}
    return {"bundleId": item.bundle_id} | booking_json(item.booking) | progress


def item_row(item: DrainItem) -> list[str]:
    step = Tinted(item.step.value, "red" if item.step is DrainStep.BLOCKED else None)
    return [item.bundle_id, item.booking.label, step, _detail(item)]


def _detail(item: DrainItem) -> str:
    if item.reasons:
        return "; ".join(f"{reason.code.value}: {reason.message}" for reason in item.reasons)
    if item.step is DrainStep.WAITING:
        return f"runs until {local(item.booking.to_ms, 'it exits')}"
    return f"to {item.to_node_id}" if item.to_node_id else ""
