"""Agents on a virtual clock."""

import asyncio
import functools
from collections.abc import Callable, Coroutine
from dataclasses import dataclass
from typing import Any

from callsheet.bus.memory_bus import MemoryBus, MemoryNetwork
from callsheet.clock import run_until, run_virtually
from callsheet.kit.agent_program import VirtualFleet
from callsheet.model.node import Node
from callsheet.settings import Settings
from callsheet.telemetry.tracing import Tracing
from callsheet_agent import AGENT
from tests.support.agent_plane import ControlPlane, a_node

T0 = 1_800_000_000_000


def virtually(test: Callable[..., Coroutine[Any, Any, None]]) -> Callable[..., None]:
    @functools.wraps(test)
    def run(**arguments: Any) -> None:
        run_virtually(test(**arguments), T0)

    return run


@dataclass
class Stage:
    plane: ControlPlane
    fleet: VirtualFleet
    bus: MemoryBus
    running: asyncio.Task[None]


async def a_fleet(*nodes: Node, tracing: Tracing | None = None, **plane_options: Any) -> Stage:
    network = MemoryNetwork()
    plane = await ControlPlane(network.connect(), **plane_options).start()
    bus = network.connect()
    fleet = AGENT.virtual_fleet(bus, Settings(), tracing or Tracing(), "agent-a")
    running = asyncio.create_task(fleet.run())
    await fleet.add(nodes or [a_node()])
    await run_until(T0)
    return Stage(plane, fleet, bus, running)
