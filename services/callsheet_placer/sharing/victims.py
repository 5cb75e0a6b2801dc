"""Finds the fewest bookings whose absence lets a bundle fit. It proves the whole placement, and changes nothing."""

import itertools
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from math import comb

from callsheet.model.booking import Booking
from callsheet_placer.case import Case
from callsheet_placer.ledger.hold import Hold
from callsheet_placer.search.finding import rules_of
from callsheet_placer.search.task import Task
from callsheet_placer.sharing.prospects import Prospects, prospects

KeyOf = Callable[[Hold], Hashable | None]
"""Holds with one key go together. None: the hold is not to be had."""

_MAX_SETS_TRIED = 200
_MAX_SMALLER_TRIED = 8
_NODES_COMPARED = 16


@dataclass(frozen=True, eq=False)
class Victim:
    holds: tuple[Hold, ...]

    @property
    def bundle_id(self) -> str:
        return self.holds[0].owner.bundle_id

    @cached_property
    def claim(self) -> tuple[bool, int, int, int, int]:
        """Whoever sorts first is spared first. Sparing the small keeps the victims few."""
        owner, bookings = self.holds[0].owner, [hold.booking for hold in self.holds]
        size = (sum(each.cards_milli for each in bookings), sum(each.capacity_milli for each in bookings))
        return bookings[0].extra, owner.band.rank, *size, owner.arrival

    @property
    def harm(self) -> tuple[bool, int, int, int]:
        extra, rank, cards, capacity, _ = self.claim
        return not extra, -rank, cards, capacity


