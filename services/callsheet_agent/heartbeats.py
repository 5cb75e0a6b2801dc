"""Heartbeats for any number of nodes, spread evenly over the interval."""

import asyncio

from callsheet.bus.interface import Bus
from callsheet.clock import Clock
from callsheet.model.agent import Heartbeat
from callsheet.wire import routes
from callsheet_agent.link import Link

_MAX_GROUPS = 50


class Heartbeats:
    def __init__(self, clock: Clock, agent_id: str) -> None:
        self._clock = clock
        self._agent_id = agent_id
        self._groups: list[list[Link]] = []
        self._count = 0

    def add(self, link: Link) -> None:
        if self._count < _MAX_GROUPS:
            self._groups.append([])
        self._groups[self._count % _MAX_GROUPS].append(link)
        self._count += 1

    async def send_round(self, bus: Bus, interval_ms: int) -> None:
        """Takes one interval."""
        began_ms, groups = self._clock.monotonic_ms(), self._groups[:]
        for number, group in enumerate(groups, 1):
            for link in group:
                if link.accepted and not link.off:
                    bus.send(routes.HEARTBEAT, self._next_heartbeat(link))
            next_ms = began_ms + interval_ms * number // len(groups)
            await asyncio.sleep(max(0, next_ms - self._clock.monotonic_ms()) / 1000)

    def send_last(self, bus: Bus | None, link: Link) -> None:
        if bus:
            bus.send(routes.HEARTBEAT, self._next_heartbeat(link).replace(last=True))

    def _next_heartbeat(self, link: Link) -> Heartbeat:
        link.heartbeat_sent_ms = max(link.heartbeat_sent_ms + 1, self._clock.now_ms())
        return Heartbeat(
            node_id=link.agent.node.node_id,
            agent_id=self._agent_id,
            sent_ms=link.heartbeat_sent_ms,
            revision=link.agent.revision,
            digest=link.digest,
            epoch=link.epoch,
            wall_ms=self._clock.wall_ms(),
        )
