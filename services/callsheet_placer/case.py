"""One bundle's request, tried against room and quota."""

import contextlib
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from callsheet.model.booking import Booking
from callsheet.model.bundle import Bundle
from callsheet.model.launch import DEFAULT_STOP_GRACE_MS, LaunchKind
from callsheet.model.reasons import Reason, ReasonCode
from callsheet_placer.drafting import Draft
from callsheet_placer.ledger.hold import Hold, Owner
from callsheet_placer.search.diagnosis import diagnose
from callsheet_placer.search.finding import Found, find
from callsheet_placer.search.task import Task
from callsheet_placer.sharing.quota import Account, Excess, charges, least_charges
from callsheet_placer.trial import Trial


class Fit(NamedTuple):
    found: Found
    excess: Excess | None = None

    @property
    def bookings(self) -> dict[Task, Booking] | None:
        return None if self.excess else self.found.bookings


def grace_ms(bundle: Bundle) -> int:
    """How long its jobs may take to exit."""
    launches = (job.launch for _, job in bundle.replica_jobs() if job.launch and job.launch.kind is not LaunchKind.HOLD)
    return max(
        (DEFAULT_STOP_GRACE_MS if each.stop_grace_ms is None else each.stop_grace_ms for each in launches), default=0
    )


class Case:
    def __init__(self, trial: Trial, wanted: Draft, *, inherits_quota: bool = False) -> None:
        self.trial, self.supply, self.ledger = trial, trial.supply, trial.ledger
        self.wanted = wanted
        self.bundle = wanted.spec.bundle
        self.owner = Owner.of(wanted.spec)
        self.account: Account | None = None
        queue = self.supply.queues.get(self.bundle.queue or "")
        if queue and not inherits_quota:
            self.account = Account(self.supply, self.owner, queue, wanted.placement)

    @property
    def is_preemptible(self) -> bool:
        return self.supply.is_preemptible(self.owner.pools, self.owner.band)

    @contextlib.contextmanager
    def opened(self) -> Iterator[None]:
        """Lifts the bundle's own holds, which its tasks stand for, and held room that it need not respect."""
        own = [hold for hold in self.ledger.of_bundle(self.owner.bundle_id) if not self._is_leaving(hold)]
        ignored = [hold for hold in self.ledger.reserved if hold not in own and not self._respects(hold)]
        with self.ledger.without([*own, *ignored]):
            yield

    def fit(self, tasks: Sequence[Task]) -> Fit:
        account = self.account
        if account and (excess := account.excess(list(least_charges(self.supply, tasks)))):
            return Fit(Found(None), excess)
        found = find(self.supply, self.bundle, tasks)
        if account and found.bookings and any(task.need.share for task in tasks):
            return Fit(found, account.excess(charges(found.bookings.values())))
        return Fit(found)

    def reasons(self, tasks: Sequence[Task], fit: Fit) -> tuple[Reason, ...]:
        found = find(self.supply, self.bundle, tasks) if fit.excess else fit.found
        quota = (fit.excess.reason,) if fit.excess else ()
        if found.bookings is not None:
            return quota
        reasons = diagnose(self.supply, self.bundle, tasks, found)
        if holders := sorted({hold.owner.bundle_id for hold in self.ledger.reserved}):
            with self.ledger.without(self.ledger.reserved):
                if find(self.supply, self.bundle, tasks).bookings is not None:
                    message = f"the free room is held for {', '.join(holders)}, after a long wait"
                    reasons = (Reason(code=ReasonCode.ROOM_HELD, message=message), *reasons)
        return (*quota, *reasons)

    def _is_leaving(self, hold: Hold) -> bool:
        """It runs on beside its replacement, whatever is decided now."""
        return any(
            each.serial == hold.booking.serial and not each.ended_by(self.trial.now_ms)
            for each in self.wanted.settled
            if each.superseded
        )

    def _respects(self, reserved: Hold) -> bool:
        """Held room binds only newcomers whose turn is later, and that its owner could not displace."""
        own, other = self.owner, reserved.owner
        if self.wanted.placement.current or (own.band.rank, own.arrival) < (other.band.rank, other.arrival):
            return False
        return not (self.is_preemptible and own.band.rank > other.band.rank)
