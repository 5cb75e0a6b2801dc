"""Who may be displaced, and the cutting of their bookings, as late as it can be."""

from collections.abc import Hashable, Sequence
from functools import cache

from callsheet.model.booking import Booking, Displacement
from callsheet.model.bundle import Band
from callsheet.model.phase import displaced_reason
from callsheet.model.records import Placement
from callsheet_placer.case import Case, grace_ms
from callsheet_placer.ledger.clash import first_clash_ms
from callsheet_placer.ledger.hold import Hold
from callsheet_placer.search.supply import Supply
from callsheet_placer.search.task import Task
from callsheet_placer.sharing.quota import Account, charges, least_charges
from callsheet_placer.sharing.victims import Eviction, Victim
from callsheet_placer.trial import Trial

_ROUNDS = 4


class Displacer:
    """A bundle may take elastic extras, preemptible work of a lower band, and what its queue has lent."""

    def __init__(self, case: Case, tasks: Sequence[Task]) -> None:
        self.retry_ms: int | None = None
        """When a booking that was spared for its minimum run time can be had."""
        self._case, self._tasks = case, tasks
        self._start_ms = max(case.trial.now_ms, min(task.from_ms for task in tasks))
        self._spared: set[str] = set()
        account = case.account
        self._asked = list(least_charges(case.supply, tasks)) if account else []
        self._may_reclaim = account is not None and account.may_reclaim(self._asked)
        self._cohort = {each.name: each for each in account.circle if each is not account.queue} if account else {}
        self._is_borrowing = cache(self._borrows)
        self._verdicts: dict[Hashable, bool] = {}
        self._sheltered: set[str | None] = set()
        """Queues whose work may only be taken while they borrow."""

    def node_ids(self) -> list[str]:
        """Where there may be something to take."""
        case = self._case
        bands = [band for band in Band if self._has_lent() or band.rank > case.owner.band.rank]
        pools = [case.supply.pool(name) for name in case.owner.pools]
        bands = [band for band in bands if any(band in pool.preemptible_bands for pool in pools)]
        return [node_id for band in (None, *bands) for node_id in case.ledger.nodes_with[band]]

    def find(self) -> tuple[dict[Task, Booking], list[Victim]] | None:
        case, node_ids = self._case, self.node_ids()
        # What holds its quota may be lost, or in other pools where other bands are preemptible.
        if not node_ids and not (case.account and (self._has_lent() or case.account.has_lesser_work(case.owner.band))):
            return None
        # Any number of extras does less harm than one bundle.
        if found := self.among_extras():
            return found
        found = self._fewest(node_ids)
        # Work within its own quota would only reclaim in its turn, so that one more would have to make way.
        if found and case.account and self._cohort and self._may_reclaim and case.fit(self._tasks).excess:
            self._sheltered = {*self._cohort, *[case.owner.queue] * case.account.owns(self._asked)}
            self._verdicts.clear()
            if self._within_quota_after_all(found[1]):
                return self._fewest(node_ids) or found
        return found

    def _fewest(self, node_ids: Sequence[str]) -> tuple[dict[Task, Booking], list[Victim]] | None:
        for _ in range(_ROUNDS):
            found = Eviction(self._case, self._tasks, self.key_of, node_ids).fewest()
            if found is None or not (wronged := self._within_quota_after_all(found[1])):
                return found
            self._spared.add(wronged.bundle_id)
        return None

    def among_extras(self) -> tuple[dict[Task, Booking], list[Victim]] | None:
        def key_of(hold: Hold) -> Hashable | None:
            return self.key_of(hold) if hold.booking.extra else None

        node_ids = list(self._case.ledger.nodes_with[None])
        return Eviction(self._case, self._tasks, key_of, node_ids).fewest() if node_ids else None

    def key_of(self, hold: Hold) -> Hashable | None:
        owner, booking, case = hold.owner, hold.booking, self._case
        if hold.reserved or booking.superseded or owner.bundle_id in self._spared:
            return None
        if (kind := (owner.pools, owner.band, owner.queue, booking.extra)) not in self._verdicts:
            entitled = booking.extra or self._outranks(hold) or self._reclaims(hold)
            self._verdicts[kind] = entitled and case.supply.may_lose(hold)
        if not self._verdicts[kind]:
            return None
        if booking.from_ms <= case.trial.now_ms and self._start_ms < (safe_ms := safe_until_ms(case.supply, hold)):
            self.retry_ms = min(safe_ms, self.retry_ms or safe_ms)
            return None
        return (owner.bundle_id, booking.job, booking.instance) if booking.extra else owner.bundle_id

    def _has_lent(self) -> bool:
        return self._may_reclaim and any(map(self._is_borrowing, self._cohort))

    def _outranks(self, hold: Hold) -> bool:
        # A borrower may not displace a lender, or the two would take the room from each other for ever.
        lender = hold.owner.queue in self._cohort and not self._may_reclaim
        lower = hold.owner.band.rank > self._case.owner.band.rank
        return lower and not lender and hold.owner.queue not in self._sheltered

    def _reclaims(self, hold: Hold) -> bool:
        return self._may_reclaim and hold.owner.queue in self._cohort and self._is_borrowing(hold.owner.queue)

    def _borrows(self, queue_name: str) -> bool:
        account = self._case.account
        queue = self._cohort.get(queue_name)
        return account is not None and queue is not None and account.is_borrowing(queue, self._asked)

    def _within_quota_after_all(self, victims: list[Victim]) -> Victim | None:
        """A victim of reclaiming whose queue no longer borrows once the other victims are gone."""
        for victim in victims:
            hold = victim.holds[0]
            if not hold.booking.extra and not self._outranks(hold):
                with self._case.ledger.without(
                    each for other in victims if other is not victim for each in other.holds
                ):
                    if not self._borrows(hold.owner.queue or ""):
                        return victim
        return None


