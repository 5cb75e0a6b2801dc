"""What only a real service's page shows. test_compose.py has a real Prometheus scrape them all."""

import asyncio

import httpx2

from callsheet import EventType, Service, Subscription
from callsheet.cli.local.servers import LOOPBACK, free_port
from callsheet.kit.process import run_service
from tests.support.builders import a_bundle, a_node, read
from tests.support.hosted import services_running
from tests.support.metrics import figures
from tests.support.site import until


async def test_a_subscriber_that_is_stuck_shows_its_lag(settings):
    stop, unstuck = asyncio.Event(), asyncio.Event()
    stuck = Service("stuck.one", Subscription([EventType.BUNDLE_BOOKED], lambda _: unstuck.wait()))
    address, ready = f"{LOOPBACK}:{free_port()}", []
    own = settings.model_copy(update={"health_address": address})
    async with services_running(settings, nodes=[a_node()]) as client, httpx2.AsyncClient(trust_env=False) as http:

        async def shows(name, holds):
            found = figures((await http.get(f"http://{address}/metrics")).text)
            return name in found and holds(found[name]) and found

        service = asyncio.create_task(run_service(stuck, own, stop, lambda: ready.append(True)))
        await until(lambda: ready)
        for name in "abc":
            await client.apply(read(a_bundle(name)).bundles)
        found = await until(lambda: shows("consumer_lag_messages", lambda lag: lag >= 3))
        assert found["service_ready"] == found["server_reachable nats"] == found["server_reachable redis"] == 1
        unstuck.set()
        await until(lambda: shows("consumer_lag_messages", lambda lag: lag == 0))
        stop.set()
        await service
