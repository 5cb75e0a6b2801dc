"""The node that this machine advertises: what it finds, and what its node file says."""

import asyncio
import time
from collections.abc import Iterable
from pathlib import Path

from callsheet.manifest import load_node
from callsheet.model.node import Gpu, Node
from callsheet_agent.machine import discovery

LATE_CARDS_S = 120


class Inventory:
    def __init__(self, node_file: Path | None) -> None:
        self._node_file = node_file
        self._awaited: dict[int, Gpu] = {}
        self._awaited_until_s = 0.0
        self._last: tuple[object, Node] | None = None

    async def read(self, node_id: str | None = None) -> Node:
        """`node_id` holds the node to its id, whatever becomes of the host name or the file."""
        node = await asyncio.to_thread(self._discover)
        return self.with_awaited_cards(node.replace(node_id=node_id) if node_id else node)

    def await_cards(self, cards: Iterable[Gpu]) -> None:
        """A driver may come up after the agent. A card that went missing at once would have its jobs moved."""
        self._awaited = {card.index: card for card in cards}
        self._awaited_until_s = time.monotonic() + LATE_CARDS_S

    def with_awaited_cards(self, node: Node) -> Node:
        for card in node.gpus:
            self._awaited.pop(card.index, None)
        if not self._awaited or time.monotonic() >= self._awaited_until_s:
            return node
        return node.replace(gpus=tuple(sorted((*node.gpus, *self._awaited.values()), key=lambda card: card.index)))

    def _discover(self) -> Node:
        found = discovery.discover()
        if self._node_file is None:
            return found
        # Loaded only on a change, since each load repeats the file's warnings.
        inputs = (found, self._node_file.stat().st_mtime_ns if self._node_file.is_file() else None)
        if self._last is None or self._last[0] != inputs:
            self._last = (inputs, load_node(self._node_file, found))
        return self._last[1]
