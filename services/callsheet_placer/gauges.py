"""Each pool's nodes, use and waiting bundles, for Prometheus. A few passes over the ledger's columns give them."""

from collections.abc import Iterator

import numpy as np

from callsheet.model import queue
from callsheet.telemetry.metrics import Metric, Sample
from callsheet_placer.desk import Desk
from callsheet_placer.ledger.axis import Window
from callsheet_placer.ledger.columns import Columns
from callsheet_placer.ledger.layout import CAPACITY, CORES, MEMORY


def pool_samples(desk: Desk) -> Iterator[Sample]:
    """Only of the pools that this replica leases, so that a sum over replicas counts each once."""
    for pool in sorted(desk.surroundings.held_shards()):
        columns = desk.ledger.columns(pool)
        yield Sample(Metric.WAITING_BUNDLES, desk.waiting.count_in(pool), {"pool": pool})
        for state, count in _node_counts(columns).items():
            yield Sample(Metric.POOL_NODES, count, {"pool": pool, "state": state})
        for resource, (usable, booked) in _use(columns, desk.surroundings.clock.now_ms()).items():
            yield Sample(Metric.POOL_USABLE, usable, {"pool": pool, "resource": resource})
            yield Sample(Metric.POOL_BOOKED, booked, {"pool": pool, "resource": resource})


def _node_counts(columns: Columns) -> dict[str, int]:
    reachable = columns.present & ~columns.lost
    masks = {
        "ready": columns.bookable,
        "cordoned": reachable & columns.cordoned,
        "set-aside": reachable & columns.set_aside & ~columns.cordoned,
        "lost": columns.present & columns.lost,
    }
    return {state: int(mask.sum()) for state, mask in masks.items()}


def _use(columns: Columns, now_ms: int) -> dict[str, tuple[float, float]]:
    """In the units of a queue's quota."""
    rows, cards = np.flatnonzero(columns.present & ~columns.lost), columns.layout.cards
    limits, used = columns.limits[rows], columns.calendar.peaks(Window(now_ms, now_ms + 1), rows)
    usable, booked = (each.sum(axis=0, dtype=float).tolist() for each in (limits, used))
    sizes = limits[:, cards]
    return {
        queue.CAPACITY: (usable[CAPACITY] / 1000, booked[CAPACITY] / 1000),
        queue.CORES: (usable[CORES], booked[CORES]),
        queue.MEMORY: (usable[MEMORY], booked[MEMORY]),
        queue.GPU: (int((sizes > 0).sum()), round(float((used[:, cards] / np.maximum(sizes, 1)).sum()), 3)),
    }
