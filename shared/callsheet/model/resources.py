"""What a booking holds and what a node has, by the names and in the units that quota uses."""

from collections import Counter
from collections.abc import Iterator
from fractions import Fraction

from callsheet.model.booking import Booking
from callsheet.model.capabilities import NVIDIA_GPU
from callsheet.model.node import Node
from callsheet.model.queue import CAPACITY, CORES, GPU, MEMORY

Exact = int | Fraction
"""Three thirds of a card must add up to one card."""


def part_of_card(share_milli: int, card_size_milli: int) -> Exact:
    """In thousandths."""
    whole, rest = divmod(1000 * share_milli, card_size_milli)
    return Fraction(1000 * share_milli, card_size_milli) if rest else whole


def held_by(booking: Booking) -> Iterator[tuple[str, Exact]]:
    size = booking.card_size_milli
    found = (
        (GPU, part_of_card(booking.gpu_share_milli, size) if size else booking.cards_milli),
        (CAPACITY, booking.capacity_milli),
        (CORES, len(booking.cores) * 1000),
        (MEMORY, booking.memory_bytes),
        *((slots.name, slots.count * 1000) for slots in booking.capabilities),
    )
    return (each for each in found if each[1])


def offered_by(node: Node) -> Counter[str]:
    cards, cores = 1000 * len(node.gpus), 1000 * node.cores
    found = Counter({GPU: cards, CAPACITY: node.usable_capacity_milli, CORES: cores, MEMORY: node.memory_bytes})
    for entry in node.capabilities:
        if entry.name != NVIDIA_GPU:
            found[entry.name] += 1000 * entry.count
    return found
