"""The kind Bundle."""

import math
from typing import Any

from callsheet.manifest import times, values
from callsheet.manifest.launches import has_reserved_tags, read_launch, without_reserved_tags
from callsheet.manifest.shapes import Invalid, Key, Scope, Shape, list_of
from callsheet.model.bundle import (
    MAX_INSTANCES,
    MAX_JOBS,
    Affinity,
    Backup,
    Band,
    Bundle,
    CapabilityNeed,
    Job,
    OnNodeLost,
    Requirements,
    Resilience,
    Sharing,
)
from callsheet.model.node import MAX_CORES, MAX_ENTRIES, MAX_SLOTS
from callsheet.model.ports import parse_port

_STAND_IN_JOB = Job(job_name=values.UNNAMED, requirements=Requirements(capacity_milli=0))
STAND_IN_BUNDLE = Bundle(bundle_id=values.UNNAMED, jobs=(_STAND_IN_JOB,))

_capability_need = Shape(
    {
        "name": Key("name", values.capability_name, "norsk.io/decklink", values.UNNAMED),
        "count": Key("count", values.whole(0, MAX_SLOTS)),
        "attributeMatches": Key("attributes", values.text_mapping),
    }
).into(CapabilityNeed)
_requirements = Shape(
    {
        "requiredCapacity": Key("capacity_milli", values.requested_amount, "4", 0),
        "requiredCores": Key("cores", values.whole(0, MAX_CORES)),
        "requiredMemory": Key("memory_bytes", values.memory(math.ceil)),
        "requiredPorts": Key("ports", list_of(values.parsed(parse_port, "write it like 9000/udp"))),
        "requiredGpuCapacity": Key("gpu_share_milli", values.requested_amount, stand_in=1),
        "requiredGpuModel": Key("gpu_models", list_of(values.filled_text)),
        "requiredCapabilities": Key("capabilities", list_of(_capability_need, MAX_ENTRIES)),
        "priorityBand": Key("band", values.choice(Band)),
    }
).into(Requirements)

_instance_count = values.whole(0, MAX_INSTANCES)
_ELASTIC = Shape(
    {
        "min": Key("instances", _instance_count),
        "max": Key("max_instances", values.whole(1, MAX_INSTANCES), "8"),
    }
)


def _instances(value: Any, scope: Scope) -> dict[str, Any]:
    return _ELASTIC.fields(value, scope) if isinstance(value, dict) else {"instances": _instance_count(value, scope)}


_BACKUP = Shape(
    {
        "requirements": Key("requirements", _requirements),
        "nodeSelector": Key("node_selector", values.text_mapping, empty_is_mapping=True),
        "launch": Key("launch", read_launch),
    }
)


def _backup(value: Any, scope: Scope) -> Backup | None:
    if isinstance(value, str | bool):
        return None if values.flag(value, scope) else Backup(excluded=True)
    fields = _BACKUP.fields(value, scope)
    return Backup(replaces_selector="node_selector" in fields, **fields)


_job_names = list_of(values.name, MAX_JOBS, stand_in=values.UNNAMED)
_JOB = Shape(
    {
        "jobName": Key("job_name", values.name, "encode", values.UNNAMED),
        "instances": Key("counts", _instances),
        "nodeSelector": Key("node_selector", values.text_mapping),
        "requirements": Key("requirements", _requirements, "{requiredCapacity: 4}", _STAND_IN_JOB.requirements),
        "coLocateWith": Key("co_locate_with", _job_names),
        "separateFrom": Key("separate_from", _job_names),
        "launch": Key("launch", read_launch),
        "backup": Key("backup", _backup),
    }
)


def _job(value: Any, scope: Scope) -> Job:
    fields = _JOB.fields(value, scope)
    counts = fields.pop("counts", {})
    return Job(**fields, **counts)


_job_list = list_of(_job, MAX_JOBS, stand_in=_STAND_IN_JOB)


def _jobs(value: Any, scope: Scope) -> tuple[Job, ...]:
    if not (jobs := _job_list(value, scope)):
        raise Invalid("the bundle has no jobs", "list at least one")
    return jobs


_sharing = values.choice(Sharing)
_PLACEMENT = Shape(
    {
        "sameNodeDefault": Key("same_node_default", values.flag),
        "sameAz": Key("same_az", values.choice(Affinity)),
    }
)
_resilience = Shape(
    {
        "pool": Key("pool", values.name),
        "sameNode": Key("same_node", _sharing),
        "sameAz": Key("same_az", _sharing),
        "sameCloud": Key("same_cloud", _sharing),
        "allowDegraded": Key("allow_degraded", values.flag),
    }
).into(Resilience)
_CONTENT_KEYS = {
    "pool": Key("pool", values.name),
    "queue": Key("queue", values.name),
    "jobs": Key("jobs", _jobs, "[{jobName: encode, requirements: {requiredCapacity: 4}}]", (_STAND_IN_JOB,)),
    "intraReplicaPlacement": Key("placement", _PLACEMENT.fields),
    "resiliencePolicy": Key("resilience", _resilience, stand_in=Resilience(), empty_is_mapping=True),
    "onNodeLost": Key("on_node_lost", values.choice(OnNodeLost)),
}
_REPEATED_BUNDLE = Shape(_CONTENT_KEYS, ignored=("kind",))
_BUNDLE = Shape(
    {
        "bundleId": Key("bundle_id", values.name, "cup-final", values.UNNAMED),
        **_CONTENT_KEYS,
        "startDateTime": Key("start", times.moment),
        "stopDateTime": Key("stop", times.moment),
        "duration": Key("duration_ms", times.positive_duration),
    },
    ignored=("kind", "timeZone"),
)


def read_bundle(document: dict[str, Any], scope: Scope) -> Bundle:
    time_zone = times.enter_zone(document, scope)
    return _bundle(_BUNDLE.fields(document, scope) | {"time_zone": time_zone}, scope)


def read_repeated_bundle(value: Any, scope: Scope) -> Bundle:
    """A series' `bundle`, which has no id and no window of its own."""
    fields = _REPEATED_BUNDLE.fields(value, scope) | {"bundle_id": values.UNNAMED}
    # Every occurrence has a stop, which decides what reserved tags mean.
    return _bundle(fields | {"duration_ms": 1}, scope).replace(duration_ms=None)


def _bundle(fields: dict[str, Any], scope: Scope) -> Bundle:
    placement = fields.pop("placement", {})
    bundle = Bundle(**fields, **placement)
    if not any(job.launch or job.backup for job in bundle.jobs):
        return bundle
    return bundle.replace(jobs=tuple(_settled(position, bundle, scope) for position in range(len(bundle.jobs))))


def _settled(position: int, bundle: Bundle, scope: Scope) -> Job:
    """A job, with what depends on the rest of its bundle worked out."""
    job = bundle.jobs[position]
    backup = job.backup
    if backup and not backup.excluded and not bundle.resilience:
        hint = "add resiliencePolicy: {} for a backup replica"
        scope.warn("it has no effect without a resiliencePolicy", hint, "jobs", position, "backup")
    open_ended = not (bundle.stop or bundle.duration_ms or (job.launch and job.launch.stop))
    if job.launch and has_reserved_tags(job.launch):
        launch = without_reserved_tags(job.launch, scope, ("jobs", position, "launch"), takes_stop=open_ended)
        job = job.replace(launch=launch)
    if backup and backup.launch and has_reserved_tags(backup.launch):
        steps = ("jobs", position, "backup", "launch")
        launch = without_reserved_tags(backup.launch, scope, steps, takes_stop=open_ended)
        job = job.replace(backup=backup.replace(launch=launch))
    return job
