"""What is still on a node that is being drained."""

from callsheet.cli.text import Tinted
from callsheet.cli.views.times import local
from callsheet.model.drain import DrainItem, DrainStep

HEADERS = ("BUNDLE", "JOB", "STEP", "DETAIL")


def item_row(item: DrainItem) -> list[str]:
    step = Tinted(item.step.value, "red" if item.step is DrainStep.BLOCKED else None)
    return [item.bundle_id, item.booking.label, step, _detail(item)]


def _detail(item: DrainItem) -> str:
    if item.reasons:
        return "; ".join(f"{reason.code.value}: {reason.message}" for reason in item.reasons)
    if item.step is DrainStep.WAITING:
        return f"runs until {local(item.booking.to_ms, 'it exits')}"
    return f"to {item.to_node_id}" if item.to_node_id else ""
