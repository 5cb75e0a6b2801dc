"""The kind Series."""

import re
from datetime import UTC
from typing import Any

from callsheet.manifest import times, values
from callsheet.manifest.bundles import STAND_IN_BUNDLE, read_repeated_bundle
from callsheet.manifest.shapes import Invalid, Key, Scope, Shape, list_of
from callsheet.model.launch import Moment
from callsheet.model.occurrences import stamp_of, wall_time
from callsheet.model.series import Series
from callsheet.model.units import MAX_TIME_MS, from_datetime, to_datetime

_DAY = re.compile(r"\d{4}[-/]\d\d?[-/]\d\d?", re.ASCII)
_COMPACT = re.compile(r"(\d{4})(\d\d)(\d\d)(?:T(\d\d)(\d\d))?", re.ASCII)


def _wall_moment(value: Any, scope: Scope) -> Moment:
    """A series gives a skipped or repeated local time a meaning, so neither is refused."""
    if times.is_local(values.text(value, scope)) and scope.zone:
        return times.moment(f"{value.strip()}Z", scope)
    moment = times.moment(value, scope)
    if moment.relative:
        return moment
    wall = to_datetime(moment.ms).astimezone(scope.zone or UTC).replace(tzinfo=UTC)
    return Moment(ms=min(max(from_datetime(wall), 0), MAX_TIME_MS - 1))


def _exception(value: Any, scope: Scope) -> str:
    found = values.text(value, scope).strip()
    if parts := _COMPACT.fullmatch(found):
        found = "-".join(parts.groups()[:3]) + (f" {parts[4]}:{parts[5]}" if parts[4] else "")
    if _DAY.fullmatch(found):
        return stamp_of(wall_time(times.moment(f"{found} 00:00Z", scope).ms)).partition("T")[0]
    moment = times.moment(f"{found}Z", scope) if times.is_local(found) else _wall_moment(found, scope)
    if moment.relative:
        raise Invalid(f"{found[:40]!r} is not a date", "write it like 2027-12-25, or 2027-12-25 19:00")
    return stamp_of(wall_time(moment.ms))


_SERIES = Shape(
    {
        "seriesId": Key("series_id", values.name, "evening-news", values.UNNAMED),
        "startDateTime": Key("local_start", _wall_moment, "2027-01-04 19:00", Moment(ms=0, relative=True)),
        "rrule": Key("rrule", values.filled_text, "FREQ=WEEKLY;BYDAY=MO,FR", "FREQ=YEARLY"),
        "except": Key("exceptions", list_of(_exception)),
        "duration": Key("duration_ms", times.positive_duration, "45m", 1),
        "horizon": Key("horizon_ms", times.positive_duration, stand_in=1),
        "bundle": Key("bundle", read_repeated_bundle, "{jobs: [...]}", STAND_IN_BUNDLE),
    },
    ignored=("kind", "timeZone"),
)


def read_series(document: dict[str, Any], scope: Scope) -> Series:
    time_zone = times.enter_zone(document, scope)
    fields = _SERIES.fields(document, scope)
    fields["bundle"] = fields["bundle"].replace(bundle_id=fields["series_id"])
    return Series(time_zone=time_zone or "UTC", **fields)
