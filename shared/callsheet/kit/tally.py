"""What a replica has done since it started. It is counted once a batch."""

from collections import Counter
from collections.abc import Iterable, Iterator

from callsheet.kit.service import Changes
from callsheet.model.events import EventType
from callsheet.telemetry.metrics import Histogram, Metric, Sample


class Tally:
    def __init__(self, timed: Iterable[Metric]) -> None:
        self._events = Counter[EventType]()
        self._histograms = {metric: Histogram() for metric in timed}

    def add(self, standing: list[Changes], now_ms: int) -> None:
        self._events.update([event.type for changes in standing for event in changes.events])
        for changes in standing:
            for metric, from_ms, to_ms in changes.timings:
                self._histograms[metric].observe((to_ms or now_ms) - from_ms)

    def samples(self) -> Iterator[Sample]:
        # Zeros too: Prometheus sees no increase in a series that begins at 1.
        yield from (Sample(Metric.EVENTS_TOTAL, self._events[each], {"type": each.value}) for each in EventType)
        yield from (Sample(metric, histogram) for metric, histogram in self._histograms.items())
