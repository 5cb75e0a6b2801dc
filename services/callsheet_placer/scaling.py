"""Adds and removes the extra instances of elastic jobs. An extra displaces nothing."""

from callsheet.model.records import Placement, Scale
from callsheet_placer.case import Case
from callsheet_placer.drafting import draft, new_task, superseded
from callsheet_placer.sharing.gaps import fill_gap
from callsheet_placer.trial import Trial


def rescale(trial: Trial, placement: Placement, scale: Scale) -> Placement:
    placement = placement.replace(scaled=scale.generation)
    for job in placement.spec.bundle.jobs:
        if job.max_instances and job.job_name in scale.instances and scale.generation > placement.spec.arrival:
            extras = min(scale.instances[job.job_name], job.max_instances) - job.instances
            have = sorted({each.instance for each in placement.current if each.job == job.job_name and each.extra})
            if extras < len(have):
                placement = _shrink(placement, job.job_name, have[max(0, extras) :], trial.now_ms)
            elif placement.current and not placement.reasons:
                unused = [number for number in range(job.instances, job.max_instances) if number not in have]
                placement = _grow(trial, placement, job.job_name, unused[: extras - len(have)])
            trial.put(placement)
    return placement


def _shrink(placement: Placement, job: str, instances: list[int], now_ms: int) -> Placement:
    going = [each for each in placement.current if each.job == job and each.instance in instances]
    return placement.replace(bookings=(*superseded(going, now_ms), *(b for b in placement.bookings if b not in going)))


def _grow(trial: Trial, placement: Placement, job_name: str, instances: list[int]) -> Placement:
    """As many as fit, in every replica alike: a batch that does not fit is halved."""
    bundle, step = placement.spec.bundle, len(instances)
    while instances and step:
        wanted = draft(trial, placement.spec, placement)
        new = [
            new_task(bundle, replica, job, instance, wanted.began_ms, trial.now_ms)
            for replica, job in bundle.replica_jobs()
            if job.job_name == job_name
            for instance in instances[:step]
        ]
        case, tasks = Case(trial, wanted), [*(task.staying() for task in wanted.as_booked()), *filter(None, new)]
        with case.opened():
            found = (case.fit(tasks).bookings or fill_gap(case, tasks)) if all(new) else None
        if found:
            placement, instances = wanted.booked(found), instances[step:]
            trial.put(placement)
        else:
            step //= 2
    return placement
