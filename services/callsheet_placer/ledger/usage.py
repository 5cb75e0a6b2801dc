"""What each queue uses, as step functions of time."""

from bisect import bisect_left, bisect_right
from collections import defaultdict

from callsheet.model.bundle import Band
from callsheet.model.resources import Exact, held_by
from callsheet_placer.ledger.axis import FOREVER, Window
from callsheet_placer.ledger.hold import Hold

Standing = tuple[tuple[str, str], Band | None]
"""What decides whether a hold is a promise: its bundle's pools, and its band, or None for an elastic extra."""


class Steps:
    def __init__(self) -> None:
        self._starts = [0]
        self._levels: list[Exact] = [0]

    def add(self, window: Window, amount: Exact) -> None:
        first, last = self._split(window.start), self._split(window.end)
        self._levels[first:last] = [level + amount for level in self._levels[first:last]]
        for index in (last, first):
            if 0 < index < len(self._levels) and self._levels[index] == self._levels[index - 1]:
                del self._starts[index], self._levels[index]

    def at(self, at_ms: int) -> Exact:
        return self._levels[bisect_right(self._starts, at_ms) - 1]

    def changes_within(self, window: Window) -> list[int]:
        return self._starts[bisect_right(self._starts, window.start) : bisect_left(self._starts, window.end)]

    def _split(self, at: int) -> int:
        index = bisect_left(self._starts, at)
        if at < FOREVER and self._starts[index : index + 1] != [at]:
            self._starts.insert(index, at)
            self._levels.insert(index, self._levels[index - 1])
        return index


class Usage:
    def __init__(self) -> None:
        self._steps: defaultdict[str, dict[str, dict[Standing, Steps]]] = defaultdict(dict)
        self.holds: defaultdict[str, dict[Hold, None]] = defaultdict(dict)
        """By queue."""

    def add(self, hold: Hold) -> None:
        self.holds[hold.owner.queue or ""][hold] = None
        self._change(hold, 1)

    def remove(self, hold: Hold) -> None:
        del self.holds[hold.owner.queue or ""][hold]
        self._change(hold, -1)

    def resources(self, queue_name: str) -> list[str]:
        return sorted(self._steps[queue_name])

    def steps(self, queue_name: str, resource: str) -> dict[Standing, Steps]:
        return self._steps[queue_name].get(resource, {})

    def at(self, queue_name: str, resource: str, at_ms: int) -> Exact:
        return sum(steps.at(at_ms) for steps in self.steps(queue_name, resource).values())

    def _change(self, hold: Hold, sign: int) -> None:
        standing = (hold.owner.pools, None if hold.booking.extra else hold.owner.band)
        for resource, amount in held_by(hold.booking):
            by_standing = self._steps[hold.owner.queue or ""].setdefault(resource, {})
            (by_standing.get(standing) or by_standing.setdefault(standing, Steps())).add(hold.window, sign * amount)
