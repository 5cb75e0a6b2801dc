"""The files under `static/`."""

from collections.abc import Mapping
from functools import cache
from pathlib import Path

_STATIC = Path(__file__).with_name("static")


@cache
def static_files() -> Mapping[str, bytes]:
    """By path. Nothing is ever opened by a name that a request gives."""
    paths = (path for path in _STATIC.rglob("*") if path.suffix in (".html", ".js", ".css", ".svg"))
    return {path.relative_to(_STATIC).as_posix(): path.read_bytes() for path in paths}
