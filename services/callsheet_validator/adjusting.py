"""Changes to a booked bundle that leave its document alone, so that applying it again does not undo them."""

from typing import Any

from callsheet.errors import InvalidInput, NotFound
from callsheet.kit.service import Answer, Changes
from callsheet.kit.state import State
from callsheet.model.bundle import Bundle, Job
from callsheet.model.events import EventType, ObjectKind
from callsheet.model.launch import Launch, Moment
from callsheet.model.phase import bundle_status, standing_spec
from callsheet.model.reasons import Reason, ReasonCode
from callsheet.model.records import Placement, Run, Scale, Spec
from callsheet.model.requests import Accepted, Done, Extend, Rescale
from callsheet.model.status import Phase, Result
from callsheet.model.units import MAX_DURATION_MS, MAX_TIME_MS, format_duration
from callsheet.model.windows import begins_ms, job_window, stop_ms


def extend(state: State[Any], request: Extend) -> Answer[Accepted]:
    latest, placement = _spec(state, request.bundle_id), state.get(Placement, request.bundle_id)
    status = bundle_status(latest, placement, state.get(Run, latest.key), state.now_ms)
    accepted = Accepted(kind=ObjectKind.BUNDLE, name=latest.key, result=Result.CHANGED, status=status)
    if status.phase.finished or status.phase in (Phase.STOPPING, Phase.DELETING):
        reason = Reason(code=ReasonCode.WINDOW_PASSED, message=f"it is {status.phase}, so it is too late to extend it")
        return Answer(accepted.replace(result=Result.REJECTED, status=status.replace(rejection=(reason,))))
    # One that has no verdict yet counts, so that two extensions in a row add up.
    base = standing_spec(latest, placement) if status.rejection else latest
    began_ms = (placement and placement.began_ms) or begins_ms(base.bundle, state.now_ms)
    trace = state.trace("extend", base.trace, {"callsheet.bundle": base.key})
    spec = base.replace(
        bundle=_extended(base.bundle, began_ms, request.by_ms),
        document=base.submitted,
        generation=state.sequence + 1,
        extension=base.extension or status.generation >= base.generation,
        edited=base.series is not None,
        trace=trace,
    )
    message = f"extended by {format_duration(request.by_ms)}"
    event = state.event(EventType.BUNDLE_SUBMITTED, spec.key, spec.shard, message, trace=trace)
    return Answer(accepted.replace(generation=spec.generation), Changes(put=[spec], events=[event]))


def rescale(state: State[Any], request: Rescale) -> Answer[Done]:
    spec = standing_spec(_spec(state, request.bundle_id), state.get(Placement, request.bundle_id))
    elastic = {job.job_name for job in spec.bundle.jobs if job.max_instances}
    if others := sorted(request.instances.keys() - elastic):
        raise InvalidInput(f"bundle {spec.key} has no elastic job named {', '.join(others)}")
    scale = Scale(bundle_id=spec.key, generation=state.sequence + 1, instances=request.instances)
    message = ", ".join(f"{job} to {count}" for job, count in sorted(request.instances.items()))
    event = state.event(EventType.BUNDLE_RESCALING, spec.key, spec.shard, message, trace=spec.trace)
    return Answer(Done(changed=True), Changes(put=[scale], events=[event]))


def _spec(state: State[Any], bundle_id: str) -> Spec:
    spec = state.get(Spec, bundle_id)
    if spec is None:
        raise NotFound(f"there is no bundle {bundle_id!r}")
    return spec


def _extended(bundle: Bundle, began_ms: int, by_ms: int) -> Bundle:
    own_ms = stop_ms(bundle, began_ms)
    stops = [job_window(bundle, job, began_ms)[1] for _, job in bundle.replica_jobs()]
    if own_ms is None and None in stops:
        raise InvalidInput(f"bundle {bundle.bundle_id} is open-ended, so it has no stop to move")
    end_ms = own_ms if own_ms in stops else max(filter(None, stops))
    if (end_ms or 0) + by_ms > MAX_TIME_MS or (bundle.duration_ms or 0) + by_ms > MAX_DURATION_MS:
        raise InvalidInput(f"bundle {bundle.bundle_id} cannot run that long")

    def later(launch: Launch | None) -> Launch | None:
        ends_with_it = launch and launch.stop and launch.stop.ms == end_ms
        return (
            launch.replace(stop=Moment(ms=launch.stop.ms + by_ms))
            if launch and launch.stop and ends_with_it
            else launch
        )

    def extended(job: Job) -> Job:
        backup = job.backup and job.backup.replace(launch=later(job.backup.launch))
        return job.replace(launch=later(job.launch), backup=backup)

    return bundle.replace(
        stop=bundle.stop and Moment(ms=bundle.stop.ms + by_ms),
        duration_ms=bundle.duration_ms and bundle.duration_ms + by_ms,
        jobs=tuple(map(extended, bundle.jobs)),
    )
