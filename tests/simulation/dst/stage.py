"""The simulation's cluster in calm weather, for a test that causes one failure itself."""

import asyncio
import functools
from collections.abc import Awaitable, Callable
from random import Random
from typing import Any

from callsheet.clock import run_virtually
from callsheet.model.events import EventType
from callsheet.model.status import Verdict
from callsheet.settings import Settings
from callsheet.simulation.world import CORE_SERVICES
from tests.simulation.dst.cluster import Cluster, Replica
from tests.simulation.dst.machines import Process
from tests.support.builders import START_MS, Doc, a_command, read

LAUNCH = a_command("run", stopGrace="2s")
READY_S = 3
"""Time enough for a simulated process to start, or to stop."""


class Stage:
    def __init__(self, cluster: Cluster) -> None:
        self.cluster, self.client, self.machines = cluster, cluster.client, cluster.machines

    async def apply(self, *documents: Doc) -> dict[str, Verdict]:
        """Nodes join first. Returns once the jobs that are due are ready."""
        manifests = read(*documents)
        for node in manifests.nodes:
            self.cluster.add_machine(node)
        await asyncio.sleep(0.5)
        outcome = await self.client.apply(manifests.applicable)
        await asyncio.sleep(READY_S)
        return {verdict.status.bundle_id: verdict for verdict in outcome.bundles}

    def processes(self, bundle_id: str = "show") -> list[Process]:
        everywhere = (each for machine in self.machines.values() for each in machine.processes)
        return [each for each in everywhere if each.assignment.bundle_id == bundle_id]

    def runs_on(self, bundle_id: str = "show") -> list[str]:
        return sorted(each.assignment.booking.node_id for each in self.processes(bundle_id))

    async def phase(self, bundle_id: str = "show") -> str:
        return (await self.client.bundle(bundle_id)).phase.value

    def count(self, event_type: EventType) -> int:
        return sum(event.type is event_type for batch in self.cluster.store.events.values() for event in batch)

    def replica(self, service: str) -> Replica:
        return next(each for each in self.cluster.replicas if each.service == service)

    def lose(self, lost: Callable[[object], bool]) -> None:
        """From now on, each message for which this is true."""
        loop = asyncio.get_running_loop()
        self.cluster.weather.network.carrier = lambda message, deliver: lost(message) or loop.call_soon(deliver)


def staged(test: Callable[[Stage], Awaitable[None]] | None = None, /, **settings: Any) -> Any:
    """`@staged` or `@staged(fence_lease_ms=9000)`. The simulation's checks of safety hold throughout."""
    if test is None:
        return functools.partial(staged, **settings)

    async def main() -> None:
        async with Cluster.running(Settings(**settings), Random(0), CORE_SERVICES) as cluster:
            await test(Stage(cluster))
            assert cluster.faults == []

    @functools.wraps(test)
    def run() -> None:
        run_virtually(main(), START_MS)

    del run.__wrapped__
    return run