def safe_until_ms(supply: Supply, hold: Hold) -> int:
    return hold.booking.from_ms + supply.pool(hold.owner.pools[0]).min_run_ms


def cut(trial: Trial, holds: Sequence[Hold], winner: Placement, not_before_ms: int) -> Displacement | None:
    """Put an evicted bundle back for as long as it fits beside the winner. Its stop grace comes before that."""
    owner, supply, now_ms = holds[0].owner, trial.supply, trial.now_ms
    placement = trial.placement(owner.bundle_id)
    assert placement is not None
    bookings = [hold.booking for hold in holds]
    clashes = [first_clash_ms(trial.ledger, bookings)]
    if (queue := supply.queues.get(owner.queue or "")) and winner.spec.bundle.queue:
        later = [
            each.replace(from_ms=max(each.from_ms, not_before_ms))
            for each in bookings
            if not each.ended_by(not_before_ms)
        ]
        clashes.append((excess := Account(supply, owner, queue).excess(charges(later))) and excess.at_ms)
    if not any(clashes):
        trial.put(placement)
        return None
    end_ms = max(now_ms, max(not_before_ms, min(filter(None, clashes))) - grace_ms(placement.spec.bundle))
    whole, serials = not all(each.extra for each in bookings), {each.serial for each in bookings}
    least_ms = max(1, supply.pool(owner.pools[0]).min_run_ms)
    kept, dropped = [], False
    for booking in placement.bookings:
        if booking.superseded or booking.ended_by(end_ms) or not (whole or booking.serial in serials):
            kept.append(booking)
        elif booking.from_ms < min(now_ms, end_ms) or booking.from_ms + least_ms <= end_ms:
            kept.append(booking.replace(to_ms=end_ms, cut_short=True))
        else:
            dropped |= not booking.extra
    placement = placement.replace(bookings=tuple(kept), made_way_for=winner.key, retry_ms=now_ms)
    if dropped:
        placement = placement.replace(
            reasons=(displaced_reason(placement),), began_ms=placement.began_ms if kept else None
        )
    trial.put(placement)
    return Displacement(bundle_id=owner.bundle_id, at_ms=end_ms)
