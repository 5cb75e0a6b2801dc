"""A token bucket for each caller."""

from collections.abc import Hashable

_BURST_S = 2
_MAX_CALLERS = 10_000


class RateLimit:
    def __init__(self, per_second: int) -> None:
        self.per_second = per_second
        self._buckets: dict[Hashable, tuple[float, float]] = {}
        """What was left, and when. The caller that has been away longest comes first."""

    def take(self, caller: Hashable, now_s: float) -> float:
        """0 if the request may pass, and else the seconds until one will."""
        burst = _BURST_S * self.per_second
        left, then_s = self._buckets.pop(caller, (burst, now_s))
        left = min(burst, left + (now_s - then_s) * self.per_second)
        self._buckets[caller] = (left - 1 if left >= 1 else left, now_s)
        if len(self._buckets) > _MAX_CALLERS:
            del self._buckets[next(iter(self._buckets))]
        return max(0, (1 - left) / self.per_second)
