"""A pool: nodes that are booked under one policy."""

from enum import StrEnum
from typing import ClassVar

from pydantic import Field

from callsheet.model.base import Name, Record
from callsheet.model.bundle import Band
from callsheet.model.node import Node


class Strategy(StrEnum):
    PACK = "pack"
    SPREAD = "spread"


class Pool(Record):
    key_field: ClassVar[str] = "name"

    name: Name
    strategy: Strategy = Strategy.PACK
    preemptible_bands: tuple[Band, ...] = (Band.BRONZE,)
    max_load_milli: int = Field(970, gt=0, le=1000)
    node_profiles: tuple[Node, ...] = ()
    """Shapes: a profile's `node_id` is only its name."""
