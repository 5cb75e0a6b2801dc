"""Services within the test's own process, on real servers."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Sequence

from callsheet.bus.nats_bus import NatsBus
from callsheet.client import Client
from callsheet.kit.discovery import load_agent, load_service
from callsheet.kit.runtime import Runtime
from callsheet.kit.service import Service
from callsheet.settings import Settings
from callsheet.store.redis_store import RedisStore
from callsheet.telemetry.tracing import Tracing
from tests.support.builders import Doc, read
from tests.support.site import SERVICES, until


@contextlib.asynccontextmanager
async def services_running(settings: Settings, *extra: Service, nodes: Sequence[Doc] = ()) -> AsyncIterator[Client]:
    """The five services, the extra ones and virtual nodes. Whichever of them fails, fails the test."""
    async with contextlib.AsyncExitStack() as stack:

        async def connect() -> NatsBus:
            bus = await NatsBus.connect(settings, "test")
            stack.push_async_callback(bus.close)
            return bus

        services, ready = [*map(load_service, SERVICES), *extra], []
        stores = [await RedisStore.connect(settings) for _ in services]
        runtimes = []
        for number, (service, store) in enumerate(zip(services, stores, strict=True)):
            stack.push_async_callback(store.close)
            runtimes.append(Runtime(service, f"replica-{number}", store, await connect(), settings, Tracing()))
        fleet = load_agent().virtual_fleet(await connect(), settings, Tracing(), "fleet")
        client = Client(await connect(), settings)
        async with asyncio.TaskGroup() as group:
            for runtime in runtimes:
                group.create_task(runtime.run(lambda: ready.append(True)))
            await until(lambda: len(ready) == len(runtimes))
            agents = group.create_task(fleet.run())
            await fleet.add(read(*nodes).nodes if nodes else ())
            yield client
            agents.cancel()
            for runtime in runtimes:
                runtime.stop()
