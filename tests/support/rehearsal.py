"""Tests against the real services in memory, on a virtual clock.

@rehearsed
async def test_the_second_waits(fleet):
    await fleet.apply(a_node(cards=1), a_bundle("a", cards=1, stop=10), a_bundle("b", cards=1))
    assert await fleet.phases() == {"a": "running", "b": "pending"}
    await fleet.until(10)
    assert await fleet.phases() == {"a": "completed", "b": "running"}
"""

import functools
import inspect
from collections.abc import Awaitable, Callable, Iterable
from typing import Any, TypeVar

from callsheet.clock import run_virtually
from callsheet.json_views.bundles import bundles_json
from callsheet.manifest import to_document
from callsheet.model.booking import Booking
from callsheet.model.events import EventType
from callsheet.model.script import Document
from callsheet.model.status import BundleStatus, Result, Verdict
from callsheet.settings import Settings
from callsheet.simulation.world import World
from tests.support import verify
from tests.support.builders import START_MS, Doc, at_ms, read

T = TypeVar("T")


def broken_rules(statuses: Iterable[BundleStatus], models: Iterable[Document]) -> list[str]:
    """What the independent checker finds in these statuses, as the command line would print them."""
    documents = [_without_nulls(to_document(model)) for model in models]
    return list(verify.faults(bundles_json(statuses), documents))


def victims(verdict: Verdict) -> list[str]:
    return [each.bundle_id for each in verdict.status.displaces]


class Rehearsal:
    """Each step returns once all that it makes due at this instant has run."""

    def __init__(self, world: World) -> None:
        self.world = world
        self.client = world.client
        self._models: dict[tuple[str, str], Document] = {}

    async def apply(self, *documents: Doc) -> dict[str, Verdict]:
        """Nodes join first. The verdicts are by bundle id."""
        manifests = read(*documents)
        await self.world.add_nodes(manifests.nodes)
        outcome = await self.client.apply(manifests.applicable)
        await self.world.settle()
        verdicts = {verdict.status.bundle_id: verdict for verdict in outcome.bundles}
        self._models |= {("node", node.node_id): node for node in manifests.nodes}
        for bundle in manifests.bundles:
            if verdicts[bundle.bundle_id].result is not Result.REJECTED:
                self._models["bundle", bundle.bundle_id] = bundle
        return verdicts

    async def plan(self, *documents: Doc) -> dict[str, Verdict]:
        outcome = await self.client.plan(read(*documents).applicable)
        return {verdict.status.bundle_id: verdict for verdict in outcome.bundles}

    async def delete(self, bundle_id: str) -> None:
        await self.client.delete(bundle_id)
        self._models.pop(("bundle", bundle_id), None)
        await self.world.settle()

    async def cordon(self, node_id: str) -> None:
        await self.client.cordon(node_id)
        await self.world.settle()

    async def uncordon(self, node_id: str) -> None:
        await self.client.uncordon(node_id)
        await self.world.settle()

    async def until(self, minutes: float) -> None:
        """Minutes after `START_MS`."""
        await self.world.run_until(at_ms(minutes))

    async def phases(self) -> dict[str, str]:
        return {status.bundle_id: status.phase.value for status in await self.client.bundles()}

    async def phase(self, bundle_id: str = "show") -> str:
        return (await self.client.bundle(bundle_id)).phase.value

    async def codes(self, bundle_id: str = "show") -> list[str]:
        return [reason.code.value for reason in (await self.client.bundle(bundle_id)).reasons]

    async def bookings(self, bundle_id: str = "show") -> list[Booking]:
        return list((await self.client.bundle(bundle_id)).bookings)

    async def windows(self, bundle_id: str = "show") -> list[tuple[float, float | None]]:
        """Of each booking, in minutes."""
        return [
            (_minutes(each.from_ms), each.to_ms and _minutes(each.to_ms)) for each in await self.bookings(bundle_id)
        ]

    async def nodes_of(self, bundle_id: str = "show") -> list[str]:
        return [each.node_id for each in await self.bookings(bundle_id)]

    async def earliest(self, bundle_id: str = "show") -> float | None:
        """The start that `explain` gives, in minutes."""
        at_ms = (await self.client.explain(bundle_id)).earliest_start_ms
        return at_ms and _minutes(at_ms)

    async def count(self, event_type: EventType, bundle_id: str = "show") -> int:
        return sum(event.type is event_type for event in await self.client.events(bundle_id))

    async def broken_rules(self) -> list[str]:
        """Against the newest manifests, so not for a bundle whose requirements changed while it ran."""
        statuses = [each for each in await self.client.bundles() if ("bundle", each.bundle_id) in self._models]
        return broken_rules(statuses, self._models.values())


def rehearse(play: Callable[[Rehearsal], Awaitable[T]], **settings: Any) -> T:
    """With `simulated=False`, heartbeats, sweeps and leases run too."""

    async def main() -> T:
        async with World.running(Settings(**{"simulated": True} | settings)) as world:
            return await play(Rehearsal(world))

    return run_virtually(main(), START_MS)


def rehearsed(test: Callable[..., Awaitable[None]] | None = None, /, **settings: Any) -> Any:
    """`@rehearsed` or `@rehearsed(simulated=False)`: the test's first parameter is a `Rehearsal`."""
    if test is None:
        return functools.partial(rehearsed, **settings)

    @functools.wraps(test)
    def run(**fixtures: Any) -> None:
        rehearse(functools.partial(test, **fixtures), **settings)

    signature = inspect.signature(test)
    del run.__wrapped__
    run.__signature__ = signature.replace(parameters=list(signature.parameters.values())[1:])
    return run


def _minutes(time_ms: int) -> float:
    return (time_ms - START_MS) / 60_000


def _without_nulls(document: Doc) -> Doc:
    return {key: value for key, value in document.items() if value is not None}
