"""How the library reaches the agent: the object behind the entry point `agent`."""

import asyncio
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Protocol

from callsheet.bus.interface import Bus
from callsheet.model.node import Node
from callsheet.settings import Settings
from callsheet.telemetry.tracing import Tracing


class VirtualFleet(Protocol):
    """Agents that speak the real protocol and start no process."""

    async def add(self, nodes: Sequence[Node]) -> None:
        """Start these nodes, or change those that exist. Returns once all are registered."""

    def power_off(self, node_id: str) -> Node | None:
        """The node goes down with its jobs, and is lost at once. Returns it, for `add`; None if it is not running."""

    async def run(self) -> None:
        """Until cancelled. Raises `InvalidInput` if another agent holds one of the nodes."""


class AgentProgram(Protocol):
    def virtual_fleet(self, bus: Bus, settings: Settings, tracing: Tracing, agent_id: str) -> VirtualFleet:
        """Touches no file. `run` must be running for `add` to return."""

    async def run_fleet(
        self, nodes: Sequence[Node], settings: Settings, stop: asyncio.Event, on_ready: Callable[[], None]
    ) -> None:
        """Connect to NATS, and run a virtual fleet until `stop`."""

    async def run_machine(
        self,
        node_file: Path | None,
        settings: Settings,
        stop: asyncio.Event,
        on_ready: Callable[[], None],
        *,
        stop_jobs: bool,
    ) -> None:
        """Run this machine's agent until `stop`. Its jobs outlive it, for the next one to adopt, unless `stop_jobs`."""
