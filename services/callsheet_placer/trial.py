"""Placements that one judgement changes. The ledger shows them until the trial ends, and is then as it was."""

from collections.abc import Iterable
from typing import Any, Self

from callsheet.kit.state import State
from callsheet.model.phase import States, job_states
from callsheet.model.records import NodeRecord, Placement, Run, SetAside
from callsheet_placer.ledger.hold import Hold
from callsheet_placer.search.supply import Supply


class Trial:
    def __init__(self, state: State[Any], supply: Supply) -> None:
        self.state = state
        self.supply = supply
        self.ledger = supply.ledger
        self.now_ms = state.now_ms
        self.placements: dict[str, Placement] = {}
        self.set_aside: list[SetAside] = []
        self._disturbed: dict[str, None] = {}
        self._real_nodes: dict[str, NodeRecord] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.go_back_to({})
        for node_id, record in self._real_nodes.items():
            self.ledger.set_node(node_id, record)

    def placement(self, bundle_id: str) -> Placement | None:
        return self.placements.get(bundle_id) or self.state.get(Placement, bundle_id)

    def node(self, node_id: str) -> NodeRecord | None:
        """The commit checks that it has not changed."""
        real = self.state.get(NodeRecord, node_id)
        return self.ledger.nodes[node_id] if node_id in self._real_nodes else real

    def states(self, bundle_id: str) -> States:
        return job_states(self.state.get(Run, bundle_id))

    def put(self, placement: Placement) -> None:
        self._disturbed[placement.key] = None
        self.placements[placement.key] = placement
        self.ledger.set_placement(placement.key, placement)

    def evict(self, holds: Iterable[Hold]) -> None:
        """Until their bundles are `put` again."""
        for hold in holds:
            self._disturbed[hold.owner.bundle_id] = None
            self.ledger.lift([hold])

    def suppose(self, record: NodeRecord) -> None:
        self._real_nodes.setdefault(record.key, self.ledger.nodes[record.key])
        self.ledger.set_node(record.key, record)

    def go_back_to(self, placements: dict[str, Placement]) -> None:
        """Takes an earlier copy of `placements`."""
        self.placements = placements
        for bundle_id in self._disturbed:
            self.ledger.set_placement(bundle_id, self.placement(bundle_id))
