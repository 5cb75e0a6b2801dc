"""YAML, built from the parser's events: every scalar stays text, and neither depth nor aliases can run away."""

import re
from collections.abc import Iterator
from itertools import chain, pairwise
from typing import Any

import yaml
from yaml.events import (
    AliasEvent,
    MappingEndEvent,
    MappingStartEvent,
    ScalarEvent,
    SequenceEndEvent,
    SequenceStartEvent,
)

from callsheet.manifest.limits import MAX_ALIAS_BYTES, MAX_DEPTH, MAX_DOCUMENTS, VALUE_BYTES
from callsheet.manifest.syntax import Null, Parsed, Passage, Unreadable, mapping_of, too_deep
from callsheet.model.findings import child_path

_LOADER = getattr(yaml, "CBaseLoader", yaml.BaseLoader)
_DOCUMENT_START = re.compile(r"^(?:%[^\n]*+\n){0,4}---(?=\s|\Z)", re.MULTILINE)
_NULLS = {spelling: Null(spelling) for spelling in ("", "~", "null", "Null", "NULL")}
_CORE = "tag:yaml.org,2002:"
_TAGS = {"!", *(_CORE + name for name in ("str", "int", "float", "bool", "null", "map", "seq", "timestamp", "merge"))}
_MERGE = "<<"


class _TooManyAliases(Unreadable):
    """Ends the whole file, and not just the document."""


def parse_yaml(text: str) -> Iterator[Parsed]:
    """Every document. Each is parsed apart, so that a syntax error hides nothing in the others."""
    builder = _Builder()
    line = 1
    for start, end in pairwise(chain([0], (found.start() for found in _DOCUMENT_START.finditer(text)), [len(text)])):
        document = text[start:end]
        try:
            if document.strip() not in ("", "---"):
                for value in builder.build(document):
                    yield value, Passage(document, line, _find_paths)
        except Unreadable as error:
            yield Unreadable(error.message, error.hint, line + error.line)
            if isinstance(error, _TooManyAliases):
                return
        line += document.count("\n")


class _Builder:
    """Lines in its errors count from 0, within the document."""

    def __init__(self) -> None:
        self._alias_bytes = 0
        self._anchors: dict[str, tuple[Any, int]] = {}

    def build(self, document: str) -> list[Any]:
        self._anchors = {}
        try:
            return self._values(document)
        except yaml.YAMLError as error:
            raise _unreadable(error, document) from None

    def _values(self, document: str) -> list[Any]:
        items: list[Any] = []
        stack: list[tuple[list[Any], Any, int]] = []
        size = 0
        for event in _events(document):
            kind = type(event)
            if kind is ScalarEvent:
                value, opening, size_before = event.value, event, size
                size += len(value) + VALUE_BYTES
                if value in _NULLS and (event.implicit[0] or event.tag == _CORE + "null"):
                    value = _NULLS[value]
            elif kind is MappingStartEvent or kind is SequenceStartEvent:
                if len(stack) == MAX_DEPTH:
                    raise too_deep(event.start_mark.line)
                stack.append((items, event, size))
                items = []
                size += VALUE_BYTES
                continue
            elif kind is MappingEndEvent or kind is SequenceEndEvent:
                value = items if kind is SequenceEndEvent else _mapping(items, stack[-1][1])
                items, opening, size_before = stack.pop()
            else:
                if kind is AliasEvent:
                    size += self._repeat(event, items)
                continue
            if opening.anchor or opening.tag:
                self._note(opening, value, size - size_before)
            items.append(value)
            if len(items) > MAX_DOCUMENTS:
                raise Unreadable(
                    f"a list or mapping has over {MAX_DOCUMENTS:,} values", "use fewer", event.start_mark.line
                )
        return items

    def _note(self, event: Any, value: Any, size: int) -> None:
        if event.tag and event.tag not in _TAGS:
            hint = "remove it, or quote text that begins with !"
            raise Unreadable(f"the tag {event.tag[:60]!r} is not supported", hint, event.start_mark.line)
        if event.anchor:
            self._anchors[event.anchor] = value, size

    def _repeat(self, alias: Any, items: list[Any]) -> int:
        line = alias.start_mark.line
        if alias.anchor not in self._anchors:
            hint = "an anchor must be complete before its alias, in the same document; quote text that begins with *"
            raise Unreadable(f"the alias *{alias.anchor[:60]} has no anchor", hint, line)
        value, size = self._anchors[alias.anchor]
        self._alias_bytes += size
        if self._alias_bytes > MAX_ALIAS_BYTES:
            message = f"aliases expand to more than {MAX_ALIAS_BYTES >> 20} MiB"
            raise _TooManyAliases(message, "use fewer aliases of aliases, or split the file", line)
        items.append(value)
        return size


