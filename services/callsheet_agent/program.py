"""The object behind the entry point `agent`."""

import asyncio
import contextlib
import hashlib
from collections.abc import Callable, Sequence
from pathlib import Path

from callsheet.bus.interface import Bus
from callsheet.kit.agent_program import VirtualFleet
from callsheet.model.node import Node
from callsheet.settings import Settings
from callsheet.telemetry.tracing import Tracing
from callsheet_agent.fleet import Fleet
from callsheet_agent.state_folder import claim_folder
from callsheet_agent.tasks import forever, until_first_ends


class Agent:
    """NATS and the machine's libraries are imported late: a simulation needs neither."""

    def virtual_fleet(self, bus: Bus, settings: Settings, tracing: Tracing, agent_id: str) -> VirtualFleet:
        return Fleet(bus, settings, tracing, agent_id)

    async def run_fleet(
        self, nodes: Sequence[Node], settings: Settings, stop: asyncio.Event, on_ready: Callable[[], None]
    ) -> None:
        from callsheet.bus.nats_bus import NatsBus

        digest = hashlib.sha256(" ".join(sorted(node.node_id for node in nodes)).encode()).hexdigest()[:16]
        async with contextlib.AsyncExitStack() as stack:
            folder = stack.enter_context(claim_folder(settings, f"fleet-{digest}", "this fleet"))
            tracing = Tracing.from_environment("agent")
            stack.callback(tracing.shutdown)
            bus = await NatsBus.connect(settings, "virtual-fleet")
            stack.push_async_callback(bus.close)
            fleet = Fleet(bus, settings, tracing, folder.agent_id)

            async def announce() -> None:
                await fleet.add(nodes)
                on_ready()
                await forever()

            await until_first_ends(fleet.run(), announce(), stop.wait())

    async def run_machine(
        self,
        node_file: Path | None,
        settings: Settings,
        stop: asyncio.Event,
        on_ready: Callable[[], None],
        *,
        stop_jobs: bool,
    ) -> None:
        from callsheet_agent.machine.main import run_machine

        await run_machine(node_file, settings, stop, on_ready, stop_jobs=stop_jobs)
