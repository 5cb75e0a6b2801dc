"""Which nodes can take a need, over whole columns. Each test names its reason.

They never rule out a node that fits. Whether one set of named cores or slots stays free throughout is left to `Room`.
"""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from callsheet.model.reasons import ReasonCode
from callsheet.model.units import format_bytes, from_milli
from callsheet_placer.ledger.axis import Window
from callsheet_placer.ledger.calendar import Ints
from callsheet_placer.ledger.columns import Columns, Mask
from callsheet_placer.ledger.layout import CAPACITY, CORES, MEMORY
from callsheet_placer.search.need import Need, SlotNeed


class Resource(NamedTuple):
    too_small: ReasonCode
    busy: ReasonCode
    name: str
    show: Callable[[int], object] = str


class Measure(NamedTuple):
    resource: Resource
    asked: int
    have: Ints
    """For each row."""


_SHARE = Resource(ReasonCode.GPU_TOO_SMALL, ReasonCode.GPU_BUSY, "share of one card", from_milli)
_CARDS = Resource(ReasonCode.GPU_TOO_FEW, ReasonCode.GPU_BUSY, "whole cards")
_CORES = Resource(ReasonCode.CORES_TOO_FEW, ReasonCode.CORES_BUSY, "cores")
_MEMORY = Resource(ReasonCode.MEMORY_TOO_SMALL, ReasonCode.MEMORY_BUSY, "memory", format_bytes)
_CAPACITY = Resource(ReasonCode.CAPACITY_TOO_SMALL, ReasonCode.CAPACITY_BUSY, "capacity", from_milli)


def measures(columns: Columns, need: Need, rows: Ints, free: Ints) -> Iterator[Measure]:
    """Each amount that the need asks for, beside what `free` offers of it. The scarcest kinds come first."""
    layout = columns.layout
    if need.share:
        suitable = columns.suitable_cards(need.models).take(rows, 0)
        yield Measure(_SHARE, need.share, (free[:, layout.cards] * suitable).max(axis=1))
    if need.cards:
        yield Measure(_CARDS, need.cards, whole_cards(columns, need, rows, free).sum(axis=1))
    for each in need.capabilities:
        # Narrower needs of the same name draw on the same entries.
        asked = sum(other.slots for other in need.capabilities if _narrows(other, each))
        suitable = columns.suitable_entries(each.name, each.attributes)[rows]
        name = each.name + "".join(f" {key}={value}" for key, value in each.attributes)
        resource = Resource(ReasonCode.CAPABILITY_TOO_FEW, ReasonCode.CAPABILITY_BUSY, name)
        yield Measure(resource, asked, (np.maximum(free[:, layout.entries], 0) * suitable).sum(axis=1))
    if need.cores:
        yield Measure(_CORES, need.cores, free[:, CORES])
    if need.memory:
        yield Measure(_MEMORY, need.memory, free[:, MEMORY])
    if need.capacity:
        yield Measure(_CAPACITY, need.capacity, free[:, CAPACITY])


def whole_cards(columns: Columns, need: Need, rows: Ints, free: Ints) -> Mask:
    cards = columns.layout.cards
    untouched: Mask = free[:, cards] == columns.limits.take(rows, 0)[:, cards]
    return untouched & columns.suitable_cards(need.models).take(rows, 0)


def fitting(columns: Columns, need: Need, window: Window, rows: Ints, free: Ints) -> Mask:
    """Ports aside: those are `Columns.ports_busy`."""
    fits: Mask = (columns.present if window.is_on_empty_fleet else columns.bookable)[rows]
    if need.selector:
        fits &= columns.selected(need.selector)[rows]
    for measure in measures(columns, need, rows, free):
        fits &= measure.have >= measure.asked
    return fits


def copies(columns: Columns, need: Need, window: Window, fits: Mask, most: int) -> Ints:
    """No fewer than the instances that each node has room for, up to `most`."""
    counts = np.zeros(len(fits), np.int64)
    rows = np.flatnonzero(fits)
    free = columns.free(window, rows)
    room = np.full(len(rows), 1 if need.ports else most)
    for measure in measures(columns, need._replace(share=0), rows, free):
        room = np.minimum(room, measure.have // measure.asked)
    if need.share:
        on_cards = np.maximum(free[:, columns.layout.cards], 0) // need.share
        room = np.minimum(room, (on_cards * columns.suitable_cards(need.models)[rows]).sum(axis=1))
    counts[rows] = room
    return counts


def _narrows(narrow: SlotNeed, wide: SlotNeed) -> bool:
    return narrow.name == wide.name and set(wide.attributes) <= set(narrow.attributes)
