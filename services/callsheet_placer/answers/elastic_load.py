"""What the autoscaler asks. The placer answers, so that nobody else has to follow every booking."""

import math
from collections import Counter

import numpy as np

from callsheet.kit.service import Answer
from callsheet.kit.state import State
from callsheet.model import queue as resources
from callsheet.model.bundle import Bundle, Job, Replica
from callsheet.model.elastic import AskElasticLoad, Draw, ElasticJob, ElasticLoad, Gauge, Size, SizesFit, TrySizes
from callsheet.model.records import Placement, Scale
from callsheet.model.windows import job_window
from callsheet_placer.desk import Desk
from callsheet_placer.ledger import layout
from callsheet_placer.ledger.axis import Window
from callsheet_placer.scaling import extras_of, may_grow, resize
from callsheet_placer.search.need import Need
from callsheet_placer.search.supply import Supply
from callsheet_placer.sharing.quota import asked_by
from callsheet_placer.trial import Trial
from callsheet_placer.upkeep import brought_up_to_date

_COLUMNS = {
    resources.CAPACITY: (layout.CAPACITY, 1),
    resources.MEMORY: (layout.MEMORY, 1),
    resources.CORES: (layout.CORES, 1000),
}
_MOST = 2**63 - 1


def elastic_load(state: State[Desk], _: AskElasticLoad) -> Answer[ElasticLoad]:
    desk, now_ms = state.view, state.now_ms
    if desk.elastic and desk.has_arrivals():
        return Answer(ElasticLoad(undecided=True))
    trial, jobs, starts = Trial(state, desk.supply), [], []
    for placement in sorted(desk.elastic.values(), key=lambda each: (each.spec.bundle.band.rank, each.spec.arrival)):
        bundle = placement.spec.bundle
        for job in (each for each in bundle.jobs if each.max_instances):
            start_ms, stop_ms = job_window(bundle, job, placement.began_ms or 0)
            if start_ms > now_ms:
                starts.append(start_ms)
            elif stop_ms is None or now_ms < stop_ms:
                if (scale := state.get(Scale, placement.key)) and scale.generation > placement.scaled:
                    return Answer(ElasticLoad(undecided=True))
                jobs.append(_elastic_job(trial, placement, job))
    jobs = [job for job in jobs if job.may_grow or job.instances > job.min_instances]
    drawn_on = dict.fromkeys((draw.pool, draw.resource) for job in jobs for draw in job.draws)
    gauges = tuple(_gauge(desk.supply, pool, resource) for pool, resource in drawn_on)
    return Answer(ElasticLoad(jobs=tuple(jobs), gauges=gauges, next_start_ms=min(starts, default=None)))


def try_sizes(state: State[Desk], request: TrySizes) -> Answer[SizesFit]:
    fits = []
    for option in request.options:
        with Trial(state, state.view.supply) as trial:
            fits.append(all(_reaches(trial, size) for size in option.sizes))
    return Answer(SizesFit(fits=tuple(fits)))


def _reaches(trial: Trial, size: Size) -> bool:
    placement = trial.placement(size.bundle_id)
    job = placement.spec.bundle.job(size.job, Replica.PRIMARY) if placement else None
    if placement is None or job is None or placement.spec.deleting:
        return False
    placement = resize(trial, brought_up_to_date(trial, placement), job, size.instances)
    return job.instances + len(extras_of(placement, job, trial.now_ms)) == size.instances


def _elastic_job(trial: Trial, placement: Placement, job: Job) -> ElasticJob:
    return ElasticJob(
        bundle_id=placement.key,
        job=job.job_name,
        min_instances=job.instances,
        max_instances=job.max_instances or job.instances,
        instances=job.instances + len(extras_of(placement, job, trial.now_ms)),
        draws=_draws(trial.supply, placement.spec.bundle, job.job_name),
        may_grow=may_grow(trial, placement, job),
    )


def _draws(supply: Supply, bundle: Bundle, job_name: str) -> tuple[Draw, ...]:
    """A share counts as its part of the smallest card that could hold it, so that growing never overshoots."""
    amounts = Counter[tuple[str, str]]()
    for replica, job in bundle.replica_jobs():
        if job.job_name == job_name:
            pool, need = bundle.pool_of(replica), Need.of(job)
            cards = supply.ledger.columns(pool).card_types
            sizes = [size for model, size in cards if size >= max(1, need.share) and model in (need.models or [model])]
            for resource, amount in asked_by(need, min(sizes, default=1000)):
                amounts[pool, resource] += math.ceil(amount)
    return tuple(Draw(pool=pool, resource=resource, amount=amount) for (pool, resource), amount in amounts.items())


def _gauge(supply: Supply, pool: str, resource: str) -> Gauge:
    ledger = supply.ledger
    columns = ledger.columns(pool)
    rows = np.flatnonzero(columns.present & ~columns.lost)
    with ledger.without(ledger.reserved):
        totals = columns.limits[rows]
        used = totals - columns.free(Window(0, ledger.now_ms + 1), rows)
    # Python's integers, since a large pool's bytes may not add up within 64 bits.
    if resource == resources.GPU:
        sizes, taken = totals[:, columns.layout.cards], used[:, columns.layout.cards]
        amounts = (taken[sizes > 0] * 1000 // sizes[sizes > 0]).tolist(), [1000] * int((sizes > 0).sum())
    elif resource in _COLUMNS:
        column, scale = _COLUMNS[resource]
        amounts = (used[:, column] * scale).tolist(), (totals[:, column] * scale).tolist()
    else:
        named, entries = columns.suitable_entries(resource, ())[rows], columns.layout.entries
        amounts = (used[:, entries][named] * 1000).tolist(), (totals[:, entries][named] * 1000).tolist()
    limit = sum(amounts[1]) * supply.pool(pool).max_load_milli // 1000
    return Gauge(pool=pool, resource=resource, used=min(sum(amounts[0]), _MOST), limit=min(limit, _MOST))
