"""Places tasks one at a time, the scarcest first, and backs up when one has nowhere to go.

Given the steps, it finds a placement whenever there is one. It skips only choices that are the same as one that
has failed: a like node, a like zone, or two instances of a job changing places. After many dead ends it starts
over with the jobs that ran into them, so that it does not try every order of the easy ones around a hard one.
"""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from callsheet.model.booking import Booking
from callsheet.model.bundle import Replica
from callsheet.model.pool import Strategy
from callsheet_placer.ledger.calendar import Ints
from callsheet_placer.ledger.columns import Columns, Mask
from callsheet_placer.search.domains import Domain, domains_of, plainly_too_many
from callsheet_placer.search.ranking import COST_SHIFT, FULL, UNFIT, best_row
from callsheet_placer.search.room import Room
from callsheet_placer.search.supply import Supply
from callsheet_placer.search.task import Budget, Rules, Task

_OTHER = {Replica.PRIMARY: Replica.BACKUP, Replica.BACKUP: Replica.PRIMARY}
_ANOTHER_ZONE = 2**61
_FIRST_PATIENCE = 8


class _Place(NamedTuple):
    task: Task
    row: int
    booking: Booking


class Search:
    def __init__(
        self, supply: Supply, rules: Rules, tasks: Sequence[Task], budget: Budget, *, prefer_one_zone: bool = False
    ) -> None:
        self._supply = supply
        self._rules = rules
        self._budget = budget
        self._prefer_one_zone = prefer_one_zone
        self._units = rules.units(tasks)
        self._domains = domains_of(supply, rules, self._units)
        self._edges = sorted({edge for task in tasks for edge in task.window})
        self._dead_ends: dict[tuple[Replica, str], int] = {}
        self._start_over()

    def _start_over(self) -> None:
        units = sorted(self._units, key=self._scarcity) if len(self._units) > 1 else self._units
        self._tasks = sorted((task for unit in units for task in unit), key=lambda task: not task.pinned)
        self._rooms: dict[tuple[str, int], Room] = {}
        self._placed: list[_Place] = []
        self._rows: defaultdict[tuple[Replica, str], list[int]] = defaultdict(list)
        """Where each job is so far."""
        self._zones: dict[Replica, list[tuple[int, int]]] = {Replica.PRIMARY: [], Replica.BACKUP: []}
        """The codes of each replica's zones and clouds so far."""
        self._failed_rows: defaultdict[tuple[Replica, str], list[int]] = defaultdict(list)
        """Where an earlier instance of the job led nowhere."""

    def run(self) -> dict[Task, Booking] | None:
        """Raises `OutOfSteps`."""
        if len(self._tasks) > 1 and plainly_too_many(self._domains, self._tasks):
            return None
        choices: list[Iterator[bool]] = []
        patience = _FIRST_PATIENCE
        while len(self._placed) < len(self._tasks):
            task = self._tasks[len(choices)]
            choices.append(self._choose(task))
            if next(choices[-1], False):
                continue
            self._dead_ends[task.replica, task.job] = self._dead_ends.get((task.replica, task.job), 0) + 1
            if len(self._domains) > 1 and sum(self._dead_ends.values()) == patience:
                choices, patience = [], patience * 4
                self._start_over()
                continue
            while not next(choices[-1], False):
                choices.pop()
                if not choices:
                    return None
        return {place.task: place.booking for place in self._placed}

    def _scarcity(self, unit: list[Task]) -> tuple[bool, int, int, int, int]:
        """Those that may stay where they are go first, so that newcomers do not push them out."""
        sizes = [self._domains[task.replica, task.job].size for task in unit if not task.pinned]
        need = unit[0].need
        dead_ends = sum(self._dead_ends.get(key, 0) for key in {(task.replica, task.job) for task in unit})
        return (
            not unit[0].keeps_parts,
            -dead_ends,
            min(sizes, default=0),
            -need.cards * 1000 - need.share,
            -need.capacity,
        )

    def _choose(self, task: Task) -> Iterator[bool]:
        """Each time that it yields, the task stands in another place."""
        columns = self._supply.ledger.columns(task.pool)
        old_row = self._old_row(task, columns)
        if old_row is not None and (kept := self._keep(task, columns, old_row)):
            yield from self._stand(task, columns, old_row, kept)
        if task.pinned:
            return
        domain, failed_rows = self._domains[task.replica, task.job], self._failed_rows[task.replica, task.job]
        failed_before, failed_alike = len(failed_rows), set[Hashable]()
        for row in self._candidates(task, domain, old_row):
            self._budget.spend()
            room = self._room(task.pool, columns, row)
            if failed_alike and not room.tasks and self._likeness(task, row, room) in failed_alike:
                continue
            for booking in room.bookings(task, int(domain.cards[row])):
                requests = room.device_requests
                yield from self._stand(task, columns, row, booking)
                if room.device_requests == requests:
                    break  # No later task looked at this node's parts, so others would change nothing.
            if task.previous is None:
                failed_rows.append(row)
            if not room.tasks:
                failed_alike.add(self._likeness(task, row, room))
        del failed_rows[failed_before:]

    def _stand(self, task: Task, columns: Columns, row: int, booking: Booking) -> Iterator[bool]:
        room, zone = self._room(task.pool, columns, row), (int(columns.az[row]), int(columns.cloud[row]))
        last = len(self._placed) + 1 == len(self._tasks)
        self._placed.append(_Place(task, row, booking))
        if last:
            yield True
            return
        room.take(task, booking)
        self._rows[task.replica, task.job].append(row)
        zones = self._zones[task.replica]
        self._zones[task.replica] = zones if zone in zones else [*zones, zone]
        yield True
        self._zones[task.replica] = zones
        self._rows[task.replica, task.job].pop()
        room.take(task, booking, -1)
        self._placed.pop()

    def _old_row(self, task: Task, columns: Columns) -> int | None:
        row = columns.rows.get(task.previous.node_id) if task.previous else None
        return row if row is not None and (task.fixed or columns.selected(task.need.selector)[row]) else None

    def _keep(self, task: Task, columns: Columns, row: int) -> Booking | None:
        """Its old booking over its new window, if that may stand. A cordon does not turn it out."""
        old = task.previous
        if old is None or task.fixed:
            return old
        if not task.keeps_parts or not self._allowed(task, columns)[row] or (columns.lost[row] and not task.pinned):
            return None
        booking = old.replace(
            from_ms=task.from_ms, to_ms=task.to_ms, extra=task.extra, cut_short=task.cut_short, lost_ms=None
        )
        # What a running job holds already stays its own, even on a node that has shrunk.
        holds_it = task.pinned and (old.to_ms is None or task.window.end <= old.to_ms)
        return booking if holds_it or self._room(task.pool, columns, row).admits(task, booking) else None

    def _candidates(self, task: Task, domain: Domain, old_row: int | None) -> Iterator[int]:
        """The best first. The scores are only copied and kept once the best has failed."""
        columns, scores = domain.columns, None
        if old_row is not None and self._scores(task, domain)[old_row] < UNFIT:
            row = old_row
        else:
            row = best_row(self._scores(task, domain))
        while row >= 0:
            zone_is_open = self._leaves_room(task, columns, row)
            if zone_is_open:
                yield row
            if scores is None:
                scores = self._scores(task, domain).copy()
            scores[row if zone_is_open else (columns.az == columns.az[row]) & (columns.cloud == columns.cloud[row])] = (
                UNFIT
            )
            row = best_row(scores)

    def _scores(self, task: Task, domain: Domain) -> Ints:
        if not self._placed:
            return domain.scores
        columns = domain.columns
        scores = domain.scores.copy()
        if self._supply.pool(task.pool).strategy is Strategy.SPREAD:
            for place in self._placed:
                if place.task.pool == task.pool and scores[place.row] < UNFIT:
                    usable = max(1, int(columns.limits[place.row, 0]))
                    scores[place.row] += min(FULL, max(1, place.task.need.capacity * FULL // usable)) << COST_SHIFT
        if self._prefer_one_zone and (zones := self._zones[task.replica]):
            scores[domain.fits & ~_among(columns.az, [az for az, _ in zones])] += _ANOTHER_ZONE
        scores[~self._allowed(task, columns)] = UNFIT
        scores[self._failed_rows[task.replica, task.job]] = UNFIT
        return scores

    def _allowed(self, task: Task, columns: Columns) -> Mask:
        """By the rules between tasks, given those that stand."""
        rules, replica = self._rules, task.replica
        allowed = self._zones_allowed(replica, columns)
        for (other_replica, job), rows in self._rows.items():
            if not rows:
                continue
            if other_replica is not replica:
                if rules.other_node and self._pool_of(other_replica) == task.pool:
                    allowed[rows] = False
                continue
            if job in rules.apart.get(task.job, ()):
                allowed[rows] = False
            if job in rules.together and rules.together[job] == rules.together.get(task.job):
                allowed &= columns.every_row == rows[0]
        return allowed

    def _zones_allowed(self, replica: Replica, columns: Columns) -> Mask:
        rules, own, others = self._rules, self._zones[replica], self._zones[_OTHER[replica]]
        allowed = columns.present.copy()
        if rules.one_zone:
            allowed &= _among(columns.az, [az for az, _ in own if az]) if own else columns.az > 0
        if rules.other_zone:
            allowed &= ~_among(columns.az, [0, *(az for az, _ in others)])
        if rules.other_cloud:
            allowed &= ~_among(columns.cloud, [0, *(cloud for _, cloud in others)])
        return allowed

    def _leaves_room(self, task: Task, columns: Columns, row: int) -> bool:
        """Whether the zone rules leave room for the later tasks, once this one's replica is in the row's zone."""
        zone, zones = (int(columns.az[row]), int(columns.cloud[row])), self._zones[task.replica]
        if not self._rules.about_zones or zone in zones:
            return True
        self._budget.spend()
        zones.append(zone)
        later = Counter(
            (each.replica, each.job) for each in self._tasks[len(self._placed) + 1 :] if not each.keeps_parts
        )
        room = all(
            self._domains[key].has_room_for(count, self._zones_allowed(key[0], self._domains[key].columns))
            for key, count in later.items()
        )
        zones.pop()
        return room

    def _likeness(self, task: Task, row: int, room: Room) -> Hashable:
        domains = [domain for domain in self._domains.values() if domain.task.pool == task.pool]
        ports = sorted({port for domain in domains for port in domain.task.need.ports})
        zone = (room.node.az, room.node.cloud) if self._rules.about_zones else None
        # A task may stay on a node where it could not be booked anew, so that node is like no other.
        home = any(each.previous and each.previous.node_id == room.node.node_id for each in self._tasks)
        return room.likeness(ports), zone, tuple(bool(domain.fits[row]) for domain in domains), home and row + 1

    def _pool_of(self, replica: Replica) -> str:
        return next(task.pool for task in self._tasks if task.replica is replica)

    def _room(self, pool: str, columns: Columns, row: int) -> Room:
        if (pool, row) not in self._rooms:
            self._rooms[pool, row] = Room(columns, row, self._edges, self._budget)
        return self._rooms[pool, row]


def _among(codes: Ints, wanted: Sequence[int]) -> Mask:
    found = np.zeros(len(codes), np.bool_)
    for code in set(wanted):
        found |= codes == code
    return found
