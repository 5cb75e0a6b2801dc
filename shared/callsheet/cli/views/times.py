"""Times on the reader's own clock."""

from functools import lru_cache

from callsheet.cli.text import NOTHING
from callsheet.model.units import to_datetime


@lru_cache(maxsize=4096)
def local(at_ms: int | None, otherwise: str = NOTHING) -> str:
    return otherwise if at_ms is None else f"{to_datetime(at_ms).astimezone():%Y-%m-%d %H:%M:%S %Z}"
