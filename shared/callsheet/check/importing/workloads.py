"""Unfinished workloads."""

import statistics

from callsheet.check.importing.carrying import Carrier, short_name
from callsheet.check.kube.objects import Cluster, PodSet, Workload
from callsheet.check.kube.resources import pod_requests
from callsheet.check.kube.summary import local_queues, unfinished_workloads
from callsheet.model.bundle import Affinity, Band, Bundle, CapabilityNeed, Job, Requirements
from callsheet.model.capabilities import NVIDIA_GPU
from callsheet.model.rules import bundle_problems


def import_workloads(cluster: Cluster, carrier: Carrier) -> list[Bundle]:
    """The admitted first, so that a simulation begins much as the cluster stands; then the oldest."""
    workloads = sorted(
        unfinished_workloads(cluster),
        key=lambda each: (not each.condition("Admitted"), each.metadata.creation_timestamp),
    )
    queues, priorities = local_queues(cluster), [each.spec.priority for each in workloads]
    bands = _bands(priorities)

    def convert(workload: Workload) -> Bundle | None:
        spec = workload.spec
        queue = queues.get(workload.metadata.namespace, {}).get(spec.queue_name)
        if not spec.active or not queue:
            carrier.omit("workloads without a known local queue" if spec.active else "deactivated workloads", workload)
            return None
        if sum(band is bands[spec.priority] for band in bands.values()) > 1:
            carrier.omit("the order of priorities that share a band", workload)
        return _bundle(workload, short_name(queue), bands[spec.priority], carrier)

    return carrier.carry(convert, workloads)


def _bands(priorities: list[int]) -> dict[int, Band]:
    """The median priority is silver."""
    middle = statistics.median_low(priorities or [0])
    return {each: Band.GOLD if each > middle else Band.BRONZE if each < middle else Band.SILVER for each in priorities}


def _bundle(workload: Workload, queue: str, band: Band, carrier: Carrier) -> Bundle:
    limit_s = workload.spec.maximum_execution_time_seconds
    bundle = Bundle(
        bundle_id=carrier.name(f"{workload.metadata.namespace}.{workload.metadata.name}", workload),
        queue=queue,
        duration_ms=1000 * limit_s if limit_s else None,
        jobs=tuple(_job(each, band, workload, carrier) for each in workload.spec.pod_sets if each.count),
        same_az=Affinity.OFF,
    )
    if problems := bundle_problems(bundle):
        raise ValueError(problems[0].message)
    return bundle


def _job(pod_set: PodSet, band: Band, workload: Workload, carrier: Carrier) -> Job:
    spec = pod_set.template.spec
    asked = pod_requests(spec)
    capacity_milli, memory_milli = asked.pop("cpu", 0), asked.pop("memory", 0)
    capabilities = []
    for resource, milli in sorted(asked.items()):
        if resource == carrier.gpu_resource or carrier.is_capability(resource):
            name = NVIDIA_GPU if resource == carrier.gpu_resource else resource
            capabilities.append(CapabilityNeed(name=name, count=-(-milli // 1000)))
        else:
            carrier.omit(f"requests for {resource}", workload)
    wishes = {
        "affinity and spread constraints": spec.affinity or spec.topology_spread_constraints,
        "topology requests": pod_set.topology_request.keys() & {"required", "preferred"},
        "partial admission (minCount)": pod_set.min_count is not None,
        "dynamic resource claims": spec.resource_claims,
    }
    for what, applies in wishes.items():
        if applies:
            carrier.omit(what, workload)
    return Job(
        job_name=carrier.name(pod_set.name, workload),
        instances=pod_set.count,
        node_selector=spec.node_selector,
        requirements=Requirements(
            capacity_milli=capacity_milli,
            memory_bytes=-(-memory_milli // 1000),
            capabilities=tuple(capabilities),
            band=band,
        ),
    )
