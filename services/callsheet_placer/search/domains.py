"""Where each task could go if it were the only one, and the bounds that follow from that."""

from collections import Counter
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from callsheet.model.bundle import Replica
from callsheet_placer.ledger.calendar import Ints
from callsheet_placer.ledger.columns import Mask
from callsheet_placer.search import filters
from callsheet_placer.search.need import Need
from callsheet_placer.search.ranking import UNFIT
from callsheet_placer.search.supply import Supply
from callsheet_placer.search.task import Rules, Task


class Domain:
    """Shared by the instances of one job in one replica. For a job that shares its node, the others count too."""

    def __init__(self, supply: Supply, rules: Rules, task: Task, unit: Sequence[Task]) -> None:
        self.task = task
        self.columns = supply.ledger.columns(task.pool)
        ranked = supply.rank(task.pool, task.need, task.window)
        self.scores, self.cards = ranked.scores, ranked.cards
        self._alone_on_node = task.job in rules.apart.get(task.job, ())
        zoned = zoned_nodes(supply, rules, task.pool)
        masks = [] if zoned is None else [zoned]
        if task.avoid:
            avoided = [self.columns.rows.get(node_id, -1) for node_id in task.avoid]
            masks.append(~np.isin(self.columns.every_row, avoided))
        if len(unit) > 1:
            masks += [supply.rank(task.pool, need, each.window).scores < UNFIT for need, each in unit_needs(unit)]
        if masks:
            self.scores = np.where(np.logical_and.reduce(masks), self.scores, UNFIT)

    @cached_property
    def fits(self) -> Mask:
        return self.scores < UNFIT

    @cached_property
    def size(self) -> int:
        return int(np.count_nonzero(self.fits))

    @cached_property
    def copies(self) -> Ints:
        most = 1 if self._alone_on_node else 1 << 20
        return filters.copies(self.columns, self.task.need, self.task.window, self.fits, most)

    def has_room_for(self, count: int, among: Mask | None = None) -> bool:
        fits = self.fits if among is None else self.fits & among
        return bool(np.count_nonzero(fits) >= count or (count > 1 and self.copies[fits].sum() >= count))


def zoned_nodes(supply: Supply, rules: Rules, pool: str) -> Mask | None:
    """Those that name the zone and the cloud, as far as a hard rule is about them."""
    if not rules.about_zones:
        return None
    columns = supply.ledger.columns(pool)
    named = columns.present.copy()
    if rules.one_zone or rules.other_zone:
        named &= columns.az > 0
    if rules.other_cloud:
        named &= columns.cloud > 0
    return named


def unit_needs(unit: Sequence[Task]) -> list[tuple[Need, Task]]:
    """Each need that one node must meet for these tasks, with a task that has its window."""
    movable = [task for task in unit if not task.pinned]
    needs = {(task.need, task.window): task for task in movable}
    for window, count in Counter(task.window for task in movable).items():
        if count > 1:
            alike = [task for task in movable if task.window == window]
            needs[Need.together([task.need for task in alike]), window] = alike[0]
    return [(need, task) for (need, _), task in needs.items()]


def domains_of(supply: Supply, rules: Rules, units: Sequence[Sequence[Task]]) -> dict[tuple[Replica, str], Domain]:
    """Of the tasks that may move."""
    domains: dict[tuple[Replica, str], Domain] = {}
    for unit in units:
        for number, task in enumerate(each for each in unit if not each.pinned):
            if (task.replica, task.job) not in domains:
                domains[task.replica, task.job] = Domain(supply, rules, task, () if number else unit)
    return domains


def plainly_too_many(domains: dict[tuple[Replica, str], Domain], tasks: Sequence[Task]) -> bool:
    """Counts the room for each job, and for all jobs of one shape together."""
    # A task that may stay where it is needs no room in its domain: its node may be cordoned.
    movable = [task for task in tasks if not task.keeps_parts]
    if not all(domains[key].has_room_for(n) for key, n in Counter((t.replica, t.job) for t in movable).items()):
        return True
    shapes: dict[object, list[Task]] = {}
    for task in movable:
        shapes.setdefault((task.pool, task.need, task.window), []).append(task)
    for alike in shapes.values():
        own = [domains[key] for key in dict.fromkeys((task.replica, task.job) for task in alike)]
        if len(own) > 1 and max(domain.size for domain in own) < len(alike):
            fits = np.logical_or.reduce([domain.fits for domain in own])
            if filters.copies(own[0].columns, alike[0].need, alike[0].window, fits, len(alike)).sum() < len(alike):
                return True
    return False
