"""One bundle in full, and the explanation of why it waits."""

from callsheet.json_views.bundles import booking_json, bundle_json, instance_json, reasons_json
from callsheet.json_views.values import Json, utc
from callsheet.manifest import to_document
from callsheet.model.agent import JobState
from callsheet.model.booking import Booking
from callsheet.model.status import BundleDetail, Explanation, NearestMiss


def detail_json(detail: BundleDetail) -> Json:
    status = detail.status
    return bundle_json(status) | {
        "pool": status.pool,
        "queue": status.queue,
        "band": status.band.value,
        "submitted": utc(detail.submitted_ms),
        "start": utc(status.start_ms),
        "stop": utc(status.stop_ms),
        "rejection": reasons_json(status.rejection),
        "jobs": [_job_json(booking, state) for booking, state in reported_jobs(detail)],
        "traceId": detail.trace_id,
        "manifest": to_document(detail.bundle),
    }


def _job_json(booking: Booking, state: JobState) -> Json:
    return instance_json(booking) | {
        "phase": state.phase.value,
        "attempt": state.attempt,
        "started": utc(state.started_ms),
        "ended": utc(state.ended_ms),
        "exitCode": state.exit_code,
        "message": state.message,
    }


def reported_jobs(detail: BundleDetail) -> list[tuple[Booking, JobState]]:
    states = {state.serial: state for state in detail.jobs}
    return [(booking, states[booking.serial]) for booking in detail.status.bookings if booking.serial in states]


def explanation_json(explanation: Explanation) -> Json:
    miss = explanation.nearest_miss
    return bundle_json(explanation.status) | {
        "rejection": reasons_json(explanation.status.rejection),
        "nearestMiss": _miss_json(miss) if miss else None,
        "held": [booking_json(booking) for booking in explanation.held],
        "earliestStart": utc(explanation.earliest_start_ms),
    }


def _miss_json(miss: NearestMiss) -> Json:
    return {
        "job": miss.job,
        "nodeId": miss.node_id,
        "shortfalls": reasons_json(miss.shortfalls),
        "holders": [
            {"bundleId": holder.bundle_id, "band": holder.band.value} | booking_json(holder.booking)
            for holder in miss.holders
        ],
    }
