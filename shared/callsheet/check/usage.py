"""What is requested of a fleet, and what is idle on each node. None stands for what could not be read."""

from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from callsheet.check.snapshot import Amounts, Listed, Machine, Snapshot


class Usage(NamedTuple):
    request: Amounts | None
    limit: Amounts | None
    total: Amounts | None
    idle: list[tuple[Machine, Amounts | None]]
    """By name. Negative where more is requested than the node has."""


def usage(snapshot: Snapshot) -> Usage:
    nodes = sorted(snapshot.nodes, key=lambda node: node.name)
    total = _sum(node.allocatable for node in nodes) if snapshot.knows(Listed.NODES) else None
    if not snapshot.knows(Listed.PODS):
        return Usage(None, None, total, [(node, None) for node in nodes])
    requests: defaultdict[str | None, list[Amounts]] = defaultdict(list)
    for pod in snapshot.pods:
        requests[pod.node].append(pod.request)
    return Usage(
        request=_sum(pod.request for pod in snapshot.pods),
        limit=_sum(pod.limit for pod in snapshot.pods),
        total=total,
        idle=[(node, _less(node.allocatable, _sum(requests[node.name]))) for node in nodes],
    )


def _sum(amounts: Iterable[Amounts]) -> Amounts:
    return Amounts(*map(sum, zip(*amounts, strict=True)))


def _less(have: Amounts, taken: Amounts) -> Amounts:
    return Amounts(*(left - right for left, right in zip(have, taken, strict=True)))
