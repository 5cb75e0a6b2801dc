"""JSON and JSON Lines. Numbers keep their spelling, so no float touches an amount."""

import io
import json
import re
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any

from callsheet.manifest.limits import MAX_DEPTH
from callsheet.manifest.syntax import Parsed, Passage, Unreadable, mapping_of, too_deep
from callsheet.model.findings import child_path

_DECODER = json.JSONDecoder(parse_int=str, parse_float=str, parse_constant=str, object_pairs_hook=mapping_of)
_GAP = re.compile(r"(?:\s++|(?:#|//)[^\n]*+)*+")
_TWO_LINES = re.compile(r'\{ *"[^\n]*+\n++\{')
_TOKEN = re.compile(r'"(?:[^"\\]++|\\.)*+"|[\[\]{}\n]|[^\s\[\]{},:"]++')
_HINT = "look for a missing or extra comma, quote or bracket"


def parse_json(text: str, name: str) -> Iterable[Parsed] | None:
    """Every top-level value. None where the text is not meant as JSON."""
    start = _after_gap(text, 0)
    if not text.startswith(("{", "["), start):
        return None
    is_lines = name.lower().endswith(".jsonl") or _TWO_LINES.match(text, start) is not None
    is_named = name.lower().endswith((".json", ".jsonl"))
    if not is_named and "\n---" in text:
        return None
    values = _values(text, start)
    try:
        first = next(values)
    except Unreadable as error:
        if is_lines:
            return _line_by_line(text, 0)
        # YAML's flow style starts the same way.
        return [error] if is_named else None
    return _from_first(first, values, text if is_lines else None)


def _from_first(first: tuple[Any, Passage], rest: Iterator[tuple[Any, Passage]], lines: str | None) -> Iterator[Parsed]:
    """After an error, go on with `lines` if the text has a value on each."""
    last = first
    try:
        yield first
        for last in rest:
            yield last
    except Unreadable as error:
        lines_read = last[1].first_line + last[1].text.count("\n")
        if lines is None or error.line == lines_read:
            yield error
        if lines is not None:
            yield from _line_by_line(lines, lines_read)


def _after_gap(text: str, position: int) -> int:
    gap = _GAP.match(text, position)
    return gap.end() if gap else position


def _values(text: str, start: int, line: int = 1) -> Iterator[tuple[Any, Passage]]:
    first_line, counted = line, 0
    while start < len(text):
        line += text.count("\n", counted, start)
        try:
            value, end = _DECODER.raw_decode(text, start)
        except json.JSONDecodeError as error:
            message = f"this is not valid JSON: {error.msg.removesuffix(' at')} at column {error.colno}"
            raise Unreadable(message, _HINT, first_line + error.lineno - 1) from None
        except RecursionError:
            raise too_deep(line) from None
        yield value, Passage(text[start:end], line, _find_paths)
        counted, start = start, _after_gap(text, end)


def _line_by_line(text: str, lines_read: int) -> Iterator[Parsed]:
    """So that one broken line hides nothing on the others."""
    for number, line in islice(enumerate(io.StringIO(text), 1), lines_read, None):
        try:
            yield from _values(line.rstrip(), _after_gap(line, 0), number)
        except Unreadable as error:
            yield error


def _find_paths(text: str) -> Iterator[tuple[str, int]]:
    line = 0
    path = ""
    # For each open collection: its path, whether it is a mapping, and how many tokens it has held.
    stack: list[tuple[str, bool, int]] = []
    for found in _TOKEN.finditer(text):
        token = found[0]
        if token == "\n":
            line += 1
        elif token in ("]", "}"):
            stack.pop()
        else:
            if stack and len(stack) <= MAX_DEPTH:
                parent, is_mapping, count = stack[-1]
                stack[-1] = parent, is_mapping, count + 1
                if not is_mapping or count % 2 == 0:
                    path = child_path(parent, json.loads(token) if is_mapping else count)
                    yield path, line
            if token in ("[", "{"):
                stack.append((path, token == "{", 0))
