"""One bundle in full, and the explanation of why it waits."""

from callsheet.cli.output import Json
from callsheet.cli.text import NOTHING, Line, Table, fields, section
from callsheet.cli.views import bundles
from callsheet.cli.views.times import local, utc
from callsheet.manifest import to_document
from callsheet.model.agent import JobState
from callsheet.model.booking import Booking
from callsheet.model.status import BundleDetail, Explanation, NearestMiss, Phase


def detail_json(detail: BundleDetail) -> Json:
    status = detail.status
    return bundles.bundle_json(status) | {
        "pool": status.pool,
        "queue": status.queue,
        "band": status.band.value,
        "submitted": utc(detail.submitted_ms),
        "start": utc(status.start_ms),
        "stop": utc(status.stop_ms),
        "rejection": bundles.reasons_json(status.rejection),
        "jobs": [_job_json(booking, state) for booking, state in _reported_jobs(detail)],
        "traceId": detail.trace_id,
        "manifest": to_document(detail.bundle),
    }


def _job_json(booking: Booking, state: JobState) -> Json:
    return bundles.instance_json(booking) | {
        "phase": state.phase.value,
        "attempt": state.attempt,
        "started": utc(state.started_ms),
        "ended": utc(state.ended_ms),
        "exitCode": state.exit_code,
        "message": state.message,
    }


def detail_lines(detail: BundleDetail) -> list[Line]:
    status = detail.status
    summary = {
        "Bundle": status.bundle_id,
        "Phase": bundles.phase_text(status.phase),
        "Series": status.series,
        "Pool": status.pool,
        "Queue": status.queue,
        "Band": status.band.value,
        "Submitted": local(detail.submitted_ms),
        "Start": local(status.start_ms, "as soon as it fits"),
        "Stop": local(status.stop_ms),
        "Trace": detail.trace_id,
    }
    jobs = Table("JOB", "REPLICA", "NODE", "STATE", "ATTEMPT", "STARTED", "ENDED", "EXIT", "MESSAGE")
    return [
        *fields(summary.items()),
        *section("Reasons", bundles.reason_lines(status.reasons)),
        *section("The last change was rejected", bundles.reason_lines(status.rejection)),
        *section("Bookings", Table(*bundles.BOOKING_HEADERS).lines(map(bundles.booking_row, status.bookings))),
        *section("Jobs", jobs.lines(_job_row(booking, state) for booking, state in _reported_jobs(detail))),
    ]


def _job_row(booking: Booking, state: JobState) -> list[str]:
    return [
        f"{booking.job}/{booking.instance}",
        booking.replica.value,
        booking.node_id,
        state.phase.value,
        str(state.attempt),
        local(state.started_ms),
        local(state.ended_ms),
        NOTHING if state.exit_code is None else str(state.exit_code),
        state.message,
    ]


def _reported_jobs(detail: BundleDetail) -> list[tuple[Booking, JobState]]:
    states = {state.serial: state for state in detail.jobs}
    return [(booking, states[booking.serial]) for booking in detail.status.bookings if booking.serial in states]


def explanation_json(explanation: Explanation) -> Json:
    miss = explanation.nearest_miss
    return bundles.bundle_json(explanation.status) | {
        "rejection": bundles.reasons_json(explanation.status.rejection),
        "nearestMiss": _miss_json(miss) if miss else None,
        "held": [bundles.booking_json(booking) for booking in explanation.held],
        "earliestStart": utc(explanation.earliest_start_ms),
    }


def _miss_json(miss: NearestMiss) -> Json:
    return {
        "job": miss.job,
        "nodeId": miss.node_id,
        "shortfalls": bundles.reasons_json(miss.shortfalls),
        "holders": [
            {"bundleId": holder.bundle_id, "band": holder.band.value} | bundles.booking_json(holder.booking)
            for holder in miss.holders
        ],
    }


def explanation_lines(explanation: Explanation) -> list[Line]:
    status, miss = explanation.status, explanation.nearest_miss
    ending = "." if status.reasons or status.phase.finished else ", and waits for nothing."
    lines: list[Line] = [
        (f"{status.bundle_id} is ", bundles.phase_text(status.phase), ending),
        *section("Why", bundles.reason_lines(status.reasons)),
        *section("The last change was rejected", bundles.reason_lines(status.rejection)),
    ]
    if miss:
        holders = ([each.bundle_id, each.band.value, *bundles.booking_row(each.booking)] for each in miss.holders)
        lines += section(f"Nearest miss, {miss.job} on {miss.node_id}", [each.message for each in miss.shortfalls])
        lines += section("Held by", Table("BUNDLE", "BAND", *bundles.BOOKING_HEADERS).lines(holders))
    lines += section(
        "Room is held for it", Table(*bundles.BOOKING_HEADERS).lines(map(bundles.booking_row, explanation.held))
    )
    if explanation.earliest_start_ms is not None:
        lines += ["", f"Earliest start that fits: {local(explanation.earliest_start_ms)}"]
    elif status.phase is Phase.PENDING:
        lines += ["", "No later start fits either. Add nodes, ask for less, or delete what holds the room."]
    return lines
