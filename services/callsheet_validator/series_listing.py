"""Lists the stored series, with how their occurrences stand."""

from collections import Counter
from typing import Any

from callsheet.errors import NotFound
from callsheet.model.occurrences import occurrences
from callsheet.model.phase import bundle_refs, bundle_status
from callsheet.model.requests import Lookup
from callsheet.model.series import SeriesList, SeriesSpec, SeriesStatus
from callsheet.model.status import Phase
from callsheet.store.interface import Store, pages


async def list_series(store: Store, request: Lookup) -> SeriesList:
    if request.name is None:
        stored = {spec.key: spec async for page in pages(store, SeriesSpec) for spec in page}
        statuses = [await _status(store, stored[key]) for key in sorted(stored)]
        return SeriesList(series=tuple(status.replace(occurrences=()) for status in statuses))
    ref = (SeriesSpec, request.name)
    spec = (await store.read([ref])).records[ref].record
    if not isinstance(spec, SeriesSpec):
        raise NotFound(f"there is no series {request.name!r}")
    return SeriesList(series=(await _status(store, spec),))


async def _status(store: Store, spec: SeriesSpec) -> SeriesStatus:
    refs = [bundle_refs(spec.series.bundle_id(stamp)) for stamp in spec.made]
    reading = await store.read([ref for of_bundle in refs for ref in of_bundle])
    now_ms = reading.stamp.now_ms
    records: list[Any] = [[reading.records[ref].record for ref in of_bundle] for of_bundle in refs]
    statuses = (bundle_status(made, placement, run, now_ms) for made, placement, run in records if made)
    current = [each for each in statuses if each.phase is not Phase.DELETING and (each.stop_ms or now_ms + 1) > now_ms]
    made = set(spec.made)
    unmade = (each for each in occurrences(spec.series, spec.submitted_ms, now_ms + 1) if each.stamp not in made)
    starts = [each.start_ms for each in (*current, next(unmade, None)) if each and each.start_ms]
    return SeriesStatus(
        series=spec.series,
        next_start_ms=min((start_ms for start_ms in starts if start_ms > now_ms), default=None),
        phases=dict(Counter(each.phase.value for each in current)),
        occurrences=tuple(current),
    )
