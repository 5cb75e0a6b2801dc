"""What the JSON views share."""

from functools import lru_cache
from typing import Any

from callsheet.model.units import format_time

Json = dict[str, Any]


@lru_cache(maxsize=4096)
def utc(at_ms: int | None) -> str | None:
    return None if at_ms is None else format_time(at_ms)
