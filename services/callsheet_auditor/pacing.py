"""Keeps a round out of the way of the fleet's real work."""

import asyncio

from callsheet.client import Client
from callsheet.clock import Clock

_REST_PER_READ = 3
_BURST_EVENTS = 50
_BURST_MS = 1000


class Pacer:
    """Rests three times as long as each page took, and waits out bursts, for `patience_ms` in all."""

    def __init__(self, client: Client, clock: Clock, patience_ms: int) -> None:
        self._client = client
        self._clock = clock
        self._patience_ms = patience_ms
        self._resumed_ms = clock.monotonic_ms()

    async def rest(self) -> None:
        took_ms = min(self._clock.monotonic_ms() - self._resumed_ms, _BURST_MS)
        await asyncio.sleep(_REST_PER_READ * took_ms / 1000)
        while self._patience_ms >= _BURST_MS and await self._in_a_burst():
            self._patience_ms -= _BURST_MS
            await asyncio.sleep(_BURST_MS / 1000)
        self._resumed_ms = self._clock.monotonic_ms()

    async def _in_a_burst(self) -> bool:
        asked_ms = self._clock.now_ms()
        latest = await self._client.events(limit=_BURST_EVENTS)
        return len(latest) == _BURST_EVENTS and asked_ms - latest[0].at_ms < _BURST_MS