class Eviction:
    """Use it while the case is opened."""

    def __init__(self, case: Case, tasks: Sequence[Task], key_of: KeyOf, node_ids: Iterable[str]) -> None:
        self._case, self._ledger, self._tasks, self._key_of = case, case.ledger, tasks, key_of
        self._node_ids = node_ids
        self._windows = list(dict.fromkeys(task.window for task in tasks))
        self._ranked: list[Prospects] = []
        self._cohort: list[Victim] = []
        """Looked at only once quota has been missing."""
        self._victims: dict[Hashable, Victim] = {}
        self._units = [unit for unit in rules_of(case.bundle).units(tasks) if not all(task.fixed for task in unit)]

    def enough(self) -> tuple[dict[Task, Booking], list[Victim]] | None:
        """A placement, and victims that leave room for it, though some may be needless."""
        self._ranked = self._rank_nodes()
        count, tried = len(self._units), None
        while True:
            victims = self._on_best_nodes(count)
            if victims != tried and (found := self._try(victims)):
                return found
            if all(len(nodes.best(count + 1)) <= count for nodes in self._ranked):
                return None
            count, tried = count * 4, victims

    def fewest(self) -> tuple[dict[Task, Booking], list[Victim]] | None:
        """No victim is needless. Where the candidates are few, no smaller set would do either."""
        found = self.enough()
        if found is None:
            return None
        best = self._spare(*found)
        first = self._ranked[0].best(1) if len(self._units) == 1 else []
        at_least = first[0].victims if first else 1
        if len(best[1]) == 1:
            return self._smaller_than(best[1][0]) or best
        if len(best[1]) <= at_least:
            return best
        candidates = sorted(
            dict.fromkeys([*self._on_best_nodes(_NODES_COMPARED), *found[1]]),
            key=lambda victim: victim.claim,
            reverse=True,
        )
        tried = 0
        for size in range(max(1, at_least), len(best[1])):
            if (tried := tried + comb(len(candidates), size)) > _MAX_SETS_TRIED:
                break
            for victims in itertools.combinations(candidates, size):
                if enough := self._without(victims):
                    return enough
        return best

    def _smaller_than(self, victim: Victim) -> tuple[dict[Task, Booking], list[Victim]] | None:
        """Where one victim will do, let it be one that loses little."""
        here = self._on(hold.booking.node_id for hold in victim.holds)
        by_harm = {each.harm: each for each in sorted((*here, *self._cohort), key=lambda each: each.claim)}
        milder = sorted(harm for harm in by_harm if harm < victim.harm)[-_MAX_SMALLER_TRIED:]
        return next(filter(None, (self._without([by_harm[harm]]) for harm in milder)), None)

    def _without(self, victims: Sequence[Victim]) -> tuple[dict[Task, Booking], list[Victim]] | None:
        with self._ledger.without(_holds(victims)):
            bookings = self._case.fit(self._tasks).bookings
        return None if bookings is None else (bookings, list(victims))

    def _on_best_nodes(self, count: int) -> list[Victim]:
        return self._on(each.node_id for nodes in self._ranked for each in nodes.best(count))

    def _try(self, on_nodes: list[Victim]) -> tuple[dict[Task, Booking], list[Victim]] | None:
        """Adds others of the cohort, ever more at a time, while quota is what is missing."""
        victims, others, step = list(on_nodes), None, 1
        self._ledger.lift(_holds(victims))
        try:
            while (fit := self._case.fit(self._tasks)).excess:
                self._cohort = self._cohort if others else self._in_cohort()
                others = others or iter(self._cohort)
                if not (more := list(itertools.islice(others, step))):
                    return None
                self._ledger.lift(_holds(more))
                victims, step = [*victims, *more], step * 2
            return None if fit.bookings is None else (fit.bookings, victims)
        finally:
            self._ledger.put_back(_holds(victims))

    def _spare(self, bookings: dict[Task, Booking], victims: list[Victim]) -> tuple[dict[Task, Booking], list[Victim]]:
        used = {booking.node_id for booking in bookings.values()}
        order = sorted(victims, key=lambda each: (any(hold.booking.node_id in used for hold in each.holds), each.claim))
        needed = dict.fromkeys(order)
        self._ledger.lift(_holds(order))
        try:
            for victim in order:
                self._ledger.put_back(victim.holds)
                del needed[victim]
                if (still := self._case.fit(self._tasks).bookings) is None:
                    self._ledger.lift(victim.holds)
                    needed[victim] = None
                else:
                    bookings = still
            return bookings, list(needed)
        finally:
            self._ledger.put_back(_holds(needed))

    def _rank_nodes(self) -> list[Prospects]:
        """For each kind of unit."""
        nodes = list(dict.fromkeys(self._node_ids))
        kinds: dict[Hashable, Sequence[Task]] = {}
        for unit in self._units:
            shape = (unit[0].pool, tuple((task.need, task.window) for task in unit))
            kinds.setdefault(unit[0] if any(task.pinned for task in unit) else shape, unit)
        return [prospects(self._ledger, unit, nodes, self._holds_on) for unit in kinds.values()]

    def _holds_on(self, node_id: str) -> list[tuple[Hold, ...]]:
        return [victim.holds for victim in self._on([node_id])]

    def _on(self, node_ids: Iterable[str]) -> list[Victim]:
        return self._among(hold for node_id in node_ids for hold in self._ledger.on_node(node_id))

    def _in_cohort(self) -> list[Victim]:
        account = self._case.account
        assert account is not None, "only a bundle with a queue runs out of quota"
        holds = (hold for queue in account.circle for hold in self._ledger.usage.holds[queue.name])
        return sorted(self._among(holds), key=lambda victim: victim.claim, reverse=True)

    def _among(self, holds: Iterable[Hold]) -> list[Victim]:
        found: dict[Victim, None] = {}
        for hold in holds:
            if any(map(hold.window.overlaps, self._windows)) and (key := self._key_of(hold)) is not None:
                if key not in self._victims:
                    siblings = self._ledger.of_bundle(hold.owner.bundle_id)
                    self._victims[key] = Victim(
                        tuple(each for each in siblings if each is hold or self._key_of(each) == key)
                    )
                found[self._victims[key]] = None
        return list(found)


def _holds(victims: Iterable[Victim]) -> Iterator[Hold]:
    return (hold for victim in victims for hold in victim.holds)
