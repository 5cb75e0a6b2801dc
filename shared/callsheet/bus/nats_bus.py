"""The bus on NATS: requests and notices on core NATS, events on JetStream."""

import asyncio
import contextlib
import itertools
import logging
import uuid
from collections.abc import Awaitable, Callable, Collection, Sequence
from typing import Self
from urllib.parse import urlsplit

import nats.errors
from nats.aio.client import Client
from nats.aio.msg import Msg

from callsheet import errors
from callsheet.bus.event_stream import EventStream
from callsheet.bus.interface import NoAnswer, Respond, Unsubscribe
from callsheet.bus.parts import Joiner, split
from callsheet.clock import Clock
from callsheet.errors import CallsheetError, InvalidInput, Unreachable
from callsheet.model.base import Model
from callsheet.model.events import Event, EventType
from callsheet.model.requests import Failure
from callsheet.settings import Settings
from callsheet.wire.codec import decode, encode
from callsheet.wire.events import decode_events, decode_names
from callsheet.wire.routes import Q, R, Route, event_subject, inbox_prefix, parse_event_subject

log = logging.getLogger(__name__)

_FAILURE_HEADER = "Callsheet-Failure"
_NO_RESPONDERS = "503"
_MAX_QUEUED = 65_536

_Outgoing = tuple[str, bytes, str, dict[str, str]]
"""Subject, body, reply subject and headers."""


