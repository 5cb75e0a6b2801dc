"""The fleet as a search sees it: the ledger, with the pools and queues that govern it."""

from collections import defaultdict
from dataclasses import dataclass, field
from functools import lru_cache

import numpy as np

from callsheet.model.bundle import Band
from callsheet.model.pool import Pool
from callsheet.model.queue import Queue
from callsheet.model.records import Placement
from callsheet_placer.ledger.axis import Window
from callsheet_placer.ledger.hold import Hold
from callsheet_placer.ledger.ledger import Ledger
from callsheet_placer.search.need import Need
from callsheet_placer.search.ranking import UNFIT, Ranked, Ranker


@dataclass
class Supply:
    search_budget: int
    ledger: Ledger = field(default_factory=Ledger)
    pools: dict[str, Pool] = field(default_factory=dict)
    queues: dict[str, Queue] = field(default_factory=dict)
    rankers: defaultdict[str, Ranker] = field(default_factory=lambda: defaultdict(Ranker))

    def pool(self, name: str) -> Pool:
        return self.pools.get(name) or _default_pool(name)

    def is_preemptible(self, pools: tuple[str, str], band: Band | None) -> bool:
        """None stands for an elastic extra."""
        return band is None or all(band in self.pool(name).preemptible_bands for name in pools)

    def may_lose(self, hold: Hold) -> bool:
        return self.is_preemptible(hold.owner.pools, None if hold.booking.extra else hold.owner.band)

    def circle(self, queue: Queue) -> list[Queue]:
        """The queues that lend to each other, this one included."""
        return [each for each in self.queues.values() if each.circle == queue.circle]

    def observe(self, before: Placement | None, after: Placement | None) -> None:
        """Keep each pool's picture of what is asked for equal to the bundles that are stored."""
        old, new = (each.spec.bundle if each else None for each in (before, after))
        if old is new or old == new:
            return
        for bundle, sign in ((old, -1), (new, 1)):
            if bundle:
                for replica, job in bundle.replica_jobs():
                    self.rankers[bundle.pool_of(replica)].observe(Need.of(job), sign * job.instances)

    def rank(self, pool: str, need: Need, window: Window) -> Ranked:
        columns = self.ledger.columns(pool)
        ranked = self.rankers[pool].rank(columns, self.pool(pool).strategy, need, window)
        if need.ports:
            return Ranked(np.where(columns.ports_busy(need.ports, window), UNFIT, ranked.scores), ranked.cards)
        return ranked


@lru_cache(maxsize=1024)
def _default_pool(name: str) -> Pool:
    return Pool(name=name)
