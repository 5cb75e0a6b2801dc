"""Runs Callsheet and whichever peers are installed in one run, and prints ratios. Run it on an idle machine.

python -m tests.bench --openb FOLDER [SECTION ...]
"""

import argparse
from pathlib import Path

from tests.bench import calendars, console, live, offline, scale
from tests.bench.workload import Trace

SECTIONS = {
    "throughput": live.throughput,
    "pairs": live.pairs,
    "latency": live.latency,
    "memory": live.memory,
    "burst": scale.burst,
    "scale-out": scale.scale_out,
    "restart": scale.restart,
    "packing": offline.packing,
    "growth": offline.growth,
    "calendar": calendars.calendar,
    "start-up": offline.start_up,
    "console": console.console,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--openb", type=Path, required=True, help="the folder with the trace's CSV files")
    parser.add_argument("sections", nargs="*", metavar="SECTION", help=f"default: all of {', '.join(SECTIONS)}")
    arguments = parser.parse_args()
    if unknown := set(arguments.sections) - SECTIONS.keys():
        parser.error(f"no such section: {', '.join(sorted(unknown))}")
    trace = Trace(arguments.openb)
    if not trace.node_csv.exists():
        parser.error(f"{trace.node_csv} is missing; docs/performance.md says where to get the trace")
    for name in arguments.sections or SECTIONS:
        print(f"== {name}", flush=True)
        for line in SECTIONS[name](trace):
            print(line, flush=True)


main()
