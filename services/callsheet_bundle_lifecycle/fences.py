"""Leases for fenced jobs: each instance has one holder at a time, so two copies never run.

The next booking gets the lease only once the holder has reported its exit, or its lease has run out. A grant is
committed before the agent hears of it.
"""

from collections.abc import Collection, Sequence
from typing import Any

from callsheet.kit.state import State
from callsheet.model.booking import Booking
from callsheet.model.records import FenceLease, Fences, Placement


def leased_until_ms(state: State[Any], bundle_id: str) -> int | None:
    fences = state.get(Fences, bundle_id)
    return (
        max((each.until_ms for each in fences.leases if each.until_ms > state.now_ms), default=None) if fences else None
    )


def grant(
    state: State[Any], placement: Placement, asked: Sequence[Booking], exited: Collection[int]
) -> tuple[Fences | None, list[Booking]]:
    """The record, if it changes, and the bookings that have a lease now."""
    old, now_ms = state.get(Fences, placement.key), state.now_ms
    until_ms = now_ms + state.settings.fence_lease_ms
    leases = {(each.replica, each.job, each.instance): each for each in old.leases} if old else {}
    if old and old.epoch != state.epoch:
        # The store may have lost a renewal, and any holder may have had one just now.
        leases = {slot: each.replace(until_ms=until_ms) for slot, each in leases.items()}
    leases = {slot: each for slot, each in leases.items() if each.until_ms > now_ms and each.serial not in exited}
    granted = []
    for booking in asked:
        holder = leases.get(booking.slot)
        stands = not booking.superseded and booking.lost_ms is None and not booking.ended_by(now_ms)
        if stands and (holder is None or holder.serial == booking.serial):
            granted.append(booking)
            leases[booking.slot] = FenceLease(
                job=booking.job,
                instance=booking.instance,
                replica=booking.replica,
                serial=booking.serial,
                until_ms=until_ms,
            )
    new = Fences(bundle_id=placement.key, epoch=state.epoch, leases=tuple(leases.values()))
    return (None if new == old or (old is None and not leases) else new), granted
