"""The JetStream stream that keeps events for subscribers. It is made again whenever it is found missing."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Collection, Sequence

import nats.errors
from nats.aio.client import Client
from nats.aio.msg import Msg
from nats.js import api
from nats.js import errors as js_errors

from callsheet.errors import InvalidInput, Unreachable
from callsheet.model.events import Event, EventType
from callsheet.wire.events import batches, decode_events
from callsheet.wire.routes import EVENTS_PREFIX, event_subject

log = logging.getLogger(__name__)

STREAM = "CALLSHEET_EVENTS"
_MAX_BYTES = 256 * 1024 * 1024
_MAX_AGE_S = 7 * 24 * 3600
_FETCH_MESSAGES = 64
_FETCH_WAIT_S = 5
_ACK_WAIT_S = 60


class EventStream:
    def __init__(self, connection: Client) -> None:
        self._js = connection.jetstream()
        self._exists = False

    async def publish(self, batch_id: str, events: Sequence[Event]) -> None:
        try:
            await self._ensure()
            await asyncio.gather(
                *(
                    self._js.publish(subject, body, headers={api.Header.MSG_ID.value: f"{batch_id}.{number}"})
                    for number, (subject, body) in enumerate(batches(events))
                )
            )
        except (nats.errors.Error, TimeoutError) as error:
            self._exists = False
            raise Unreachable(f"JetStream does not take events ({error!r}); is nats-server run with -js?") from None

    async def consume(
        self, durable: str, types: Collection[EventType], handler: Callable[[Sequence[Event]], Awaitable[None]]
    ) -> None:
        # NATS 2.9 gives a consumer one filter, and one consumer keeps the order. So other types are skipped here.
        prefixes = tuple(event_subject(each).removesuffix("*") for each in types)
        while True:
            try:
                await self._pull(durable, prefixes, handler)
            except (nats.errors.Error, TimeoutError) as error:
                log.warning("cannot read events: %r", error)
                self._exists = False
                await asyncio.sleep(1)

    async def _pull(
        self, durable: str, prefixes: tuple[str, ...], handler: Callable[[Sequence[Event]], Awaitable[None]]
    ) -> None:
        await self._ensure()
        config = api.ConsumerConfig(ack_wait=_ACK_WAIT_S, max_ack_pending=4 * _FETCH_MESSAGES)
        consumer = await self._js.pull_subscribe(f"{EVENTS_PREFIX}.>", durable, STREAM, config)
        try:
            while True:
                try:
                    messages = await consumer.fetch(_FETCH_MESSAGES, _FETCH_WAIT_S)
                except TimeoutError:
                    await consumer.consumer_info()  # Raises if NATS has lost its data.
                    continue
                for message in messages:
                    if message.subject.startswith(prefixes):
                        await handler(_readable_events(message))
                    await message.ack()
        finally:
            await asyncio.gather(consumer.unsubscribe(), return_exceptions=True)

    async def _ensure(self) -> None:
        if self._exists:
            return
        try:
            await self._js.stream_info(STREAM)
        except js_errors.NotFoundError:
            await self._js.add_stream(
                name=STREAM, subjects=[f"{EVENTS_PREFIX}.>"], max_bytes=_MAX_BYTES, max_age=_MAX_AGE_S
            )
        self._exists = True


def _readable_events(message: Msg) -> Sequence[Event]:
    try:
        return decode_events(message.data)
    except InvalidInput as error:
        log.error("dropped a message on %s: %s", message.subject, error)
        return ()
