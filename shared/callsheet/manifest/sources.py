"""Files, folders and standard input, to raw documents that know where they stand."""

import json
import os
import sys
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from callsheet.manifest.json_syntax import parse_json
from callsheet.manifest.limits import MAX_DOCUMENTS, MAX_FILE_BYTES, MAX_LINES, MAX_VALUE_MARKS
from callsheet.manifest.syntax import Null, Parsed, Passage, Unreadable
from callsheet.model.problems import Problem

_SUFFIXES = (".yaml", ".yml", ".json", ".jsonl")
_STDIN = "-"
_BOM = "\ufeff"
_COUNTED = (
    ("documents", ("\n---",), MAX_DOCUMENTS),
    ("lines", ("\n",), MAX_LINES),
    ("commas, brackets and dashes", (",", "[", "{", "- ", "? "), MAX_VALUE_MARKS),
)


class Origin(NamedTuple):
    file: str
    passage: Passage
    prefix: str = ""
    """The document's own path, where it is an item of a list."""

    def line_of(self, field: str) -> int:
        return self.passage.line_of(".".join(filter(None, (self.prefix, field))))


RawDocument = tuple[Any, Origin]


def read_sources(sources: Sequence[str | Path]) -> Iterator[RawDocument | Problem]:
    """A file that is named twice, or through its folder too, is read once."""
    seen = set()
    for source in sources:
        try:
            paths = _files(source)
        except Unreadable as error:
            yield _problem(error, printable(source))
            continue
        for path in paths:
            identity = os.path.realpath(path) if path else _STDIN
            if identity not in seen:
                seen.add(identity)
                yield from _read_file(path)


def read_text(content: str | bytes, name: str) -> Iterator[RawDocument | Problem]:
    try:
        text = _decoded(content)
        _check_counts(text)
    except Unreadable as error:
        yield _problem(error, name)
        return
    for parsed in _parse(text, name):
        if isinstance(parsed, Unreadable):
            yield _problem(parsed, name)
            continue
        value, passage = parsed
        if isinstance(value, list):
            yield from ((item, Origin(name, passage, f"[{position}]")) for position, item in enumerate(value))
        elif not isinstance(value, Null):
            yield value, Origin(name, passage)


def printable(source: str | Path) -> str:
    """A source's name, even where it is not valid Unicode."""
    return "<stdin>" if source == _STDIN else str(source).encode(errors="backslashreplace").decode()


def _parse(text: str, name: str) -> Iterable[Parsed]:
    if (values := parse_json(text, name)) is not None:
        return values
    from callsheet.manifest.yaml_syntax import parse_yaml  # Importing yaml is slow, and JSON has no use for it.

    return parse_yaml(text)


def _files(source: str | Path) -> Sequence[Path | None]:
    """None stands for standard input."""
    if source == _STDIN:
        return [None]
    if not source or "\0" in str(source):
        raise Unreadable("this is not a file's name", "give a file, a folder, or - for standard input")
    if not os.path.isdir(source):  # noqa: PTH112  Path.is_dir raises where a folder above cannot be entered.
        return [Path(source)]
    paths: list[Path] = []
    for folder, folders, names in os.walk(source, onerror=_refuse_folder):
        folders[:] = [name for name in folders if not name.startswith(".")]
        paths += (Path(folder, name) for name in names if name[0] != "." and name.lower().endswith(_SUFFIXES))
    return sorted(paths)


def _refuse_folder(error: OSError) -> None:
    raise Unreadable(f"{printable(error.filename)} cannot be listed: {error.strerror}", "check its permissions")


def _read_file(path: Path | None) -> Iterator[RawDocument | Problem]:
    name = printable(path or _STDIN)
    try:
        if path is None:
            content = sys.stdin.buffer.read(MAX_FILE_BYTES + 1)
        else:
            with path.open("rb") as file:
                content = file.read(MAX_FILE_BYTES + 1)
    except OSError as error:
        yield _problem(Unreadable(f"it cannot be read: {error.strerror}", "check the path and its permissions"), name)
    else:
        yield from read_text(content, name)


def _decoded(content: str | bytes) -> str:
    if len(content) > MAX_FILE_BYTES:
        raise Unreadable(f"it is larger than {MAX_FILE_BYTES >> 20} MiB", "split it into several files")
    try:
        text = content.encode().decode() if isinstance(content, str) else content.decode(json.detect_encoding(content))
    except (UnicodeDecodeError, UnicodeEncodeError) as error:
        before = error.object[: error.start]
        line = 1 + (before.count("\n") if isinstance(before, str) else before.count(b"\n"))
        raise Unreadable(f"it is not valid {error.encoding.upper()} text", "save it as UTF-8", line) from None
    # Files that were joined with `cat` have a byte-order mark at every seam.
    return text.replace("\r\n", "\n").replace("\r", "\n").replace("\n" + _BOM, "\n").lstrip(_BOM)


def _check_counts(text: str) -> None:
    """Parsing costs by the value, and a file of the largest size could hold thirty million."""
    for what, marks, limit in _COUNTED:
        if len(text) > limit and sum(map(text.count, marks)) > limit:
            raise Unreadable(f"it has more than {limit:,} {what}", "split it into several files")


def _problem(error: Unreadable, file: str) -> Problem:
    return Problem(field="", message=error.message, hint=error.hint, file=file, line=error.line)
