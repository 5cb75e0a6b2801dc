"""What the loss of nodes would do to the bundles that are booked."""

from enum import StrEnum

from pydantic import Field

from callsheet.model.base import Model
from callsheet.model.bundle import Band
from callsheet.model.node import Node
from callsheet.model.reasons import Reason


class FailureDomain(StrEnum):
    NODE = "node"
    AZ = "az"
    CLOUD = "cloud"

    def of(self, node: Node) -> str | None:
        return node.node_id if self is FailureDomain.NODE else node.label(self.value)


class Loss(Model):
    """One node, or all the nodes of a zone or a cloud."""

    domain: FailureDomain
    name: str = Field(min_length=1)

    @classmethod
    def parse(cls, text: str) -> "Loss":
        """Raises `ValueError`."""
        domain, _, name = text.partition("=")
        if not name or domain not in tuple(FailureDomain):
            raise ValueError(f"{text!r} names no loss; write node=NAME, az=NAME or cloud=NAME")
        return cls(domain=FailureDomain(domain), name=name)

    def __str__(self) -> str:
        return f"{self.domain}={self.name}"


class LossOutcome(StrEnum):
    UNAFFECTED = "unaffected"
    RECOVERS = "recovers"
    """All that it loses is booked again."""
    DEGRADED = "degraded"
    """One whole replica is left."""
    DARK = "dark"


class Impact(Model):
    bundle_id: str
    band: Band
    outcome: LossOutcome
    at_ms: int | None = None
    """When it is first felt: at once, or at the start or the early end of a booking."""
    fence_wait_ms: int = 0
    """How long after that a fenced job's copy starts."""
    moved_to: tuple[str, ...] = ()
    """The nodes of its new bookings."""
    displaced_by: str | None = None
    reasons: tuple[Reason, ...] = ()
    """Why some of it is not booked again."""


class Scenario(Model):
    lost: tuple[Loss, ...]
    """All at the same instant."""
    nodes: int
    bundles: tuple[Impact, ...] = ()
    """By id. With `each`, the unaffected are left out."""

    @property
    def dark(self) -> list[str]:
        return [each.bundle_id for each in self.bundles if each.outcome is LossOutcome.DARK]


class WhatIf(Model):
    at_ms: int
    """The instant at which the ledger was copied."""
    scenarios: tuple[Scenario, ...] = ()
    """One for `lose`. With `each`, one for every node, zone or cloud, by name."""
    total: int
    """How many scenarios the whole answer has."""


class AskWhatIf(Model):
    """The first with its id starts the work. Each gets the scenarios that are ready."""

    question_id: str
    lose: tuple[Loss, ...] = ()
    each: FailureDomain | None = None
    skip: int = Field(0, ge=0)
    """How many scenarios the client has."""
