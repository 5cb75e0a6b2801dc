"""Gives endless series an end, for a simulation that runs until nothing is due."""

import dataclasses
from itertools import islice

from callsheet.manifest import Manifests
from callsheet.model.occurrences import occurrences
from callsheet.model.rrule import parse_rule, rule_parts
from callsheet.model.series import MAX_OCCURRENCES, Series
from callsheet.model.units import format_time, to_datetime


def with_ends(manifests: Manifests, start_ms: int) -> tuple[Manifests, list[str]]:
    """Each ends one horizon after the last event. Also returns a warning for each."""
    last_ms = max([start_ms, *(cue.at.at_ms(start_ms) for cue in manifests.cues)])
    warnings: dict[str, str] = {}

    def ended(series: Series, submitted_ms: int) -> Series:
        if (until_ms := _cut_off_ms(series, submitted_ms, last_ms)) is None:
            return series
        warnings[series.series_id] = (
            f"series {series.series_id} goes on, and is expanded only to {format_time(until_ms)}; "
            "give --until to see further"
        )
        parts = [part for part in rule_parts(series.rrule) if not part.startswith(("COUNT=", "UNTIL="))]
        return series.replace(rrule=";".join([*parts, f"UNTIL={to_datetime(until_ms):%Y%m%dT%H%M%SZ}"]))

    series = tuple(ended(each, start_ms) for each in manifests.series)
    cues = tuple(
        dataclasses.replace(cue, manifest=ended(cue.manifest, max(start_ms, cue.at.at_ms(start_ms))))
        if isinstance(cue.manifest, Series)
        else cue
        for cue in manifests.cues
    )
    return dataclasses.replace(manifests, series=series, cues=cues), list(warnings.values())


def _cut_off_ms(series: Series, submitted_ms: int, last_event_ms: int) -> int | None:
    """None for a series that ends soon enough by itself."""
    rule = parse_rule(series.rrule)
    coming = list(islice(occurrences(series, submitted_ms, last_event_ms), MAX_OCCURRENCES + 1))
    if (rule.count or rule.until) and len(coming) <= MAX_OCCURRENCES:
        return None
    until_ms = last_event_ms + series.horizon_ms
    if coming and coming[0].start_ms > until_ms:
        until_ms = coming[0].start_ms + series.horizon_ms
    return min(until_ms, coming[-1].start_ms) if rule.count or rule.until else until_ms
