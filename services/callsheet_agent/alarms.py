"""Wake-ups at fleet times, on one timer, so that a correction of the clock moves them all at no cost."""

import asyncio
import heapq
import itertools
from collections.abc import Callable

from callsheet.clock import Clock

Wake = Callable[[], None]


class Alarms:
    """A callback has at most one alarm. With none set, no timer is left."""

    def __init__(self, clock: Clock) -> None:
        self._clock = clock
        self._loop = asyncio.get_running_loop()
        self._due: dict[Wake, int] = {}
        self._heap: list[tuple[int, int, Wake]] = []
        self._order = itertools.count()
        self._timer: asyncio.Handle | None = None
        self._timer_at_ms: int | None = None
        self._closed = False

    def set(self, wake: Wake, at_ms: int | None) -> None:
        if self._due.get(wake) == at_ms or self._closed:
            return
        if at_ms is None:
            del self._due[wake]
        else:
            self._due[wake] = at_ms
            heapq.heappush(self._heap, (at_ms, next(self._order), wake))
        if len(self._heap) > 2 * len(self._due) + 64:
            self._heap = sorted((due_ms, next(self._order), each) for each, due_ms in self._due.items())
        if self._next_ms() != self._timer_at_ms:
            self.rearm()

    def rearm(self) -> None:
        """Call this when the clock has moved."""
        if self._timer:
            self._timer.cancel()
        self._timer, self._timer_at_ms = None, self._next_ms()
        if self._timer_at_ms is not None:
            self._timer = self._loop.call_later(max(0, self._timer_at_ms - self._clock.now_ms()) / 1000, self._ring)

    def close(self) -> None:
        self._closed = True
        self._due.clear()
        self.rearm()

    def _next_ms(self) -> int | None:
        while self._heap and self._due.get(self._heap[0][2]) != self._heap[0][0]:
            heapq.heappop(self._heap)
        return self._heap[0][0] if self._heap else None

    def _ring(self) -> None:
        now_ms = self._clock.now_ms()
        try:
            while (at_ms := self._next_ms()) is not None and at_ms <= now_ms:
                wake = heapq.heappop(self._heap)[2]
                del self._due[wake]
                wake()
        finally:
            self.rearm()
