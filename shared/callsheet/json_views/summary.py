"""A simulation's summary."""

from callsheet.json_views.bundles import reasons_json
from callsheet.json_views.values import Json, utc
from callsheet.manifest.writing import write_amounts
from callsheet.model.status import BundleStatus
from callsheet.simulation.summary import Displaced, PoolUse, Summary, Wait


def summary_json(summary: Summary) -> Json:
    return {
        "from": utc(summary.start_ms),
        "to": utc(summary.end_ms),
        "phases": {phase.value: count for phase, count in summary.phases.items()},
        "pools": list(map(_pool_json, summary.pools)),
        "waits": list(map(_wait_json, summary.waits)),
        "displacements": list(map(_displaced_json, summary.displacements)),
        "missed": list(map(_missed_json, summary.missed)),
    }


def _pool_json(pool: PoolUse) -> Json:
    return {
        "name": pool.name,
        "nodes": pool.nodes,
        "total": write_amounts({each.resource: each.total for each in pool.resources}),
        "mean": write_amounts({each.resource: each.mean for each in pool.resources}),
        "peak": write_amounts({each.resource: each.peak for each in pool.resources}),
        "peakAt": {each.resource: utc(each.peak_ms) for each in pool.resources},
    }


def _wait_json(wait: Wait) -> Json:
    return {
        "bundleId": wait.bundle_id,
        "band": wait.band.value,
        "due": utc(wait.due_ms),
        "started": utc(wait.started_ms),
        "seconds": wait.waited_ms / 1000,
        "code": wait.reason.code.value,
    }


def _displaced_json(each: Displaced) -> Json:
    return {
        "bundleId": each.bundle_id,
        "by": each.by,
        "at": utc(each.at_ms),
        "moved": each.moved,
        "resumed": utc(each.resumed_ms),
    }


def _missed_json(status: BundleStatus) -> Json:
    return {
        "bundleId": status.bundle_id,
        "band": status.band.value,
        "phase": status.phase.value,
        "start": utc(status.start_ms),
        "reasons": reasons_json(status.reasons),
    }
