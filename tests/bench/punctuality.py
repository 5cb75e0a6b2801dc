"""How late real processes start and stop, through a real `callsheet up --agent`. Run it on an idle machine.

    python -m tests.bench.punctuality [--jobs 20]

Each job is a shell that runs `date` as its first act, and again on SIGTERM, so the figures include starting both.
"""

import argparse
import asyncio
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

from callsheet.client import Client
from callsheet.model.status import BundleStatus, Phase
from callsheet.settings import Settings
from tests.support.builders import a_bundle, a_command, read
from tests.support.live import up

STAMPING = 'date +%s%N > "$0"; trap \'date +%s%N >> "$0"; exit\' TERM; sleep 600 & wait'
LEAD_MS, APART_MS, ON_AIR_MS = 5000, 1000, 500


async def air(settings: Settings, folder: Path, jobs: int) -> list[BundleStatus]:
    bundles = read(
        *(
            a_bundle(
                f"job-{number}",
                capacity=0.1,
                startDateTime=f"+{LEAD_MS + number * APART_MS}ms",
                duration=f"{ON_AIR_MS}ms",
                launch=a_command("sh", "-c", STAMPING, str(folder / f"job-{number}")),
            )
            for number in range(jobs)
        )
    ).bundles
    async with await Client.connect(settings) as client:
        await client.apply(bundles)
        await asyncio.sleep((LEAD_MS + jobs * APART_MS) / 1000)
        await client.wait(bundles[-1].bundle_id, Phase.COMPLETED)
        return await client.bundles()


def plain_start_ms() -> float:
    before_ns = time.time_ns()
    return (int(subprocess.check_output(["sh", "-c", "date +%s%N"])) - before_ns) / 1e6


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--jobs", type=int, default=20)
    jobs = parser.parse_args().jobs
    late_ms: dict[str, list[float]] = {"start": [], "stop": []}
    with tempfile.TemporaryDirectory() as name, up(folder := Path(name), "--agent") as live:
        for status in asyncio.run(air(live.settings, folder, jobs)):
            stamps = folder / status.bundle_id
            if status.phase is not Phase.COMPLETED or len(stamps.read_text().split()) != 2:
                raise SystemExit(f"{status.bundle_id} did not air: it is {status.phase}, {status.reasons}")
            started_ns, stopped_ns = map(int, stamps.read_text().split())
            late_ms["start"].append(started_ns / 1e6 - status.bookings[0].from_ms)
            late_ms["stop"].append(stopped_ns / 1e6 - status.bookings[0].to_ms)
    late_ms["shell alone"] = [plain_start_ms() for _ in range(jobs)]
    print(f"{f'ms late, {jobs} jobs':<20}{'least':>8}{'median':>8}{'most':>8}")
    for what, values in late_ms.items():
        print(f"{what:<20}{min(values):>8.1f}{statistics.median(values):>8.1f}{max(values):>8.1f}")


if __name__ == "__main__":
    main()
