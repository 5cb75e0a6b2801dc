"""What one node still owes the control plane."""

import asyncio
from dataclasses import dataclass, field

from callsheet.model.node import Node
from callsheet_agent.node_agent import NodeAgent


@dataclass(slots=True, eq=False)
class Link:
    agent: NodeAgent
    accepted: Node | None = None
    """The inventory as last registered. None while the node id may be another agent's."""
    digest: int = 0
    """Of `accepted`."""
    epoch: str = ""
    owes_registration: bool = True
    owes_report: bool = False
    owes_everything: bool = False
    """The next report holds every job, acknowledged or not."""
    busy: bool = False
    """Queued, in flight or backing off. So a node has one request at a time."""
    off: bool = False
    failures: int = 0
    sign_of_life: asyncio.Event = field(default_factory=asyncio.Event)
    """Ends a back-off: whoever sends assignments takes reports too."""
    refused_since_ms: int | None = None
    heartbeat_sent_ms: int = 0
