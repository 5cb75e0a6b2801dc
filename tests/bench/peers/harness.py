"""One measuring loop for every peer. "Placed" means that the submitter has seen it; nothing is run."""

import argparse
import http.client
import json
import math
import signal
import sys
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

from tests.bench import openb
from tests.bench.workload import SUBMISSIONS_PER_S, Trace, peak_mib, percentiles

SUBMITTERS = 16
ZONES = 3
_SIZES = {"trace": None, "latency": 600, "pairs": 1000}
_QUIET_S = 5
_LIMIT_S = 160


class Shape(NamedTuple):
    cpu_milli: int
    memory_mib: int
    gpu_milli: int


class Api:
    """JSON over HTTP, on a connection for each thread. httpx would take more of the cores that the peer needs."""

    def __init__(self, connect, headers=None):
        self._connect, self._headers, self._local = connect, headers or {}, threading.local()

    def call(self, method, path, body=None, accept="application/json"):
        connection = vars(self._local).pop("connection", None) or self._connect()
        headers = self._headers | {"Content-Type": "application/json", "Accept": accept}
        connection.request(method, path, body and json.dumps(body).encode(), headers)
        reply = connection.getresponse()
        data = reply.read()
        self._local.connection = connection
        if reply.status >= 300:
            raise http.client.HTTPException(f"{method} {path}: {reply.status} {data[:400]}")
        return data

    def lines(self, path, accept="application/json"):
        connection = self._connect()
        connection.request("GET", path, headers=self._headers | {"Accept": accept})
        return connection.getresponse()


def main(peer_type):
    """Prints one line of JSON. A peer has `version`, `processes`, `placed_at`, `requests` and `submit`."""
    parser = argparse.ArgumentParser()
    parser.add_argument("openb", type=Path)
    parser.add_argument("measure", choices=_SIZES)
    parser.add_argument("size", type=int, nargs="?", help="how many tasks, or pairs")
    arguments = parser.parse_args()
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(143))
    trace, size = Trace(arguments.openb), arguments.size or _SIZES[arguments.measure]
    nodes = [_shape(row, 1000 * int(row["gpu"])) for row in openb.rows(trace.node_csv)]
    tasks = [_shape(row, openb.gpu_milli(row)) for row in openb.rows(trace.pod_csv)][:size]
    with (
        tempfile.TemporaryDirectory() as folder,
        ThreadPoolExecutor(SUBMITTERS) as pool,
        peer_type.started(Path(folder), nodes, pool) as peer,
    ):
        copies = 2 if arguments.measure == "pairs" else 1
        interval_s = 1 / SUBMISSIONS_PER_S if arguments.measure == "latency" else 0
        print(json.dumps(_measure(peer, pool, peer.requests(tasks, copies), copies * len(tasks), interval_s)))


def _shape(row, gpu_milli):
    return Shape(int(row["cpu_milli"]), int(row["memory_mib"]), gpu_milli)


def _measure(peer, pool, requests, expected, interval_s):
    """`placed_at` is keyed by a request's name and a copy. A run ends when all is placed, or nothing more is."""
    began = progress = time.monotonic()
    sent_at, seen = {}, 0

    def submit(number, name):
        time.sleep(max(0, began + number * interval_s - time.monotonic()))
        sent_at[name] = time.monotonic()
        peer.submit(requests[name])

    futures = [pool.submit(submit, *each) for each in enumerate(requests)]
    while seen < expected and time.monotonic() - began < _LIMIT_S:
        time.sleep(0.1)
        if len(peer.placed_at) > seen:
            seen, progress = len(peer.placed_at), time.monotonic()
        elif futures[-1].done() and time.monotonic() - progress > _QUIET_S:
            break
    placed_at, peak = dict(peer.placed_at), math.fsum(peak_mib(each.pid) for each in peer.processes)
    pool.shutdown(cancel_futures=True)
    for future in futures:
        if not future.cancelled():
            future.result()
    p50, p99 = percentiles(1000 * (at - sent_at[name]) for (name, _), at in placed_at.items())
    per_s = len(placed_at) / (max(placed_at.values()) - began)
    return {"version": peer.version, "per_s": per_s, "p50_ms": p50, "p99_ms": p99, "peak_mib": peak}
