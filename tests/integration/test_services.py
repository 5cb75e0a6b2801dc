"""The services on real servers, two replicas of each, against the same services in memory."""

import asyncio
import contextlib
import time
from collections import Counter

import pytest

from callsheet.bus.nats_bus import NatsBus
from callsheet.client import Client
from callsheet.json_views.bundles import bundles_json
from callsheet.kit.discovery import load_agent, load_service
from callsheet.kit.process import run_service
from callsheet.model.capabilities import DECKLINK
from callsheet.model.events import EventType
from callsheet.model.requests import Submission, Submit
from callsheet.model.status import Phase, Result
from callsheet.simulation import simulate
from callsheet.simulation.world import CORE_SERVICES
from callsheet.wire import routes
from tests.support.builders import a_bundle, a_job, a_node, a_pool, read
from tests.support.random_fleets import Dice
from tests.support.rehearsal import broken_rules

DECADES = 50 * 365 * 24 * 60
"""In minutes. Bookings that far ahead do not depend on when the test runs."""


class Replicas:
    def __init__(self, settings):
        self.settings = settings.model_copy(update={"lease_ms": 1500})
        self.running = []

    async def start(self, program):
        stop, ready = asyncio.Event(), asyncio.Event()
        self.running.append((stop, asyncio.create_task(program(self.settings, stop, ready.set))))
        await ready.wait()

    async def start_services(self):
        for name in CORE_SERVICES:
            await self.start(lambda *rest, name=name: run_service(load_service(name), *rest))


@contextlib.asynccontextmanager
async def doubled(settings, nodes):
    """Yields a client once the placers know the nodes, and the first replica of each service."""
    replicas = Replicas(settings)
    try:
        await replicas.start_services()
        await replicas.start_services()
        await replicas.start(lambda *rest: load_agent().run_fleet(nodes, *rest))
        async with await Client.connect(settings) as client:
            yield client, [task for _, task in replicas.running[: len(CORE_SERVICES)]]
    finally:
        for stop, task in reversed(replicas.running):
            stop.set()
            with contextlib.suppress(asyncio.CancelledError):
                await task


def later(bundle_id, *jobs, start=0, stop=60, **fields):
    return a_bundle(bundle_id, *jobs, start=DECADES + start, stop=DECADES + stop, **fields)


def random_scenario(seed):
    """In one pool: between pools there is no order."""
    dice = Dice(seed)
    documents = dice.fleet()
    while len(documents) < 25:
        bundle = dice.bundle(f"bundle-{len(documents)}", DECADES)
        documents += [bundle | {"pool": "default"}] if "startDateTime" in bundle else []
    return documents


SCENARIOS = {
    "shares and whole cards": [
        *(a_node(f"gpu-{number}", cards=2) for number in range(3)),
        *(later(f"share-{n}", share=(0.25, 0.5, 0.7)[n % 3]) for n in range(12)),
        *(later(f"whole-{n}", cards=1, start=30 * n, stop=30 * n + 30) for n in range(5)),
    ],
    "backups across zones": [
        a_pool(strategy="spread"),
        *(
            a_node(f"{az}.{n}", az=az, totalCores=4, capabilities=[{"name": DECKLINK, "ids": ["sdi"]}])
            for az in "ab"
            for n in "12"
        ),
        *(
            later(
                f"match.{number}",
                a_job("ingest", capabilities=[{"name": DECKLINK}], coLocateWith=["encode"]),
                a_job("encode", cores=2, ports=[9000]),
                resiliencePolicy={"sameAz": "forbid"},
            )
            for number in range(3)
        ),
    ],
    **{f"random {seed}": random_scenario(seed) for seed in range(3)},
}


@pytest.mark.parametrize("name", SCENARIOS)
async def test_live_and_simulated_bookings_are_the_same(settings, name):
    manifests = read(*SCENARIOS[name])
    async with doubled(settings, manifests.nodes) as (client, _):
        await client.apply(manifests.applicable)
        live = await client.bundles()
    now_ms = time.time_ns() // 1_000_000
    simulated = await asyncio.to_thread(simulate, manifests, start_ms=now_ms, until_ms=now_ms)
    # Reasons are as of a bundle's latest judgement, and a live placer may judge it once more.
    live_json, simulated_json = (
        bundles_json(status.replace(reasons=()) for status in statuses) for statuses in (live, simulated.bundles)
    )
    assert live_json == simulated_json
    assert {Phase.BOOKED, Phase.PENDING} <= {status.phase for status in live}
    assert broken_rules(live, [*manifests.nodes, *manifests.bundles]) == []


async def test_a_repeated_request_gets_the_first_reply_from_either_replica(settings):
    manifests = read(a_node(), a_bundle())
    request = Submit(request_id="once", bundles=(Submission(bundle=manifests.bundles[0]),))
    async with doubled(settings, manifests.nodes) as (client, _):
        bus = await NatsBus.connect(settings, "test")
        replies = await asyncio.gather(*(bus.request(routes.SUBMIT, request, 20_000) for _ in range(20)))
        await bus.close()
        events = Counter(event.type for event in await client.events("show"))
    assert all(reply == replies[0] for reply in replies)
    assert (replies[0].accepted[0].result, events[EventType.BUNDLE_SUBMITTED]) == (Result.CREATED, 1)


async def test_the_second_replicas_carry_on_when_the_first_crash(settings):
    pools = ["a", "b", "c"]
    nodes = read(*(a_node(pool, pool=pool, cards=1) for pool in pools)).nodes
    shows = read(*(a_bundle(f"{pool}{n}", pool=pool, cards=1) for n in "12" for pool in pools)).bundles
    async with doubled(settings, nodes) as (client, first_replicas):
        await client.apply(shows)
        for task in first_replicas:
            task.cancel()
        for pool in pools:
            await client.delete(f"{pool}1")
        for pool in pools:
            assert (await client.wait(f"{pool}2", Phase.RUNNING)).phase is Phase.RUNNING
            assert await client.wait(f"{pool}1") is None
        held = [[job.bundle_id for job in node.inventory.jobs] for node in await client.nodes() if node.reachable]
    assert held == [["a2"], ["b2"], ["c2"]]
