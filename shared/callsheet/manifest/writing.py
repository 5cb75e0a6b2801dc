"""Models back to documents, which the reader turns into the same models."""

from datetime import date, datetime
from decimal import Decimal
from typing import Any

from callsheet.model.base import Model
from callsheet.model.bundle import Backup, Bundle, Job, Requirements, Resilience
from callsheet.model.launch import Launch, LaunchKind, Moment, ProductTemplate, ReadyCheck
from callsheet.model.node import Node
from callsheet.model.pool import Pool
from callsheet.model.queue import MEMORY, Amounts, Queue
from callsheet.model.script import Document
from callsheet.model.series import Series
from callsheet.model.units import format_duration, from_milli
from callsheet.model.window_rules import format_moment

Fields = dict[str, Any]


def to_document(model: Document) -> Fields:
    """Plain JSON types under camelCase keys. Nodes, pools and queues have every field, the rest no defaults."""
    match model:
        case Node():
            return {"kind": "Node", "nodeId": model.node_id, **_node(model)}
        case Pool():
            return {"kind": "Pool", **_pool(model)}
        case Queue():
            return {"kind": "Queue", **_queue(model)}
        case ProductTemplate():
            return {"kind": "ProductTemplate", **_template(model)}
        case Bundle():
            return {"kind": "Bundle", **_bundle(model)}
        case Series():
            return {"kind": "Series", **_series(model)}


def _given(**fields: Any) -> Fields:
    return {key: value for key, value in fields.items() if value is not None}


def _unless_default(model: Model, attribute: str) -> Any:
    value = getattr(model, attribute)
    if value == type(model).model_fields[attribute].default:
        return None
    return str(value) if isinstance(value, str) else value


def _amount(milli: int) -> int | float | str:
    """Text where a float would lose a digit."""
    return from_milli(milli) if milli < 10**15 or milli % 1000 == 0 else str(Decimal(milli).scaleb(-3))


def _moment(moment: Moment | None) -> str | None:
    return format_moment(moment) if moment else None


def _duration(duration_ms: int | None) -> str | None:
    return None if duration_ms is None else format_duration(duration_ms)


def _node(node: Node) -> Fields:
    return {
        "pool": node.pool,
        "az": node.az,
        "cloud": node.cloud,
        "address": node.address,
        "labels": dict(node.labels),
        "totalCapacity": _amount(node.capacity_milli),
        "utilizationCap": _amount(node.utilization_cap_milli),
        "totalCores": node.cores,
        **_given(coreIds=list(node.core_ids) or None),
        "totalMemory": node.memory_bytes,
        "gpus": [
            {"index": card.index, "model": card.model, "totalCapacity": _amount(card.capacity_milli)}
            for card in node.gpus
        ],
        "capabilities": [
            _given(name=entry.name, count=entry.count, attributes=dict(entry.attributes), ids=list(entry.ids) or None)
            for entry in node.capabilities
        ],
        "cordoned": node.cordoned,
    }


def _pool(pool: Pool) -> Fields:
    return {
        "name": pool.name,
        "strategy": pool.strategy.value,
        "preemptibleBands": [band.value for band in pool.preemptible_bands],
        "maxLoad": _amount(pool.max_load_milli),
        "minRunTime": format_duration(pool.min_run_ms),
        "holdAfter": format_duration(pool.hold_after_ms),
        "nodeProfiles": [_given(name=profile.node_id, **_node(profile)) for profile in pool.node_profiles],
    }


def _queue(queue: Queue) -> Fields:
    return {
        "name": queue.name,
        "cohort": queue.cohort,
        "quota": write_amounts(queue.quota),
        "borrowingLimit": write_amounts(queue.borrowing_limit),
        "lendingLimit": write_amounts(queue.lending_limit),
        "slack": queue.slack,
    }


def write_amounts(amounts: Amounts) -> Fields:
    """As a queue's `quota` has them."""
    return {resource: each if resource == MEMORY else _amount(each) for resource, each in sorted(amounts.items())}


def _template(template: ProductTemplate) -> Fields:
    parameters = [_given(name=each.name, type=each.type.value, default=each.default) for each in template.parameters]
    return _given(
        name=template.name, version=template.version, parameters=parameters or None, launch=_launch(template.launch)
    )


