"""Records what agents report. Reports may be repeated, late or out of order."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from callsheet.kit.service import Answer, Changes
from callsheet.kit.state import State
from callsheet.model.agent import Assignments, JobPhase, JobState, Report, ReportAck
from callsheet.model.booking import Booking
from callsheet.model.events import Event, EventType
from callsheet.model.phase import job_states
from callsheet.model.records import Placement, Revision, Run
from callsheet.store.interface import Ref


def report_reads(report: Report) -> Iterator[Ref]:
    yield Revision, report.node_id
    for job in report.jobs:
        yield from ((Placement, job.bundle_id), (Run, job.bundle_id))


def record_report(state: State[Any], report: Report) -> Answer[ReportAck]:
    revision = state.get(Revision, report.node_id)
    behind = revision is not None and report.revision < revision.revision
    ack = ReportAck(now_ms=state.now_ms, assignments=state.get(Assignments, report.node_id) if behind else None)
    by_bundle: defaultdict[str, list[JobState]] = defaultdict(list)
    for job in report.jobs:
        by_bundle[job.bundle_id].append(job)
    runs: list[Run] = []
    events: list[Event] = []
    for bundle_id, jobs in by_bundle.items():
        placement = state.get(Placement, bundle_id)
        if placement is None:
            continue
        bookings = {booking.serial: booking for booking in placement.bookings}
        states = job_states(state.get(Run, bundle_id))
        news = [
            job
            for job in jobs
            if job.serial in bookings
            and bookings[job.serial].node_id == report.node_id
            and _is_news(job, states.get(job.serial))
        ]
        for job in news:
            events.append(_event(state, placement, bookings[job.serial], states.get(job.serial), job))
            states[job.serial] = job
        if news:
            runs.append(Run(bundle_id=bundle_id, jobs=tuple(job for job in states.values() if job.serial in bookings)))
    return Answer(ack, Changes(put=runs, events=events))


def _is_news(job: JobState, known: JobState | None) -> bool:
    if known is None:
        return True
    if job.phase.ended != known.phase.ended:
        # An end is final. It counts whatever its step, which an agent that lost its disk has forgotten.
        return job.phase.ended
    # Such an agent also believes that it skipped a job whose end is known.
    return job.step > known.step and not (known.phase.ended and job.phase is JobPhase.SKIPPED)


def _event(state: State[Any], placement: Placement, booking: Booking, known: JobState | None, job: JobState) -> Event:
    if job.phase.ended:
        event_type = EventType.JOB_ENDED
    elif job.phase is JobPhase.RESTARTING:
        event_type = EventType.JOB_EXITED
    elif job.phase is JobPhase.STOPPING:
        event_type = EventType.JOB_STOPPING
    else:
        launched_before = known is not None and known.attempt == job.attempt
        event_type = EventType.JOB_READY if launched_before else EventType.JOB_STARTED
    message = f"{booking.label} on {booking.node_id}: {job.phase}" + (f" ({job.message})" if job.message else "")
    return state.event(event_type, placement.key, placement.spec.shard, message, trace=placement.trace)
