"""A booking: one instance of a job, on named parts of one node, over a half-open window."""

from callsheet.model.base import Model
from callsheet.model.bundle import Replica


class Slots(Model):
    """What a booking holds of one of its node's capability entries."""

    entry: int
    count: int
    ids: tuple[str, ...] = ()


class Booking(Model):
    serial: int
    """Names the booking within its bundle, and is never used again."""
    job: str
    instance: int
    replica: Replica
    node_id: str
    from_ms: int
    to_ms: int | None = None
    capacity_milli: int
    memory_bytes: int = 0
    cores: tuple[int, ...] = ()
    ports: tuple[str, ...] = ()
    gpus: tuple[int, ...] = ()
    gpu_share_milli: int = 0
    """0 where the cards are held whole."""
    capabilities: tuple[Slots, ...] = ()
    superseded: bool = False
    """Cut short by a change or a delete. It stays as history, and no longer counts toward the phase."""

    def covers(self, at_ms: int) -> bool:
        return self.from_ms <= at_ms and not self.ended_by(at_ms)

    def ended_by(self, at_ms: int) -> bool:
        return self.to_ms is not None and self.to_ms <= at_ms

    @property
    def label(self) -> str:
        return job_label(self.job, self.replica, self.instance)


def job_label(job: str, replica: Replica, instance: int = 0) -> str:
    """Such as `encode`, or `encode#2 (backup)`."""
    return job + (f"#{instance}" if instance else "") + (" (backup)" if replica is Replica.BACKUP else "")
