"""Expands a series `horizon` ahead, and submits to the validator what has not been made."""

from typing import Any

from callsheet.kit.service import Changes
from callsheet.kit.state import State
from callsheet.model.occurrences import not_yet_made, outlook
from callsheet.model.series import MakeOccurrences, SeriesSpec
from callsheet.wire import routes


def expand(state: State[Any], series_id: str) -> Changes:
    spec = state.get(SeriesSpec, series_id)
    if spec is None:
        return Changes()
    due, changes_at_ms = outlook(spec.series, spec.submitted_ms, state.now_ms)
    if not (missing := not_yet_made(spec, due)):
        return Changes(wake_at_ms=changes_at_ms)
    request = MakeOccurrences(
        series_id=series_id, generation=spec.generation, stamps=tuple(each.stamp for each in missing)
    )
    # The request may be lost, so it is repeated until the record shows that it was done.
    retry_ms = state.now_ms + state.settings.sweep_interval_ms
    return Changes(notices=[(routes.MAKE_OCCURRENCES, request)], wake_at_ms=retry_ms)
