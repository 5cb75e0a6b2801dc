"""A bundle's phase is never stored: it follows from its spec, its bookings, the agents' reports and the time."""

from collections.abc import Mapping, Sequence

from callsheet.model.agent import JobPhase, JobState
from callsheet.model.base import Record
from callsheet.model.booking import Booking
from callsheet.model.bundle import Replica
from callsheet.model.reasons import Reason, ReasonCode
from callsheet.model.records import Placement, Run, Spec
from callsheet.model.status import BundleStatus, Phase
from callsheet.model.units import format_time
from callsheet.model.windows import last_chance_ms, stop_ms

_UNDECIDED = (Reason(code=ReasonCode.UNDECIDED, message="stored, and waiting for the placer's verdict"),)
_DID_NOT_AIR = (JobPhase.FAILED, JobPhase.SKIPPED)

Reasons = tuple[Reason, ...]
States = Mapping[int, JobState]


def bundle_refs(bundle_id: str) -> list[tuple[type[Record], str]]:
    """The records that a status is made from."""
    return [(Spec, bundle_id), (Placement, bundle_id), (Run, bundle_id)]


def job_states(run: Run | None) -> dict[int, JobState]:
    """By the serial of their booking."""
    return {job.serial: job for job in run.jobs} if run else {}


def standing_spec(spec: Spec, placement: Placement | None) -> Spec:
    """A change is only a proposal until the placer accepts it."""
    return placement.spec if placement and placement.spec.arrival == spec.arrival else spec


def bundle_status(spec: Spec, placement: Placement | None, run: Run | None, now_ms: int) -> BundleStatus:
    bundle, states = standing_spec(spec, placement).bundle, job_states(run)
    phase, reasons = _phase(spec, placement, states, now_ms)
    began_ms = placement.began_ms if placement else None
    start_ms = began_ms or (bundle.start.ms if bundle.start else None)
    return BundleStatus(
        bundle_id=spec.bundle_id,
        series=spec.series,
        pool=bundle.pool,
        band=bundle.band,
        phase=phase,
        reasons=reasons,
        bookings=placement.bookings if placement else (),
        start_ms=start_ms,
        stop_ms=None if bundle.duration_ms and began_ms is None else stop_ms(bundle, began_ms or 0),
        generation=spec.generation if spec.refusal else placement.generation if placement else 0,
        rejection=placement.rejection if placement and placement.generation == spec.generation else (),
    )


def _phase(spec: Spec, placement: Placement | None, states: States, now_ms: int) -> tuple[Phase, Reasons]:
    if spec.deleting:
        return Phase.DELETING, ()
    if spec.refusal:
        return Phase.REFUSED, spec.refusal
    if placement is None or placement.spec.arrival != spec.arrival:
        return Phase.PENDING, _UNDECIDED
    if bookings := placement.current:
        return _booked_phase(bookings, placement.reasons, states, now_ms)
    deadline_ms = last_chance_ms(placement.spec.bundle)
    if deadline_ms is not None and deadline_ms <= now_ms:
        passed = Reason(code=ReasonCode.WINDOW_PASSED, message=f"no room came before {format_time(deadline_ms)}")
        return Phase.MISSED, (passed, *placement.reasons)
    return Phase.PENDING, placement.reasons


def _booked_phase(bookings: Sequence[Booking], missing: Reasons, states: States, now_ms: int) -> tuple[Phase, Reasons]:
    troubles: list[Reason] = []
    live: set[Phase] = set()
    for booking in bookings:
        state = states.get(booking.serial)
        if state and state.phase in (*_DID_NOT_AIR, JobPhase.RESTARTING):
            troubles.append(_trouble(booking, state))
        if state and state.phase.ended:
            continue
        if booking.ended_by(now_ms) or (state and state.phase is JobPhase.STOPPING):
            live.add(Phase.STOPPING)
        elif state and state.phase is JobPhase.RUNNING:
            live.add(Phase.RUNNING)
        else:
            live.add(Phase.STARTING if state or booking.from_ms <= now_ms else Phase.BOOKED)
    if not live:
        return (Phase.COMPLETED, ()) if _aired(bookings, states) else (Phase.FAILED, (*missing, *troubles))
    if live == {Phase.STOPPING}:
        return Phase.STOPPING, ()
    if missing or troubles:
        return Phase.DEGRADED, (*missing, *troubles)
    return next(phase for phase in (Phase.STARTING, Phase.RUNNING, Phase.STOPPING, Phase.BOOKED) if phase in live), ()


def _aired(bookings: Sequence[Booking], states: States) -> bool:
    """Whether every job ran to its end in one replica or the other."""
    aired = {(each.job, each.instance) for each in bookings if states[each.serial].phase not in _DID_NOT_AIR}
    return all((each.job, each.instance) in aired for each in bookings if each.replica is Replica.PRIMARY)


def _trouble(booking: Booking, state: JobState) -> Reason:
    who = f"{booking.label} on {booking.node_id}"
    if state.phase is JobPhase.SKIPPED:
        return Reason(code=ReasonCode.JOB_FAILED, message=f"{who} never started before its booking ended")
    cause = state.message or f"exit code {state.exit_code}"
    if state.phase is JobPhase.RESTARTING:
        return Reason(code=ReasonCode.JOB_RESTARTING, message=f"{who} is restarting: {cause}")
    return Reason(code=ReasonCode.JOB_FAILED, message=f"{who} failed: {cause}")
