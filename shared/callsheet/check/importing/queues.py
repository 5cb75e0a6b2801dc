"""Cluster queues."""

from callsheet.check.importing.carrying import Carrier
from callsheet.check.kube.objects import ClusterQueue
from callsheet.check.kube.resources import milli
from callsheet.check.kube.summary import lending_limit_milli
from callsheet.model.queue import CAPACITY, GPU, MEMORY, Queue


def import_queue(queue: ClusterQueue, slack_queue: str | None, carrier: Carrier) -> Queue:
    spec = queue.spec
    cohort = spec.cohort_name or spec.cohort
    slack = bool(cohort) and queue.metadata.name == slack_queue
    names = {carrier.gpu_resource: GPU, "cpu": CAPACITY, "memory": MEMORY}
    listed = {each.name for group in spec.resource_groups for flavor in group.flavors for each in flavor.resources}
    # Kueue admits nothing that asks for an unlisted resource, where Callsheet would set no limit.
    quota, borrowing, lending = {GPU: 0}, {}, {}
    if cohort and carrier.gpu_resource not in listed:
        borrowing[GPU] = 0
    for resource in sorted(listed):
        if resource not in names and not carrier.is_capability(resource):
            carrier.omit(f"quota for {resource}", queue)
            continue
        name, flavors = names.get(resource, resource), queue.quotas(resource)
        unit = 1000 if name == MEMORY else 1
        quota[name] = sum(milli(each.nominal_quota) for each in flavors) // unit
        limits = [milli(each.borrowing_limit) for each in flavors if each.borrowing_limit is not None]
        if cohort and len(limits) == len(flavors):
            borrowing[name] = sum(limits) // unit
        # A slack queue's limit is the operator's adjustment for unhealthy nodes, which Callsheet makes itself.
        if cohort and not slack and (lent := lending_limit_milli(flavors) // unit) < quota[name]:
            lending[name] = lent
    _list_policies(queue, carrier)
    return Queue(
        name=carrier.name(queue.metadata.name, queue),
        cohort=carrier.name(cohort, queue) if cohort else None,
        quota=quota,
        borrowing_limit=borrowing,
        lending_limit=lending,
        slack=slack,
    )


def _list_policies(queue: ClusterQueue, carrier: Carrier) -> None:
    spec = queue.spec
    policies = {
        "resource flavors, whose quotas are added up and tied to no nodes": any(
            len(group.flavors) > 1 for group in spec.resource_groups
        ),
        "StrictFIFO ordering": spec.queueing_strategy == "StrictFIFO",
        "stop policies": spec.stop_policy != "None",
        "fair sharing": spec.fair_sharing,
        "admission checks": spec.admission_checks or spec.admission_checks_strategy,
    }
    for what, applies in policies.items():
        if applies:
            carrier.omit(what, queue)
