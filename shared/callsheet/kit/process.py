"""Runs a service as its own process, on the real NATS and Redis."""

import asyncio
import contextlib
import gc
import socket
import uuid
from collections.abc import Callable

from callsheet.bus.nats_bus import NatsBus
from callsheet.kit import health
from callsheet.kit.runtime import Runtime
from callsheet.kit.service import Service
from callsheet.settings import Settings
from callsheet.store.redis_store import RedisStore
from callsheet.telemetry.tracing import Tracing


async def run_service(service: Service, settings: Settings, stop: asyncio.Event, on_ready: Callable[[], None]) -> None:
    """Until `stop`. Raises `Unreachable` if a server is not there at the start; later outages are waited out."""
    # A batch makes many short-lived objects, and a mirror holds many that the collector need not walk so often.
    gc.set_threshold(50_000, 20, 100)
    started = asyncio.Event()

    def obstacles() -> list[str]:
        if stop.is_set() or not started.is_set():
            return ["stopping" if stop.is_set() else "starting"]
        servers = {"NATS": bus.connected_since_ms() is not None, "Redis": runtime.store_is_reachable}
        return [f"{name} cannot be reached" for name, reachable in servers.items() if not reachable]

    def announce() -> None:
        started.set()
        on_ready()

    async with contextlib.AsyncExitStack() as cleanup:
        if settings.health_address:
            await cleanup.enter_async_context(health.serving(settings.health_address, health.probes(obstacles)))
        tracing = Tracing.from_environment(service.name)
        cleanup.callback(tracing.shutdown)
        store = await RedisStore.connect(settings)
        cleanup.push_async_callback(store.close)
        bus = await NatsBus.connect(settings, service.name)
        cleanup.push_async_callback(bus.close)
        runtime = Runtime(service, f"{socket.gethostname()}-{uuid.uuid4().hex[:8]}", store, bus, settings, tracing)
        stopping = asyncio.create_task(stop.wait())
        stopping.add_done_callback(lambda _: runtime.stop())
        cleanup.callback(stopping.cancel)
        await runtime.run(announce)
