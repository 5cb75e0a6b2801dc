"""`plan`: the real judgement, one spec after another, on a ledger that is put back afterwards."""

import dataclasses
from collections import defaultdict

from callsheet.kit.service import Answer
from callsheet.kit.state import State
from callsheet.model.phase import bundle_status
from callsheet.model.records import Run
from callsheet.model.requests import BundlePage, Plan
from callsheet_placer.desk import Desk
from callsheet_placer.judging import judge
from callsheet_placer.search.ranking import Ranker
from callsheet_placer.trial import Trial


def plan(state: State[Desk], request: Plan) -> Answer[BundlePage]:
    real = state.view.supply
    supply = dataclasses.replace(
        real,
        pools=real.pools | {pool.name: pool for pool in request.pools},
        queues=real.queues | {queue.name: queue for queue in request.queues},
        rankers=defaultdict(Ranker, {pool: ranker.fork() for pool, ranker in real.rankers.items()}),
    )
    with Trial(state, supply) as trial:
        for spec in request.specs:
            old, placement = trial.placement(spec.key), judge(trial, spec)
            supply.observe(old, placement)
            trial.put(placement)
        statuses = [
            bundle_status(spec, trial.placement(spec.key), state.get(Run, spec.key), state.now_ms)
            for spec in request.specs
        ]
    return Answer(BundlePage(bundles=tuple(statuses)))
