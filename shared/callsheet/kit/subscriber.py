"""Feeds a subscription from the event stream. An event that keeps failing becomes a dead letter."""

import asyncio
import logging
from collections.abc import Sequence

from callsheet.bus.interface import Bus
from callsheet.errors import Unreachable
from callsheet.kit.service import Subscription
from callsheet.model.events import Event
from callsheet.model.failures import DeadLetter
from callsheet.store.interface import Store, Unit
from callsheet.telemetry.logs import fields
from callsheet.telemetry.tracing import Tracing
from callsheet.wire.routes import token

log = logging.getLogger(__name__)

_PAUSES_S = (0, 1, 4)


class Subscriber:
    def __init__(self, name: str, subscription: Subscription, store: Store, bus: Bus, tracing: Tracing) -> None:
        self._name = name
        self._subscription = subscription
        self._store = store
        self._bus = bus
        self._tracing = tracing

    async def run(self) -> None:
        await self._bus.consume(token(self._name), self._subscription.types, self._handle_all)

    async def _handle_all(self, events: Sequence[Event]) -> None:
        for event in events:
            for pause_s in _PAUSES_S:
                await asyncio.sleep(pause_s)
                if (error := await self.attempt(event)) is None:
                    break
            else:
                await self._give_up(event, error)

    async def attempt(self, event: Event) -> str | None:
        """The error, if there was one."""
        span = self._tracing.follow(f"handle {event.type}", event.trace, {f"callsheet.{event.type.about}": event.name})
        try:
            await self._subscription.handle(event)
        except Exception as error:
            log.exception("failed on %s of %s", event.type, event.name, extra=fields(event.trace))
            span.end(repr(error))
            return repr(error)[:1000]
        span.end()
        return None

    async def _give_up(self, event: Event, error: str | None) -> None:
        while True:
            try:
                stamp = (await self._store.read()).stamp
                letter = DeadLetter(
                    service=self._name,
                    shard=event.pool,
                    kind=event.type.about,
                    name=event.name,
                    error=error or "",
                    at_ms=stamp.now_ms,
                    event=event,
                )
                await self._store.commit(self._name, stamp, [Unit(writes={(DeadLetter, letter.key): letter})])
            except Unreachable:
                await asyncio.sleep(1)
            else:
                return
