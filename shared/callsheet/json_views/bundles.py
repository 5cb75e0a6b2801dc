"""Bundles and their bookings, in the shape that `apply`, `plan`, `simulate` and `get bundles` share."""

from collections.abc import Iterable, Sequence

from callsheet.json_views.values import Json, utc
from callsheet.model.booking import Booking, Displacement, Slots
from callsheet.model.reasons import Reason
from callsheet.model.status import BundleStatus, Result, Verdict
from callsheet.model.units import from_milli


def bundles_json(statuses: Iterable[BundleStatus]) -> Json:
    return {"bundles": [bundle_json(status) for status in statuses]}


def bundle_json(status: BundleStatus) -> Json:
    return {
        "bundleId": status.bundle_id,
        "series": status.series,
        "phase": status.phase.value,
        "reasons": reasons_json(status.reasons),
        "bookings": [booking_json(booking) for booking in status.bookings],
    }


def wide_bundle_json(status: BundleStatus) -> Json:
    """With all that a timeline draws."""
    return bundle_json(status) | {
        "pool": status.pool,
        "queue": status.queue,
        "band": status.band.value,
        "start": utc(status.start_ms),
        "stop": utc(status.stop_ms),
        "bookings": list(map(_wide_booking_json, status.bookings)),
        "lost": list(map(_wide_booking_json, status.lost)),
    }


def _wide_booking_json(booking: Booking) -> Json:
    return booking_json(booking) | {
        "serial": booking.serial,
        "capacity": from_milli(booking.capacity_milli),
        "gpuShare": from_milli(booking.gpu_share_milli) or None,
        "superseded": booking.superseded,
        "lostSince": utc(booking.lost_ms),
    }


def verdict_json(verdict: Verdict) -> Json:
    return bundle_json(verdict.status) | {
        "reasons": reasons_json(verdict.reasons),
        "result": verdict.result.value,
        "displaces": [
            {"bundleId": each.bundle_id, "at": utc(each.at_ms), "moved": each.moved} for each in displaced(verdict)
        ],
    }


def displaced(verdict: Verdict) -> Sequence[Displacement]:
    """The status may still name those that made way for an earlier change."""
    return verdict.status.displaces if verdict.result in (Result.CREATED, Result.CHANGED) else ()


def reasons_json(reasons: Iterable[Reason]) -> list[Json]:
    return [{"code": reason.code.value, "message": reason.message, "nodes": reason.nodes} for reason in reasons]


def booking_json(booking: Booking) -> Json:
    return instance_json(booking) | {
        "from": utc(booking.from_ms),
        "to": utc(booking.to_ms),
        "gpus": list(booking.gpus),
        "cores": list(booking.cores),
        "capabilities": [_slots_json(slots) for slots in booking.capabilities],
    }


def instance_json(booking: Booking) -> Json:
    return {
        "job": booking.job,
        "instance": booking.instance,
        "replica": booking.replica.value,
        "nodeId": booking.node_id,
    }


def _slots_json(slots: Slots) -> Json:
    held: Json = {"entry": slots.entry, "count": slots.count}
    return held | {"ids": list(slots.ids)} if slots.ids else held
