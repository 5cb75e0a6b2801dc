"""How far the emptying of a node has come."""

from enum import StrEnum

from callsheet.model.base import Model
from callsheet.model.booking import Booking
from callsheet.model.reasons import Reason


class DrainStep(StrEnum):
    MOVING = "moving"
    """It is being booked elsewhere, or its replacement is not ready yet."""
    WAITING = "waiting"
    """It runs until its stop time."""
    BLOCKED = "blocked"
    STOPPING = "stopping"


class DrainItem(Model):
    bundle_id: str
    booking: Booking
    step: DrainStep
    to_node_id: str | None = None
    reasons: tuple[Reason, ...] = ()


class DrainStatus(Model):
    node_id: str
    draining: bool
    items: tuple[DrainItem, ...] = ()
    """What is still on the node. With none, the drain is done."""