class NatsBus:
    def __init__(self, settings: Settings, node_id: str | None) -> None:
        self._urls = [url.strip() for url in settings.nats_url.split(",")]
        self._connection = Client()
        self._stream = EventStream(self._connection)
        self._clock = Clock()
        self._since_ms: int | None = None
        self._last_error: Exception | None = None
        self._node_id = node_id
        self._inbox = f"{inbox_prefix(node_id)}.{uuid.uuid4().hex}"
        self._tickets = map(str, itertools.count())
        self._asked: dict[str, asyncio.Future[tuple[bytes, dict[str, str]]]] = {}
        self._joiner = Joiner()
        self._outgoing: asyncio.Queue[_Outgoing] = asyncio.Queue(_MAX_QUEUED)
        self._writer: asyncio.Task[None] | None = None

    @classmethod
    async def connect(cls, settings: Settings, name: str, *, node_id: str | None = None) -> Self:
        """Raises `Unreachable` at once if NATS is not there. Afterwards it reconnects for ever."""
        bus = cls(settings, node_id)
        await bus._open(name)
        return bus

    async def _open(self, name: str) -> None:
        try:
            await self._connection.connect(
                self._urls,
                name=name,
                inbox_prefix=inbox_prefix(self._node_id),
                error_cb=self._on_error,
                disconnected_cb=self._on_disconnected,
                reconnected_cb=self._on_connected,
                closed_cb=self._on_disconnected,
                connect_timeout=2,
                reconnect_time_wait=0.2,  # type: ignore[arg-type]
                max_reconnect_attempts=1,
                ping_interval=2,
                max_outstanding_pings=3,
            )
        except (nats.errors.Error, OSError) as error:
            raise self._unreachable(self._last_error or error) from None
        # Set only now: with no limit, the first connect would hang for ever too.
        self._connection.options["max_reconnect_attempts"] = -1
        await self._connection.subscribe(f"{self._inbox}.*", cb=self._on_reply)
        await self._on_connected()
        self._writer = asyncio.create_task(self._write_forever())

    def connected_since_ms(self) -> int | None:
        return self._since_ms

    def send(self, route: Route[Q, R], message: Q) -> None:
        self._enqueue(route.subject(message), encode(message))

    async def request(self, route: Route[Q, R], message: Q, timeout_ms: int) -> R:
        if self._since_ms is None:
            raise self._unreachable(self._last_error)
        body, ticket = encode(message), next(self._tickets)
        self._asked[ticket] = answer = asyncio.get_running_loop().create_future()
        self._enqueue(route.subject(message), body, reply=f"{self._inbox}.{ticket}")
        try:
            async with asyncio.timeout(timeout_ms / 1000):
                body, headers = await answer
        except TimeoutError:
            raise NoAnswer(f"the {route.answered_by} did not answer in time; check that it runs") from None
        finally:
            del self._asked[ticket]
        if headers.get("Status") == _NO_RESPONDERS:
            raise NoAnswer(f"no {route.answered_by} is listening; check that it runs")
        if _FAILURE_HEADER in headers:
            failure = decode(Failure, body)
            raise getattr(errors, failure.error, CallsheetError)(failure.message)
        return decode(route.reply, body)

    async def listen(
        self,
        route: Route[Q, R],
        handler: Callable[[Q, Respond[R]], None],
        *,
        name: str | None = None,
        shard: str | None = None,
        group: str | None = None,
    ) -> Unsubscribe:
        def receive(subject: str, body: bytes, reply: str) -> None:
            try:
                message = decode(route.message, body)
                # NATS permissions guard subjects, so a body may not speak for another node.
                if route.subject(message) != subject:
                    raise InvalidInput(f"this {route.message.__name__} does not belong on {subject}")
            except InvalidInput as error:
                self._respond(reply, error)
                raise
            handler(message, lambda answer: self._respond(reply, answer))

        return await self._subscribe([route.filter(name, shard)], receive, group or "")

    async def publish(self, batch_id: str, events: Sequence[Event]) -> None:
        if self._since_ms is None:
            raise self._unreachable(self._last_error)
        await self._stream.publish(batch_id, events)

    async def follow(self, types: Collection[EventType], handler: Callable[[Sequence[Event]], None]) -> Unsubscribe:
        return await self._subscribe(list(map(event_subject, types)), lambda _, body, __: handler(decode_events(body)))

    async def follow_names(
        self, types: Collection[EventType], handler: Callable[[EventType, str, Sequence[str]], None]
    ) -> Unsubscribe:
        def receive(subject: str, body: bytes, _: str) -> None:
            event_type, pool = parse_event_subject(subject)
            handler(EventType(event_type), pool, decode_names(body))

        return await self._subscribe(list(map(event_subject, types)), receive)

    async def consume(
        self, durable: str, types: Collection[EventType], handler: Callable[[Sequence[Event]], Awaitable[None]]
    ) -> None:
        await self._stream.consume(durable, types, handler)

    async def close(self) -> None:
        with contextlib.suppress(nats.errors.Error, OSError):
            if self._since_ms is not None:
                async with asyncio.timeout(1):
                    await self._outgoing.join()
        if self._writer:
            self._writer.cancel()
        self._since_ms = None
        with contextlib.suppress(nats.errors.Error, OSError, RuntimeError):
            await self._connection.close()

    async def _subscribe(
        self, subjects: Sequence[str], receive: Callable[[str, bytes, str], None], group: str = ""
    ) -> Unsubscribe:
        async def on_message(message: Msg) -> None:
            if (body := self._joiner.add(message.data, message.headers)) is not None:
                try:
                    receive(message.subject, body, message.reply)
                except InvalidInput as error:
                    log.warning("dropped a message on %s: %s", message.subject, error)

        try:
            subscriptions = [await self._connection.subscribe(each, group, on_message) for each in subjects]
        except nats.errors.Error as error:
            raise self._unreachable(error) from None

        async def unsubscribe() -> None:
            await asyncio.gather(*(each.unsubscribe() for each in subscriptions), return_exceptions=True)

        return unsubscribe

    def _respond(self, reply: str, answer: Model | CallsheetError) -> None:
        if not reply:
            return
        if isinstance(answer, CallsheetError):
            public = next(each for each in type(answer).__mro__ if each.__module__ == errors.__name__)
            body = encode(Failure(error=public.__name__, message=str(answer)))
            self._enqueue(reply, body, headers={_FAILURE_HEADER: public.__name__})
        else:
            self._enqueue(reply, encode(answer))

    def _enqueue(self, subject: str, body: bytes, reply: str = "", headers: dict[str, str] | None = None) -> None:
        if self._since_ms is not None:
            with contextlib.suppress(asyncio.QueueFull):
                for data, part_headers in split(body):
                    self._outgoing.put_nowait((subject, data, reply, part_headers | (headers or {})))

    async def _write_forever(self) -> None:
        while True:
            subject, body, reply, headers = await self._outgoing.get()
            try:
                await self._connection.publish(subject, body, reply, headers or None)
            except (nats.errors.Error, OSError) as error:
                log.warning("dropped a message to %s: %r", subject, error)
            self._outgoing.task_done()

    async def _on_reply(self, message: Msg) -> None:
        answer = self._asked.get(message.subject.rpartition(".")[2])
        if answer and not answer.done() and (body := self._joiner.add(message.data, message.headers)) is not None:
            answer.set_result((body, message.headers or {}))

    async def _on_connected(self) -> None:
        self._since_ms = self._clock.monotonic_ms()

    async def _on_disconnected(self) -> None:
        self._since_ms = None

    async def _on_error(self, error: Exception) -> None:
        if self._since_ms is not None:
            log.warning("NATS: %r", error)
        self._last_error = error

    def _unreachable(self, cause: Exception | None) -> Unreachable:
        hosts = ", ".join(urlsplit(url).netloc.rpartition("@")[2] for url in self._urls)
        return Unreachable(
            f"cannot reach NATS at {hosts} ({str(cause or '') or 'no answer'}). "
            "Start it with `callsheet up`, or set CALLSHEET_NATS_URL."
        )
