"""A large live fleet, several replicas, and a restart with a long calendar."""

import contextlib
import json
import random
import signal
import subprocess
import time

import psutil
import uvloop
from redis import Redis

from callsheet.client import Client
from callsheet.model.events import ObjectKind
from callsheet.model.units import DAY_MS, HOUR_MS
from callsheet.store.interface import Unit
from callsheet.store.redis_store import RedisStore
from tests.bench.calendars import placements
from tests.bench.live import SETTLE_S, cpu_seconds, fleet, timed_apply, until_running
from tests.bench.workload import count_booked
from tests.support.builders import read
from tests.support.live import PROGRAM

POOLS = 4
PIPELINE = ("validator", "inventory-aggregator", "placer", "scheduler", "bundle-lifecycle")


def _logged(path):
    return [json.loads(line) for line in path.read_text().splitlines() if line.startswith("{")]


def burst(trace):
    nodes, bundles = trace.documents(nodes=5000, bundles=10_000)
    with fleet(nodes) as live:
        before, redis = cpu_seconds(live), Redis.from_url(live.settings.redis_url)
        memory = redis.info("memory")["used_memory"]
        seconds, result = timed_apply(live, bundles)
        until_running(live, booked := count_booked(result, nodes + bundles))
        after, memory = cpu_seconds(live), redis.info("memory")["used_memory"] - memory
        time.sleep(2 * live.settings.node_timeout_ms / 1000)
        lost = uvloop.run(_count_losses(live.settings, [each["nodeId"] for each in nodes]))
    yield f"5,000 nodes: {booked} bundles booked in {seconds:.1f} s; {lost} false node losses"
    redis_ms, nats_ms = (1000 * (after[name] - before[name]) / booked for name in ("redis-server", "nats-server"))
    yield f"for each bundle: Redis {redis_ms:.2f} ms and {memory / booked:.0f} bytes; NATS {nats_ms:.2f} ms"


async def _count_losses(settings, node_ids):
    async with await Client.connect(settings) as client:
        return sum([any(e.type == "node.lost" for e in await client.events(n, ObjectKind.NODE)) for n in node_ids])


def scale_out(trace):
    nodes, bundles = trace.documents(bundles=5000)
    nodes, bundles = (
        [each | {"pool": f"pool-{n % POOLS}"} for n, each in enumerate(docs)] for docs in (nodes, bundles)
    )
    with fleet(nodes) as live, contextlib.ExitStack() as seconds:
        logs = live.data_dir / "logs"
        pairs = {name: (live.child(name), seconds.enter_context(_replica(live, name))) for name in PIPELINE}
        time.sleep(4 * SETTLE_S)
        before = {process: sum(process.cpu_times()[:2]) for pair in pairs.values() for process in pair}
        until_running(live, count_booked(timed_apply(live, bundles)[1], nodes + bundles))
        used = {process: sum(process.cpu_times()[:2]) - seconds for process, seconds in before.items()}
        seconds.close()
        live.stop()
        for name, (first, second) in pairs.items():
            counts = [line for file in logs.glob(f"{name}*.log") for line in _logged(file) if "units" in line]
            units, conflicts = (sum(each[key] for each in counts) for key in ("units", "conflicts"))
            share = used[first] / (used[first] + used[second])
            yield f"{name}: {share:.0%} and {1 - share:.0%} of the CPU time; {conflicts} of {units} commits conflicted"


@contextlib.contextmanager
def _replica(live, name):
    command = [*PROGRAM, "service", name, "--data-dir", live.data_dir]
    with (
        (live.data_dir / "logs" / f"{name}-second.log").open("w") as log,
        psutil.Popen(command, stderr=log, stdout=subprocess.DEVNULL) as process,
    ):
        try:
            yield process
        finally:
            process.terminate()


def restart(trace):
    """The ledger is written straight into the store, because booking it takes minutes."""
    nodes, bundles = trace.documents(nodes=5000)
    manifests = read(*nodes, *bundles)
    first_ms = int(time.time()) * 1000 + 2 * DAY_MS
    ledger = list(placements(manifests.nodes, manifests.bundles, random.Random(1), first_ms=first_ms))
    first, second = (each.replace(duration_ms=HOUR_MS) for each in manifests.bundles[:2])

    async def fill_and_restart(live):
        store = await RedisStore.connect(live.settings)
        for start in range(0, len(ledger), 1000):
            records = [record for each in ledger[start : start + 1000] for record in (each.spec, each)]
            writes = {(type(record), record.key): record for record in records}
            await store.commit("bench", (await store.read()).stamp, [Unit(writes=writes)])
        await store.close()
        async with await Client.connect(live.settings.model_copy(update={"request_timeout_ms": 120_000})) as client:
            assert (await client.apply([first])).ok
            live.child("placer").send_signal(signal.SIGKILL)
            began = time.monotonic()
            assert (await client.apply([second])).ok
            return time.monotonic() - began

    with fleet(nodes) as live:
        seconds = uvloop.run(fill_and_restart(live))
        cpu_s = cpu_seconds(live)["placer"]
    yield f"{len(ledger)} future bookings on 5,000 nodes: back {seconds:.1f} s after kill -9 ({cpu_s:.1f} s of CPU)"
