"""What one instance of a job asks of a node, in a form that can key a cache."""

from collections.abc import Sequence
from typing import NamedTuple

from callsheet.model.base import kept_on_model
from callsheet.model.bundle import Job
from callsheet.model.capabilities import NVIDIA_GPU
from callsheet.model.ports import held_ports
from callsheet_placer.ledger.columns import Pairs


class SlotNeed(NamedTuple):
    name: str
    attributes: Pairs
    slots: int


class Need(NamedTuple):
    capacity: int
    memory: int = 0
    cores: int = 0
    ports: tuple[str, ...] = ()
    share: int = 0
    cards: int = 0
    models: tuple[str, ...] = ()
    capabilities: tuple[SlotNeed, ...] = ()
    selector: Pairs = ()

    @staticmethod
    @kept_on_model
    def of(job: Job) -> "Need":
        needs = job.requirements
        capabilities = [
            SlotNeed(each.name, tuple(sorted(each.attributes.items())), each.count)
            for each in needs.capabilities
            if each.name != NVIDIA_GPU
        ]
        return Need(
            needs.capacity_milli,
            needs.memory_bytes,
            needs.cores,
            tuple(dict.fromkeys(held_ports(needs.ports, job.launch))),
            needs.gpu_share_milli,
            needs.whole_cards,
            tuple(sorted(needs.gpu_models)),
            _merged(capabilities) if capabilities else (),
            tuple(sorted(job.node_selector.items())),
        )

    @classmethod
    def together(cls, needs: Sequence["Need"]) -> "Need":
        """No more than these need of one node at one time. Shares and models are left to each on its own."""
        return cls(
            min(sum(need.capacity for need in needs), 2**62),
            min(sum(need.memory for need in needs), 2**62),
            sum(need.cores for need in needs),
            cards=sum(need.cards for need in needs),
            capabilities=_merged([each for need in needs for each in need.capabilities]),
            selector=tuple(sorted({pair for need in needs for pair in need.selector})),
        )

    @property
    def names_devices(self) -> bool:
        return bool(self.cores or self.share or self.cards or self.capabilities)


def _merged(needs: Sequence[SlotNeed]) -> tuple[SlotNeed, ...]:
    """The narrowest first, so that it gets the entries that only it can use."""
    slots: dict[tuple[str, Pairs], int] = {}
    for need in needs:
        slots[need.name, need.attributes] = slots.get((need.name, need.attributes), 0) + need.slots
    merged = (SlotNeed(name, attributes, count) for (name, attributes), count in slots.items() if count)
    return tuple(sorted(merged, key=lambda need: (need.name, -len(need.attributes), need.attributes)))