def _events(document: str) -> Iterator[Any]:
    return iter(_LOADER(document).get_event, None)


def _mapping(items: list[Any], opening: Any) -> dict[str, Any]:
    pairs = list(zip(items[::2], items[1::2], strict=True))
    try:
        mapping = mapping_of(pairs)
    except TypeError:
        hint = "quote text that begins with { or [, and fill in any {{ placeholder }} first"
        raise Unreadable("a key is a list or a mapping", hint, opening.start_mark.line) from None
    if _MERGE not in mapping:
        return mapping
    mapping = mapping_of([pair for pair in pairs if pair[0] != _MERGE])
    merged = (value if isinstance(value, list) else [value] for key, value in pairs if key == _MERGE)
    for source in chain.from_iterable(merged):
        if not isinstance(source, dict):
            raise Unreadable("<< merges mappings only", "write it like <<: *defaults", opening.start_mark.line)
        for key, value in source.items():
            mapping.setdefault(key, value)
    return mapping


def _unreadable(error: yaml.YAMLError, document: str) -> Unreadable:
    if isinstance(error, yaml.reader.ReaderError):
        # libyaml counts bytes.
        line = document.encode()[: error.position].count(b"\n")
        return Unreadable("it holds a control character", "remove it, or escape it within double quotes", line)
    mark, problem = getattr(error, "problem_mark", None), getattr(error, "problem", error)
    context, context_mark = getattr(error, "context", None), getattr(error, "context_mark", None)
    lines = document.rstrip("\n").split("\n", (mark.line if mark else 0) + 1)
    line = min(mark.line if mark else 0, len(lines) - 1)
    if "nesting depth" in str(problem):  # libyaml looks ahead, and so can meet its own limit first.
        return too_deep(line)
    if context_mark and (context == "while scanning a simple key" or "quoted" in (context or "")):
        line = min(line, context_mark.line)
    return Unreadable(f"this is not valid YAML: {problem}", _syntax_hint(lines[line], lines[max(0, line - 1)]), line)


def _syntax_hint(line: str, line_before: str) -> str:
    if line.startswith("```") or line_before.startswith("```"):
        return "remove the Markdown fence"
    if "\t" in line[: len(line) - len(line.lstrip())]:
        return "indent with spaces, not tabs"
    if "\N{NO-BREAK SPACE}" in line_before + line:
        return "replace the no-break spaces on or before this line with plain ones"
    if "${" in line:
        return "put quotes around text that holds ${...}"
    return "check the indentation, and the quotes and brackets up to here; quote text that holds ': '"


def _find_paths(document: str) -> Iterator[tuple[str, int]]:
    path = ""
    # For each open collection: its path, whether it is a mapping, and how many values it has held.
    stack: list[tuple[str, bool, int]] = []
    for event in _events(document):
        kind, line = type(event), event.start_mark.line
        if kind is MappingEndEvent or kind is SequenceEndEvent:
            stack.pop()
        elif stack:
            parent, is_mapping, count = stack[-1]
            stack[-1] = parent, is_mapping, count + 1
            if not is_mapping or count % 2 == 0:
                path = child_path(parent, getattr(event, "value", "*") if is_mapping else count)
                yield path, line
        elif isinstance(event, yaml.NodeEvent):
            yield "", line
        if kind is MappingStartEvent or kind is SequenceStartEvent:
            stack.append((path, kind is MappingStartEvent, 0))
