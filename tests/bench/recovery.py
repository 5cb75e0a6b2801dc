"""How soon lost jobs run again, through a real `callsheet up` with the default settings. Run it on an idle machine.

    python -m tests.bench.recovery [--trials 5] [--zone-nodes 500]

Times count from the kill -9. A node's silence began up to one heartbeat interval before that.
"""

import argparse
import asyncio
import contextlib
import os
import random
import signal
import statistics
import subprocess
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from callsheet.client import Client
from callsheet.model.bundle import Band
from callsheet.model.events import EventType
from callsheet.model.status import BundleStatus, Phase
from callsheet.simulation.world import CORE_SERVICES
from tests.support.builders import Doc, a_bundle, a_command, a_node, a_pool, read
from tests.support.live import PATIENCE_S, Live, eventually, up, write_manifests

STAMPING = 'echo "$CALLSHEET_NODE $$ $(date +%s%N)" >> "$0"; exec sleep 600'
BUNDLES_PER_NODE = 3


@contextlib.contextmanager
def agent(live: Live, flag: str, *nodes: Doc) -> Iterator[subprocess.Popen]:
    path = write_manifests(live.data_dir.parent / f"{nodes[0]['nodeId']}.json", *nodes)
    with live.background("agent", flag, str(path)) as process:
        assert process.stdout.readline().startswith("ready")
        yield process


def lose_a_machine(live: Live, pool: str) -> float:
    """Seconds until a real process runs on the other of two real agents."""
    stamps, names = live.data_dir.parent / f"{pool}.stamps", (f"{pool}-a", f"{pool}-b")

    def launch(number: int) -> list[str]:
        return eventually(lambda: stamps.exists() and stamps.read_text().splitlines()[number:])[0].split()

    with contextlib.ExitStack() as stack:
        agents = {name: stack.enter_context(agent(live, "-f", a_node(name, pool=pool))) for name in names}
        live.apply(a_bundle(pool, pool=pool, launch=a_command("sh", "-c", STAMPING, str(stamps))))
        node_id, pid, _ = launch(0)
        time.sleep(1 + random.random() * live.settings.heartbeat_interval_ms / 1000)
        killed_s = time.time()
        agents[node_id].kill()
        os.kill(int(pid), signal.SIGKILL)
        started_s = int(launch(1)[2]) / 1e9
        live.run("delete", pool)
    return started_s - killed_s


def cpu_seconds(live: Live) -> dict[str, float]:
    return {name: sum(live.child(name).cpu_times()[:2]) for name in (*CORE_SERVICES, "redis-server", "nats-server")}


async def fill(client: Client, count: int) -> list[BundleStatus]:
    bands = [band.value for band in Band]
    bundles = (a_bundle(f"show-{n}", capacity=2, band=random.choice(bands), launch=a_command()) for n in range(count))
    await client.apply(read(a_pool(strategy="spread"), *bundles).applicable)
    async with asyncio.timeout(PATIENCE_S):
        while {each.phase for each in await client.bundles()} != {Phase.RUNNING}:
            await asyncio.sleep(1)
    return await client.bundles()


async def lose_a_zone(live: Live, zone: subprocess.Popen, nodes: int) -> dict[Band, list[float]]:
    """Seconds until each replacement's start is stored."""
    seconds: dict[Band, list[float]] = {band: [] for band in Band}
    async with await Client.connect(live.settings) as client:
        statuses = await fill(client, nodes * BUNDLES_PER_NODE)
        waiting = {each.bundle_id: each.band for each in statuses if each.bookings[-1].node_id.startswith("lost-")}
        async with client.watch([EventType.JOB_STARTED]) as events, asyncio.timeout(PATIENCE_S):
            before, killed_s = cpu_seconds(live), time.time()
            zone.kill()
            while waiting:
                if (event := await anext(events)).name in waiting:
                    seconds[waiting.pop(event.name)].append(event.at_ms / 1000 - killed_s)
        used = {name: f"{total - before[name]:.1f}" for name, total in cpu_seconds(live).items()}
        print("CPU seconds for the zone:", *(f"{name} {value}" for name, value in used.items()), sep="  ")
    return seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--trials", type=int, default=5)
    parser.add_argument("--zone-nodes", type=int, default=500)
    options = parser.parse_args()
    lost, *others = (
        [a_node(f"{az}-{number}", az=az, totalCapacity=10) for number in range(options.zone_nodes)]
        for az in ("lost", "east", "west")
    )
    with tempfile.TemporaryDirectory() as name, up(Path(name)) as live:
        seconds = {"one machine": [lose_a_machine(live, f"trial-{number}") for number in range(options.trials)]}
        with agent(live, "--fleet", *others[0], *others[1]), agent(live, "--fleet", *lost) as zone:
            by_band = asyncio.run(lose_a_zone(live, zone, 3 * options.zone_nodes))
        seconds |= {f"a zone: {band}": values for band, values in by_band.items()}
        print(f"seconds to a running replacement; the node timeout is {live.settings.node_timeout_ms / 1000:g}")
    print(f"{'':<16}{'jobs':>6}{'least':>8}{'median':>8}{'most':>8}")
    for what, values in seconds.items():
        if values:
            print(f"{what:<16}{len(values):>6}{min(values):>8.2f}{statistics.median(values):>8.2f}{max(values):>8.2f}")


if __name__ == "__main__":
    main()
