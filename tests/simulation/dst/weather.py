"""What goes wrong between processes: messages and store calls that are lost, repeated, late or cut off."""

import asyncio
from collections.abc import Awaitable, Callable
from functools import partial
from random import Random
from typing import Any

from callsheet.bus.memory_bus import MemoryBus, MemoryNetwork
from callsheet.errors import Unreachable
from callsheet.store.memory_store import MemoryStore


class Weather:
    """Each seed has its own mix, with some faults left out: a fault that is always there hides others."""

    def __init__(self, dice: Random) -> None:
        self.dice = dice
        self.stormy = False
        self.loss, self.repeats, self.lateness, self.store_trouble = (
            dice.choice((0, 0, 0.02, 0.1, 0.25)) for _ in range(4)
        )
        self.commit_s = dice.choice((0.002, 0.02, 0.2))
        self.network = MemoryNetwork(self._carry)
        self._loop = asyncio.get_running_loop()

    def strikes(self, chance: float) -> bool:
        return self.stormy and self.dice.random() < chance

    def delay_s(self) -> float:
        return self.dice.random() * self.dice.choice((0.05, 0.5, 5))

    def _carry(self, _message: object, delivery: Callable[[], None]) -> None:
        if self.strikes(self.repeats):
            self._loop.call_later(self.delay_s(), delivery)
        if self.strikes(self.lateness):
            self._loop.call_later(self.delay_s(), delivery)
        elif not self.strikes(self.loss):
            self._loop.call_soon(delivery)


class Link(MemoryBus):
    """One process's connection. While the process is paused, all that it sends or gets waits."""

    def __init__(self, weather: Weather) -> None:
        super().__init__(weather.network)
        self.awake = asyncio.Event()
        self.awake.set()
        self._weather = weather
        self._held: list[Callable[[], None]] = []

    def pause(self) -> None:
        self.awake.clear()

    def resume(self) -> None:
        self.awake.set()
        held, self._held = self._held, []
        for carry in held:
            carry()

    async def publish(self, batch_id: str, events: Any) -> None:
        await self.awake.wait()
        if self._weather.strikes(self._weather.loss):
            raise Unreachable("the publish was lost")
        await super().publish(batch_id, events)
        if self._weather.strikes(self._weather.loss):
            raise Unreachable("the publish was stored, and its acknowledgement lost")

    def _carry(self, message: object, receiver: "Link", delivery: Callable[[], None]) -> None:
        if self.awake.is_set() and receiver.awake.is_set():
            super()._carry(message, receiver, delivery)
        else:
            paused = receiver if self.awake.is_set() else self
            paused._held.append(partial(self._carry, message, receiver, delivery))


class StoreLink:
    """One process's way to the store."""

    def __init__(self, store: MemoryStore, weather: Weather, link: Link) -> None:
        self.is_cut = False
        self.ambush: Callable[[], None] | None = None
        """Called just before or just after the next commit."""
        self._store, self._weather, self._link = store, weather, link

    def __getattr__(self, name: str) -> Callable[..., Awaitable[Any]]:
        method = self.__dict__[name] = partial(self._call, getattr(self._store, name))
        return method

    async def commit(self, *arguments: Any) -> Any:
        weather = self._weather
        if weather.stormy:
            await asyncio.sleep(weather.dice.random() * weather.commit_s)
        await self._spring(0.5)
        if weather.strikes(weather.store_trouble / 4):
            late = partial(self._commit_late, arguments)
            asyncio.get_running_loop().call_later(weather.delay_s(), late)
            raise Unreachable("the commit timed out, and is still on its way")
        committed = await self._call(self._store.commit, *arguments)
        await self._spring(1)
        await self._link.awake.wait()
        return committed

    def _commit_late(self, arguments: tuple[Any, ...]) -> None:
        self._late = asyncio.create_task(self._store.commit(*arguments))

    async def _spring(self, chance: float) -> None:
        if self.ambush and self._weather.strikes(chance):
            ambush, self.ambush = self.ambush, None
            ambush()
            await asyncio.sleep(0)

    async def _call(self, method: Callable[..., Awaitable[Any]], *arguments: Any, **options: Any) -> Any:
        weather = self._weather
        await self._link.awake.wait()
        if self.is_cut or weather.strikes(weather.store_trouble / 8):
            raise Unreachable("the store cannot be reached")
        result = await method(*arguments, **options)
        if weather.strikes(weather.store_trouble / 2):
            await asyncio.sleep(weather.delay_s() / 5)
            if weather.strikes(0.3):
                raise Unreachable("the store's reply was lost")
        return result
