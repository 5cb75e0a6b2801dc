"""What YAML and JSON are both read into: dicts, lists and text, with lines that are worked out on demand."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from typing import Any

from callsheet.manifest.limits import MAX_DEPTH, MAX_LOCATED_VALUES

_PATHS_AT_ONCE = 50_000


class Null(str):
    """YAML's unquoted `null`, `~` or nothing. As a field it is absent, but `[ffmpeg, -f, null]` is text."""


class WithRepeats(dict[str, Any]):
    """A mapping in which some keys were written more than once."""

    repeated: list[str]


def mapping_of(pairs: Sequence[tuple[str, Any]]) -> dict[str, Any]:
    mapping = dict(pairs)
    if len(mapping) == len(pairs):
        return mapping
    flagged = WithRepeats(mapping)
    flagged.repeated = []
    for key, _ in pairs:
        if key in mapping:
            del mapping[key]
        else:
            flagged.repeated.append(key)
    return flagged


class Unreadable(Exception):
    """Text that yields no document."""

    def __init__(self, message: str, hint: str, line: int = 0) -> None:
        super().__init__(message)
        self.message = message
        self.hint = hint
        self.line = line


def too_deep(line: int) -> Unreadable:
    return Unreadable(f"it is nested more than {MAX_DEPTH} levels deep", "no manifest needs that many", line)


@dataclass
class Passage:
    """The text of one top-level value."""

    text: str
    first_line: int
    find_paths: Callable[[str], Iterator[tuple[str, int]]]
    """Gives every path in a text, with its line counted from 0."""

    def line_of(self, path: str) -> int:
        """The line of `path` or, where it is not written, of the nearest thing around it."""
        # A large passage is searched only as far as need be.
        while _folded(path) not in self._lines and self._search_on():
            pass
        written = next((outer for outer in outward(_folded(path)) if outer in self._lines), "")
        if not written and len(self._lines) >= MAX_LOCATED_VALUES:
            return 0
        return self.first_line + self._lines.get(written, 0)

    def _search_on(self) -> bool:
        found = {_folded(path): line for path, line in islice(self._paths, _PATHS_AT_ONCE)}
        self._lines.update(found)
        return bool(found)

    @cached_property
    def _paths(self) -> Iterator[tuple[str, int]]:
        return islice(self.find_paths(self.text), MAX_LOCATED_VALUES)

    @cached_property
    def _lines(self) -> dict[str, int]:
        return {}


def outward(path: str) -> Iterator[str]:
    """`path`, and then the path of everything around it."""
    while path:
        yield path
        path = path[: max(path.rfind("."), path.rfind("["), 0)]


def _folded(path: str) -> str:
    """The same for camelCase and snake_case."""
    return path.replace("_", "").lower()


Parsed = tuple[Any, Passage] | Unreadable
