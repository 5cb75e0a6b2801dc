"""What a search is asked: tasks, and the rules between them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from callsheet.model.booking import Booking, Slot, job_label
from callsheet.model.bundle import Bundle, Replica, Sharing
from callsheet_placer.ledger.axis import Window
from callsheet_placer.search.need import Need


@dataclass(frozen=True, eq=False, slots=True)
class Task:
    """One instance of a job in one replica."""

    job: str
    instance: int
    replica: Replica
    pool: str
    need: Need
    from_ms: int
    to_ms: int | None
    window: Window
    previous: Booking | None = None
    """Where it was: the first place to try."""
    keeps_parts: bool = False
    """It needs what it needed then, so the same cards, cores and slots would do."""
    pinned: bool = False
    """It may not move from `previous`."""
    fixed: bool = False
    """It is pinned, and not in question: it is only there for the others to keep the rules with."""
    goes_on: bool = False
    """If it keeps its place, its process goes on."""
    avoid: tuple[str, ...] = ()
    extra: bool = False
    cut_short: bool = False

    @property
    def label(self) -> str:
        return job_label(self.job, self.replica)

    @property
    def slot(self) -> Slot:
        return self.replica, self.job, self.instance

    def ending_by(self, end_ms: int | None) -> "Task":
        if end_ms is None or (self.to_ms is not None and self.to_ms <= end_ms):
            return self
        return replace(self, to_ms=end_ms, window=Window(self.window.start, end_ms), cut_short=True)

    def staying(self) -> "Task":
        return replace(self, keeps_parts=True, pinned=True, fixed=True)

    def free_to_move(self) -> "Task":
        return replace(self, pinned=False, fixed=False)

    def leaving(self, avoid: tuple[str, ...] = ()) -> "Task":
        return replace(self, keeps_parts=False, pinned=False, fixed=False, goes_on=False, avoid=avoid)


class Rules(NamedTuple):
    together: dict[str, str]
    """For each job that shares a node with others, a name for that set."""
    apart: dict[str, set[str]]
    one_zone: bool
    """Within each replica."""
    other_node: bool
    other_zone: bool
    other_cloud: bool

    @classmethod
    def of(cls, bundle: Bundle, *, one_zone: bool) -> "Rules":
        apart: dict[str, set[str]] = {}
        for job in bundle.jobs:
            for other in job.separate_from:
                apart.setdefault(job.job_name, set()).add(other)
                apart.setdefault(other, set()).add(job.job_name)
        policy = bundle.resilience
        between = (policy.same_node, policy.same_az, policy.same_cloud) if policy else (Sharing.ALLOW,) * 3
        return cls(bundle.co_located_sets(), apart, one_zone, *(each is Sharing.FORBID for each in between))

    @property
    def about_zones(self) -> bool:
        return self.one_zone or self.other_zone or self.other_cloud

    def units(self, tasks: Sequence[Task]) -> list[list[Task]]:
        """Tasks that must share a node, and the others each alone."""
        units: dict[object, list[Task]] = {}
        for task in tasks:
            units.setdefault((task.replica, self.together[task.job]) if task.job in self.together else task, []).append(
                task
            )
        return list(units.values())


class OutOfSteps(Exception):
    pass


class Budget:
    """Counts steps, not time, so that a decision is the same on any machine."""

    def __init__(self, steps: int) -> None:
        self._steps = steps

    def spend(self) -> None:
        self._steps -= 1
        if self._steps < 0:
            raise OutOfSteps
