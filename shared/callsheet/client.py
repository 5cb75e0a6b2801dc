"""The typed async client. It speaks NATS only."""

import asyncio
import contextlib
import uuid
from collections.abc import AsyncIterator, Callable, Collection, Iterable, Iterator, Sequence
from typing import Self

from callsheet.bus.interface import Bus, NoAnswer
from callsheet.clock import Clock
from callsheet.errors import InvalidInput, NotFound, Unreachable
from callsheet.model import requests
from callsheet.model.agent import ReadLog
from callsheet.model.booking import Booking
from callsheet.model.bundle import Bundle
from callsheet.model.events import Event, EventType, ObjectKind
from callsheet.model.launch import ProductTemplate
from callsheet.model.pool import Pool
from callsheet.model.problems import InvalidDocuments
from callsheet.model.requests import Accepted, Submission
from callsheet.model.rules import bundle_problems
from callsheet.model.status import (
    Applied,
    BundleDetail,
    BundleStatus,
    Explanation,
    NodeStatus,
    Outcome,
    Phase,
    PoolStatus,
    Result,
    Verdict,
)
from callsheet.settings import Settings, load_settings
from callsheet.telemetry.tracing import Tracing
from callsheet.wire import routes
from callsheet.wire.codec import encode
from callsheet.wire.routes import Q, R, Route

Applicable = Bundle | Pool | ProductTemplate

_BATCH = 250
_MAX_REQUEST_BYTES = 480 * 1024
_POLL_MS = 500
_VERDICTS = (EventType.BUNDLE_BOOKED, EventType.BUNDLE_PENDING, EventType.BUNDLE_REJECTED, EventType.BUNDLE_MISSED)
_ABOUT_BUNDLES = [each for each in EventType if each.about is ObjectKind.BUNDLE]


class Client:
    """Use as `async with await Client.connect() as client`. Every method is safe to repeat."""

    def __init__(self, bus: Bus, settings: Settings, tracing: Tracing | None = None) -> None:
        self._bus = bus
        self._timeout_ms = settings.request_timeout_ms
        self._tracing = tracing or Tracing()
        self._clock = Clock()

    @classmethod
    async def connect(cls, settings: Settings | None = None) -> Self:
        from callsheet.bus.nats_bus import NatsBus

        settings = settings or load_settings()
        tracing = Tracing.from_environment("callsheet-client")
        return cls(await NatsBus.connect(settings, "client"), settings, tracing)

    async def close(self) -> None:
        await self._bus.close()
        self._tracing.shutdown()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()