def _bundle(bundle: Bundle) -> Fields:
    placement = _given(sameNodeDefault=bundle.same_node_default or None, sameAz=_unless_default(bundle, "same_az"))
    return _given(
        bundleId=bundle.bundle_id,
        pool=_unless_default(bundle, "pool"),
        queue=bundle.queue,
        timeZone=bundle.time_zone,
        startDateTime=_moment(bundle.start),
        stopDateTime=_moment(bundle.stop),
        duration=_duration(bundle.duration_ms),
        jobs=[_job(job) for job in bundle.jobs],
        intraReplicaPlacement=placement or None,
        resiliencePolicy=bundle.resilience and _resilience(bundle.resilience),
        onNodeLost=_unless_default(bundle, "on_node_lost"),
    )


def _series(series: Series) -> Fields:
    exceptions = [
        f"{datetime.fromisoformat(each):%Y-%m-%d %H:%M}" if "T" in each else str(date.fromisoformat(each))
        for each in series.exceptions
    ]
    return {
        "seriesId": series.series_id,
        "timeZone": series.time_zone,
        "startDateTime": format_moment(series.local_start).replace("T", " ").removesuffix("Z"),
        "rrule": series.rrule,
        "except": exceptions,
        "duration": format_duration(series.duration_ms),
        "horizon": format_duration(series.horizon_ms),
        "bundle": {key: value for key, value in _bundle(series.bundle).items() if key != "bundleId"},
    }


def _resilience(policy: Resilience) -> Fields:
    return _given(
        pool=policy.pool,
        sameNode=_unless_default(policy, "same_node"),
        sameAz=_unless_default(policy, "same_az"),
        sameCloud=_unless_default(policy, "same_cloud"),
        allowDegraded=policy.allow_degraded or None,
    )


def _job(job: Job) -> Fields:
    elastic = job.max_instances and {"min": job.instances, "max": job.max_instances}
    return _given(
        jobName=job.job_name,
        instances=elastic or _unless_default(job, "instances"),
        nodeSelector=dict(job.node_selector) or None,
        requirements=_requirements(job.requirements),
        coLocateWith=list(job.co_locate_with) or None,
        separateFrom=list(job.separate_from) or None,
        launch=job.launch and _launch(job.launch),
        backup=job.backup and _backup(job.backup),
    )


def _backup(backup: Backup) -> Fields | bool:
    if backup.excluded:
        return False
    return _given(
        requirements=backup.requirements and _requirements(backup.requirements),
        nodeSelector=dict(backup.node_selector) if backup.replaces_selector else None,
        launch=backup.launch and _launch(backup.launch),
    )


def _requirements(needs: Requirements) -> Fields:
    capabilities = [
        _given(name=need.name, count=need.count, attributeMatches=dict(need.attributes) or None)
        for need in needs.capabilities
    ]
    return _given(
        requiredCapacity=_amount(needs.capacity_milli),
        requiredCores=needs.cores or None,
        requiredMemory=needs.memory_bytes or None,
        requiredPorts=list(needs.ports) or None,
        requiredGpuCapacity=_amount(needs.gpu_share_milli) or None,
        requiredGpuModel=list(needs.gpu_models) or None,
        requiredCapabilities=capabilities or None,
        priorityBand=_unless_default(needs, "band"),
    )


def _launch(launch: Launch) -> Fields:
    return _given(
        kind=None if launch.kind is LaunchKind.HOLD else launch.kind.value,
        command=list(launch.command) or None,
        image=launch.image,
        args=list(launch.args) or None,
        volumes=list(launch.volumes) or None,
        ports=list(launch.ports) or None,
        ref=launch.ref and {"name": launch.ref.name, "version": launch.ref.version},
        parameters=dict(launch.parameters) or None,
        env=dict(launch.env) or None,
        tags=dict(launch.tags) or None,
        restart=launch.restart and launch.restart.value,
        stopGrace=_duration(launch.stop_grace_ms),
        readyCheck=launch.ready_check and _ready_check(launch.ready_check),
        startDateTime=_moment(launch.start),
        stopDateTime=_moment(launch.stop),
    )


def _ready_check(check: ReadyCheck) -> Fields:
    if check.command:
        return {"command": list(check.command)}
    return {"tcp": check.port} if check.http_path is None else {"http": check.http_path, "port": check.port}
