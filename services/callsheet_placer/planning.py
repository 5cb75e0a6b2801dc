"""`plan`: the real judgement, one spec after another, on a ledger that is put back afterwards."""

import dataclasses
from collections import defaultdict

from callsheet.kit.service import Answer
from callsheet.kit.state import State
from callsheet.model.phase import bundle_status, job_states
from callsheet.model.records import Placement, Run
from callsheet.model.requests import BundlePage, Plan
from callsheet_placer.desk import Desk
from callsheet_placer.judging import judge
from callsheet_placer.search.ranking import Ranker


def plan(state: State[Desk], request: Plan) -> Answer[BundlePage]:
    real, ledger = state.view.supply, state.view.ledger
    supply = dataclasses.replace(
        real,
        pools=real.pools | {pool.name: pool for pool in request.pools},
        rankers=defaultdict(Ranker, {pool: ranker.fork() for pool, ranker in real.rankers.items()}),
    )
    statuses = []
    try:
        for spec in request.specs:
            old, run = state.get(Placement, spec.key), state.get(Run, spec.key)
            placement = judge(supply, spec, old, job_states(run))
            supply.observe(old, placement)
            ledger.set_bookings(spec.key, placement.spec.bundle.band, placement.bookings)
            statuses.append(bundle_status(spec, placement, run, state.now_ms))
    finally:
        for spec in request.specs:
            old = state.get(Placement, spec.key)
            ledger.set_bookings(spec.key, (old.spec if old else spec).bundle.band, old.bookings if old else ())
    return Answer(BundlePage(bundles=tuple(statuses)))
