"""Books again what a bundle has lost."""

from callsheet.model.booking import Booking
from callsheet.model.bundle import Replica
from callsheet.model.reasons import Reason, ReasonCode
from callsheet.model.records import Placement
from callsheet_placer.case import Case
from callsheet_placer.drafting import draft
from callsheet_placer.moving import relocate
from callsheet_placer.trial import Trial


def stranded(trial: Trial, placement: Placement) -> list[Booking]:
    """Bookings that are lost, or that wait on a lost node."""
    return [
        booking
        for booking in placement.current
        if not booking.ended_by(trial.now_ms)
        and (booking.lost_ms is not None or not ((record := trial.node(booking.node_id)) and record.reachable))
    ]


def repair(trial: Trial, placement: Placement) -> Placement:
    """Both replicas at once if that fits, or else either on its own."""
    lost = {booking.replica for booking in stranded(trial, placement) if booking.lost_ms is not None}
    no_room: tuple[Reason, ...] = ()
    for replicas in dict.fromkeys([tuple(Replica), *((each,) for each in Replica)]) if len(lost) > 1 else [tuple(lost)]:
        wanted = draft(trial, placement.spec, placement)
        movers = [
            task
            for task in wanted.as_booked()
            if task.replica in replicas and task.previous and task.previous.lost_ms is not None
        ]
        if movers:
            placed = relocate(Case(trial, wanted, inherits_quota=True), movers, lambda _: True)
            placement = placed.or_retried(placement)
            no_room = placed.reasons or no_room
            trial.put(placement)
    if not (left := stranded(trial, placement)):
        return placement
    bookings = tuple(_give_up_if_back(trial, booking) for booking in placement.bookings)
    return placement.replace(bookings=bookings, reasons=(*_losses(trial, left), *no_room))


def _give_up_if_back(trial: Trial, booking: Booking) -> Booking:
    """Its node is back and it could not stay there, so the job must not run on without a booking."""
    if booking.lost_ms is None or booking.superseded:
        return booking
    record = trial.node(booking.node_id)
    return booking.replace(withdrawn=True) if record and record.reachable else booking


def _losses(trial: Trial, bookings: list[Booking]) -> list[Reason]:
    reasons = []
    for node_id in dict.fromkeys(booking.node_id for booking in bookings):
        jobs = ", ".join(booking.label for booking in bookings if booking.node_id == node_id)
        if (record := trial.node(node_id)) and record.reachable:
            message = f"{jobs}: node {node_id} no longer has what it was booked for"
            reasons.append(Reason(code=ReasonCode.PART_LOST, message=message, nodes=1))
        else:
            reasons.append(Reason(code=ReasonCode.NODE_LOST, message=f"{jobs}: node {node_id} is lost", nodes=1))
    return reasons
