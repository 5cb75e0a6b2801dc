"""A cluster's objects, as a snapshot."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import TypeVar

import msgspec

from callsheet.check.kube import objects
from callsheet.check.kube.objects import Cluster, Taint
from callsheet.check.kube.operator_config import operator_config
from callsheet.check.kube.resources import in_milli, milli, pod_limits, pod_requests, tiny_memory
from callsheet.check.snapshot import (
    GPU_RESOURCE,
    RDMA_RESOURCE,
    Amounts,
    Machine,
    Pod,
    PodSet,
    QueueFigures,
    Snapshot,
    Workload,
)
from callsheet.errors import InvalidInput

T = TypeVar("T")
N = TypeVar("N", bound=objects.Named)

_BLOCKING = ("NoSchedule", "NoExecute")
_MIRRORED = {
    "node.kubernetes.io/unschedulable": "cordoned",
    "node.kubernetes.io/not-ready": "not ready",
    "node.kubernetes.io/unreachable": "not ready",
}
"""Taints that only repeat a cordon or a condition."""


def snapshot_of(
    cluster: Cluster,
    gpu_resource: str = GPU_RESOURCE,
    slack_queue: str | None = None,
    node_shapes: Sequence[Amounts] = (),
) -> Snapshot:
    """Raises `InvalidInput` for a quantity that the API server would have refused."""
    config = operator_config(cluster)
    reader = _Reader(gpu_resource, config.health_labels, slack_queue or config.slack_queue)
    return Snapshot(
        source=cluster.source,
        kubernetes=True,
        nodes=read_each(reader.machine, cluster.nodes),
        queues=sorted(read_each(reader.queue, cluster.cluster_queues), key=lambda queue: queue.name),
        pods=read_each(reader.pod, unfinished_pods(cluster)),
        workloads=read_each(reader.workload, unfinished_workloads(cluster)),
        local_queues=local_queues(cluster),
        gaps=cluster.gaps,
        config_problem=config.problem,
        node_shapes=node_shapes,
    )


def read_each(read: Callable[[N], T], found: Iterable[N]) -> list[T]:
    results = []
    for each in found:
        try:
            results.append(read(each))
        except ValueError as error:
            raise InvalidInput(f"{type(each).__name__} {object_name(each)}: {error}") from None
    return results


def object_name(found: objects.Named) -> str:
    scoped = not isinstance(found, objects.Node | objects.ClusterQueue)
    return f"{found.metadata.namespace}/{found.metadata.name}" if scoped else found.metadata.name


def unfinished_pods(cluster: Cluster) -> list[objects.Pod]:
    return [pod for pod in cluster.pods if pod.status.phase not in ("Succeeded", "Failed")]


def unfinished_workloads(cluster: Cluster) -> list[objects.Workload]:
    return [workload for workload in cluster.workloads if not workload.condition("Finished")]


def local_queues(cluster: Cluster) -> dict[str, dict[str, str]]:
    found: defaultdict[str, dict[str, str]] = defaultdict(dict)
    for queue in cluster.local_queues:
        found[queue.metadata.namespace][queue.metadata.name] = queue.spec.cluster_queue
    return dict(found)


def allocatable(node: objects.Node) -> objects.Quantities:
    return node.status.allocatable or node.status.capacity


def lending_limit_milli(quotas: Iterable[objects.FlavorResource]) -> int:
    return sum(milli(each.nominal_quota if each.lending_limit is None else each.lending_limit) for each in quotas)


def blockers(node: objects.Node, gpu_resource: str, health_labels: Iterable[Taint]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(_blockers(node, gpu_resource, health_labels)))


def _blockers(node: objects.Node, gpu_resource: str, health_labels: Iterable[Taint]) -> Iterator[str]:
    states = []
    if node.spec.unschedulable:
        states.append("cordoned")
        yield "cordoned"
    for condition in node.status.conditions:
        if condition.type == "Ready" and condition.status != "True":
            states.append("not ready")
            yield f"not ready (Ready={condition.status or 'Unknown'})"
    for taint in node.spec.taints:
        tolerated = taint.key in (GPU_RESOURCE, gpu_resource)
        if taint.effect in _BLOCKING and not tolerated and _MIRRORED.get(taint.key) not in states:
            yield f"taint {taint.key}{'=' if taint.value else ''}{taint.value}:{taint.effect}"
    for label in health_labels:
        if label.effect in _BLOCKING and node.metadata.labels.get(label.key) == label.value:
            yield f"label {label.key}={label.value}:{label.effect}"


class _Reader:
    def __init__(self, gpu_resource: str, health_labels: Sequence[Taint], slack_queue: str | None) -> None:
        self._gpu = gpu_resource
        self._health_labels = health_labels
        self._slack_queue = slack_queue
        self._asked: dict[bytes, tuple[Amounts, Amounts]] = {}

    def machine(self, node: objects.Node) -> Machine:
        have = in_milli(allocatable(node))
        return Machine(
            name=node.metadata.name,
            gpu_milli=milli((node.status.capacity or node.status.allocatable).get(self._gpu, 0)),
            allocatable=Amounts(have[self._gpu], have["cpu"], have["memory"] // 1000, have[RDMA_RESOURCE]),
            blockers=blockers(node, self._gpu, self._health_labels),
        )

    def queue(self, queue: objects.ClusterQueue) -> QueueFigures:
        quotas = queue.quotas(self._gpu)
        usages = [each for flavor in queue.status.flavors_usage for each in flavor.resources if each.name == self._gpu]
        return QueueFigures(
            name=queue.metadata.name,
            quota_milli=sum(milli(each.nominal_quota) for each in quotas),
            lending_limit_milli=lending_limit_milli(quotas),
            usage_milli=sum(milli(each.total) for each in usages),
            borrowed_milli=sum(milli(each.borrowed) for each in usages),
            admitted=queue.status.admitted_workloads,
            pending=queue.status.pending_workloads,
            slack=queue.metadata.name == self._slack_queue,
        )

    def pod(self, pod: objects.Pod) -> Pod:
        spec, metadata = pod.spec, pod.metadata
        request, limit = self._request_and_limit(spec)
        by_default = spec.scheduler_name in ("", "default-scheduler")
        return Pod(metadata.namespace, metadata.name, spec.node_name or None, request, limit, by_default)

    def workload(self, workload: objects.Workload) -> Workload:
        spec, evicted = workload.spec, workload.condition("Evicted")
        return Workload(
            namespace=workload.metadata.namespace,
            name=workload.metadata.name,
            queue=spec.queue_name or None,
            priority_class=spec.priority_class_ref.name or spec.priority_class_name or None,
            pod_sets=tuple(map(self._pod_set, spec.pod_sets)),
            pods_not_ready=bool(workload.condition("Admitted") and workload.condition("PodsReady", "False")),
            eviction=evicted.reason if evicted else None,
        )

    def _pod_set(self, pod_set: objects.PodSet) -> PodSet:
        spec = pod_set.template.spec
        return PodSet(pod_set.name, pod_set.count, self._request_and_limit(spec)[0], tiny_memory(spec))

    def _request_and_limit(self, spec: objects.PodSpec) -> tuple[Amounts, Amounts]:
        """Many pods share few shapes."""
        key = msgspec.msgpack.encode((spec.containers, spec.init_containers, spec.resources, spec.overhead))
        if key not in self._asked:
            self._asked[key] = self._amounts(pod_requests(spec)), self._amounts(pod_limits(spec))
        return self._asked[key]

    def _amounts(self, asked: Mapping[str, int]) -> Amounts:
        return Amounts(asked[self._gpu], asked["cpu"], -(-asked["memory"] // 1000), asked[RDMA_RESOURCE])
