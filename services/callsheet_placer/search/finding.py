"""One search from start to end: with the soft rules if that can be done, and else without."""

import contextlib
from collections.abc import Sequence
from typing import NamedTuple

from callsheet.model.booking import Booking
from callsheet.model.bundle import Affinity, Bundle
from callsheet_placer.search.backtracking import Search
from callsheet_placer.search.ranking import best_row
from callsheet_placer.search.room import Room
from callsheet_placer.search.supply import Supply
from callsheet_placer.search.task import Budget, OutOfSteps, Rules, Task


class Found(NamedTuple):
    bookings: dict[Task, Booking] | None
    gave_up: bool = False
    """The budget ran out, so there may be a placement all the same."""


def rules_of(bundle: Bundle) -> Rules:
    return Rules.of(bundle, one_zone=bundle.same_az is Affinity.HARD)


def find(supply: Supply, bundle: Bundle, tasks: Sequence[Task], budget: int | None = None) -> Found:
    # Placing a task costs a step or two without any backing up, which a large bundle should not pay for.
    budget = budget or supply.search_budget
    steps = budget + 4 * len(tasks)
    if len(tasks) == 1 and (booking := _on_best_node(supply, bundle, tasks[0], steps)):
        return Found({tasks[0]: booking})
    rules = rules_of(bundle)
    soft = bundle.same_az is Affinity.SOFT and len(tasks) > len({task.replica for task in tasks})
    # For what is booked already, staying put matters more than one zone.
    if soft and not any(task.previous for task in tasks):
        with contextlib.suppress(OutOfSteps):
            search = Search(supply, rules._replace(one_zone=True), tasks, Budget(steps - budget * 3 // 4))
            if (bookings := search.run()) is not None:
                return Found(bookings)
    try:
        return Found(Search(supply, rules, tasks, Budget(steps), prefer_one_zone=soft).run())
    except OutOfSteps:
        return Found(None, gave_up=True)


def _on_best_node(supply: Supply, bundle: Bundle, task: Task, steps: int) -> Booking | None:
    """What the search would try first for a lone new task under no rule. Setting one up costs more than that try."""
    if task.previous or task.avoid or bundle.resilience or bundle.same_az is Affinity.HARD:
        return None
    ranked = supply.rank(task.pool, task.need, task.window)
    if (row := best_row(ranked.scores)) >= 0:
        with contextlib.suppress(OutOfSteps):
            room = Room(supply.ledger.columns(task.pool), row, sorted(task.window), Budget(steps))
            return next(room.bookings(task, int(ranked.cards[row])), None)
    return None
