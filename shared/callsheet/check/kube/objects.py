"""The fields of Kubernetes and Kueue objects that are read. Any may be absent, and all others are skipped unparsed."""

from dataclasses import dataclass, field
from functools import cache
from typing import Any, TypeVar

import msgspec

from callsheet.check.snapshot import Gap, Listed

Quantity = str | int | float
Quantities = dict[str, Quantity]


def _empty() -> Any:
    return msgspec.field(default_factory=dict)


class Fields(msgspec.Struct, rename="camel", frozen=True, gc=False):
    pass


class Name(Fields, frozen=True):
    name: str = ""
    namespace: str = "default"


class Metadata(Name, frozen=True):
    labels: dict[str, str] = _empty()
    creation_timestamp: str = ""


class Header(Fields, frozen=True):
    api_version: str = ""
    kind: str = ""


class Named(Fields, frozen=True):
    metadata: Name = Name()


class Condition(Fields, frozen=True):
    type: str = ""
    status: str = ""
    reason: str = ""


class Taint(Fields, frozen=True):
    key: str = ""
    value: str = ""
    effect: str = ""


class NodeSpec(Fields, frozen=True):
    unschedulable: bool = False
    taints: tuple[Taint, ...] = ()


class NodeStatus(Fields, frozen=True):
    capacity: Quantities = _empty()
    allocatable: Quantities = _empty()
    conditions: tuple[Condition, ...] = ()


class Node(Named, frozen=True):
    metadata: Metadata = Metadata()
    spec: NodeSpec = NodeSpec()
    status: NodeStatus = NodeStatus()


class Resources(Fields, frozen=True):
    requests: Quantities = _empty()
    limits: Quantities = _empty()


class Container(Fields, frozen=True):
    resources: Resources = Resources()
    restart_policy: str = ""


class PodSpec(Fields, frozen=True):
    containers: tuple[Container, ...] = ()
    init_containers: tuple[Container, ...] = ()
    resources: Resources = Resources()
    overhead: Quantities | None = None
    node_name: str = ""
    scheduler_name: str = ""


class PodStatus(Fields, frozen=True):
    phase: str = ""


class Pod(Named, frozen=True):
    spec: PodSpec = PodSpec()
    status: PodStatus = PodStatus()


class ConfigMap(Named, frozen=True):
    data: dict[str, str] = _empty()


class FlavorResource(Fields, frozen=True):
    """A quota in a queue's spec, or a usage in its status."""

    name: str = ""
    nominal_quota: Quantity = 0
    borrowing_limit: Quantity | None = None
    lending_limit: Quantity | None = None
    total: Quantity = 0
    borrowed: Quantity = 0


class Flavor(Fields, frozen=True):
    name: str = ""
    resources: tuple[FlavorResource, ...] = ()


class ResourceGroup(Fields, frozen=True):
    flavors: tuple[Flavor, ...] = ()


class ClusterQueueSpec(Fields, frozen=True):
    resource_groups: tuple[ResourceGroup, ...] = ()
    cohort: str = ""
    cohort_name: str = ""
    """v1beta2's name for `cohort`."""
    queueing_strategy: str = ""
    stop_policy: str = "None"
    fair_sharing: object = None
    admission_checks: object = None
    admission_checks_strategy: object = None


class ClusterQueueStatus(Fields, frozen=True):
    flavors_usage: tuple[Flavor, ...] = ()
    admitted_workloads: int = 0
    pending_workloads: int = 0


class ClusterQueue(Named, frozen=True):
    spec: ClusterQueueSpec = ClusterQueueSpec()
    status: ClusterQueueStatus = ClusterQueueStatus()

    def quotas(self, resource: str) -> list[FlavorResource]:
        """One for each flavor."""
        flavors = (flavor for group in self.spec.resource_groups for flavor in group.flavors)
        return [each for flavor in flavors for each in flavor.resources if each.name == resource]


class LocalQueueSpec(Fields, frozen=True):
    cluster_queue: str = ""


class LocalQueue(Named, frozen=True):
    spec: LocalQueueSpec = LocalQueueSpec()


class TemplateSpec(PodSpec, frozen=True):
    node_selector: dict[str, str] = _empty()
    affinity: object = None
    topology_spread_constraints: object = None
    resource_claims: object = None


class Template(Fields, frozen=True):
    spec: TemplateSpec = TemplateSpec()


class PodSet(Fields, frozen=True):
    name: str = "main"
    count: int = 1
    min_count: int | None = None
    template: Template = Template()
    topology_request: dict[str, object] = _empty()


class WorkloadSpec(Fields, frozen=True):
    pod_sets: tuple[PodSet, ...] = ()
    queue_name: str = ""
    priority: int = 0
    priority_class_name: str = ""
    priority_class_ref: Name = Name()
    """v1beta2's form of `priority_class_name`."""
    active: bool = True
    maximum_execution_time_seconds: int | None = None


class WorkloadStatus(Fields, frozen=True):
    conditions: tuple[Condition, ...] = ()


class Workload(Named, frozen=True):
    metadata: Metadata = Metadata()
    spec: WorkloadSpec = WorkloadSpec()
    status: WorkloadStatus = WorkloadStatus()

    def condition(self, name: str, status: str = "True") -> Condition | None:
        return next((each for each in self.status.conditions if each.type == name and each.status == status), None)


@dataclass
class Cluster:
    source: str
    nodes: list[Node] = field(default_factory=list)
    pods: list[Pod] = field(default_factory=list)
    config_maps: list[ConfigMap] = field(default_factory=list)
    cluster_queues: list[ClusterQueue] = field(default_factory=list)
    local_queues: list[LocalQueue] = field(default_factory=list)
    workloads: list[Workload] = field(default_factory=list)
    gaps: dict[Listed, Gap] = field(default_factory=dict)
    config_refusal: str | None = None
    """Why a ConfigMap that may exist could not be read."""
    warnings: list[str] = field(default_factory=list)


F = TypeVar("F", bound=Fields)


def decode(kind: type[F], data: bytes | msgspec.Raw) -> F:
    """From JSON. Raises `msgspec.DecodeError`, which names the field."""
    decoder: msgspec.json.Decoder[F] = _decoder(kind)
    try:
        return decoder.decode(data)
    except msgspec.ValidationError:
        # Null means absent. It is rare in these fields, so only then is the object rewritten.
        return decoder.decode(msgspec.json.encode(_without_nulls(msgspec.json.decode(data))))


@cache
def _decoder(kind: Any) -> "msgspec.json.Decoder[Any]":
    # Not strict, because YAML's numbers and booleans arrive as text.
    return msgspec.json.Decoder(kind, strict=False)


def _without_nulls(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _without_nulls(each) for key, each in value.items() if each is not None}
    return [_without_nulls(each) for each in value if each is not None] if isinstance(value, list) else value
