"""What the document rules and the manifest reader share: a finding, its path and its hint."""

import difflib
import re
from collections.abc import Hashable, Iterable, Iterator
from typing import NamedTuple


class Finding(NamedTuple):
    """A problem that is not yet tied to a document."""

    field: str
    message: str
    hint: str

    @classmethod
    def of(cls, field: str, error: ValueError, fallback_hint: str) -> "Finding":
        """From a parser's `cause; advice`. Advice holds no quotes, which tells it from quoted input."""
        message, separator, advice = str(error).rpartition("; ")
        if separator and not re.search("['\"]", advice):
            return cls(field, message, advice)
        return cls(field, str(error), fallback_hint)


def child_path(path: str, step: str | int) -> str:
    """The path of a list's item or a mapping's key."""
    if isinstance(step, int):
        return f"{path}[{step}]"
    key = step[:80] if step and step.isprintable() else repr(step[:80])
    return f"{path}.{key}" if path else key


def under(path: str, findings: Iterable[Finding]) -> Iterator[Finding]:
    for finding in findings:
        yield finding._replace(field=f"{path}.{finding.field}" if finding.field else path)


def repeats(items: Iterable[Hashable]) -> Iterator[int]:
    """The position of every item that has come before."""
    seen = set()
    for position, item in enumerate(items):
        if item in seen:
            yield position
        seen.add(item)


def nearest(word: str, known: Iterable[str], cutoff: float = 0.6) -> str | None:
    """The known word that `word` is most likely a slip for."""
    folded = {each.casefold(): each for each in known}
    matches = difflib.get_close_matches(word[:80].casefold(), folded, n=1, cutoff=cutoff)
    return folded[matches[0]] if matches else None


def suggest(word: str, known: Iterable[str]) -> str:
    """A hint that offers the nearest known word, or else the first few."""
    known = list(known)
    if match := nearest(word, known, cutoff=0.7):
        return f"did you mean {match}?"
    return f"use one of: {', '.join(known[:20])}"
