"""One bundle's request, tried against room and quota."""

import contextlib
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from callsheet.model.booking import Booking
from callsheet.model.bundle import Bundle
from callsheet.model.launch import DEFAULT_STOP_GRACE_MS, LaunchKind
from callsheet.model.reasons import Reason, ReasonCode
from callsheet_placer.drafting import Draft
from callsheet_placer.ledger.hold import Hold, Owner
from callsheet_placer.search.diagnosis import diagnose
from callsheet_placer.search.finding import Found, find
from callsheet_placer.search.supply import Supply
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
            before = Owner.of(wanted.placement.spec)
            had = wanted.placement.current if before.queue == queue.name else ()
            preemptible = self.supply.is_preemptible(before.pools, before.band)
            self.account = Account(self.supply, self.owner, queue, charges(had, preemptible=preemptible))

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
        fit = self._fit_in_room(tasks)
        if fit.excess:  # The same share is less of a larger card.
            retries = (self._fit_in_room(each) for each in _on_larger_cards(self.supply, tasks))
            return next((each for each in retries if each.bookings), fit)
        return fit

    def reasons(self, tasks: Sequence[Task], fit: Fit) -> tuple[Reason, ...]:
        found = find(self.supply, self.bundle, tasks) if fit.excess else fit.found
        quota = (fit.excess.reason,) if fit.excess else ()
        room = diagnose(self.supply, self.bundle, tasks, found) if found.bookings is None else ()
        return (*self._held_for_others(tasks), *quota, *room)

    def _fit_in_room(self, tasks: Sequence[Task]) -> Fit:
        found = find(self.supply, self.bundle, tasks)
        if self.account and found.bookings and any(task.need.share for task in tasks):
            return Fit(found, self.account.excess(charges(found.bookings.values())))
        return Fit(found)

    def _held_for_others(self, tasks: Sequence[Task]) -> tuple[Reason, ...]:
        reserved = list(self.ledger.reserved)
        with self.ledger.without(reserved):
            bookings = self.fit(tasks).bookings if reserved else None
        if not bookings:
            return ()
        nodes = {each.node_id for each in bookings.values()}
        queues = {each.name for each in self.account.circle} if self.account else set()
        near = [hold for hold in reserved if hold.booking.node_id in nodes or hold.owner.queue in queues]
        holders = ", ".join(sorted({hold.owner.bundle_id for hold in near or reserved}))
        return (Reason(code=ReasonCode.ROOM_HELD, message=f"the free room is held for {holders}, after a long wait"),)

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
        if self.account and other.queue != own.queue and self.supply.may_lose(reserved):
            lent_to = {each.name for each in self.account.circle}
            if other.queue in lent_to and not self._holds_own_quota(other):
                return False
        return not (self.is_preemptible and own.band.rank > other.band.rank)

    def _holds_own_quota(self, holder: Owner) -> bool:
        """Or else it counts on borrowing, which gives it no claim on a lender."""
        queue, usage = self.supply.queues[holder.queue or ""], self.ledger.usage
        starts = {max(self.trial.now_ms, hold.booking.from_ms) for hold in self.ledger.of_bundle(holder.bundle_id)}
        return all(usage.at(queue.name, name, at_ms) <= most for name, most in queue.quota.items() for at_ms in starts)


def _on_larger_cards(supply: Supply, tasks: Sequence[Task]) -> Iterator[list[Task]]:
    """The tasks, with shares kept off ever more of the nodes whose cards are small."""
    pools = {task.pool for task in tasks if task.need.share}
    sizes = sorted({size for pool in pools for _, size in supply.ledger.columns(pool).card_types if size})
    for size in sizes[1:]:
        nodes = (record.node for record in supply.ledger.nodes.values() if record.node.pool in pools)
        small = tuple(node.node_id for node in nodes if any(card.capacity_milli < size for card in node.gpus))
        yield [replace(task, avoid=(*task.avoid, *small)) if task.need.share else task for task in tasks]
