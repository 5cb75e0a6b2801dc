"""Reading mappings and lists by a table of their keys, noting every mistake and carrying on."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from datetime import tzinfo
from functools import reduce
from typing import Any, NamedTuple, TypeVar

from callsheet.manifest.limits import MAX_ITEMS, MAX_PROBLEMS
from callsheet.manifest.syntax import Null, WithRepeats, outward
from callsheet.model.findings import Finding, child_path, nearest

T = TypeVar("T")


class Invalid(Exception):
    """A value that cannot be used. Without a message, the cause has been noted already."""

    def __init__(self, message: str = "", hint: str = "") -> None:
        super().__init__(message)
        self.message = message
        self.hint = hint


@dataclass(slots=True)
class Scope:
    """One document while it is read: where the reader stands, and what it has found."""

    steps: list[str | int] = field(default_factory=list)
    errors: list[Finding] = field(default_factory=list)
    warnings: list[Finding] = field(default_factory=list)
    unread: set[str] = field(default_factory=set)
    """Paths at which the model holds a stand-in, so that what the rules say about them is noise."""
    spellings: dict[str, str] = field(default_factory=dict)
    """From a path as the rules name it to the path as it was written, where the two differ."""
    zone: tzinfo | None = None

    def path(self, *steps: str | int) -> str:
        return reduce(child_path, (*self.steps, *steps), "")

    def report(self, message: str, hint: str, *steps: str | int) -> None:
        if len(self.errors) <= MAX_PROBLEMS:
            self.errors.append(Finding(self.path(*steps), message, hint))

    def warn(self, message: str, hint: str, *steps: str | int) -> None:
        if len(self.warnings) < MAX_PROBLEMS:
            self.warnings.append(Finding(self.path(*steps), message, hint))

    def read(self, step: str | int, reader: "Reader[T]", value: Any) -> T | None:
        """Read the value at one step further in. None where it is invalid."""
        self.steps.append(step)
        try:
            return reader(value, self)
        except Invalid as invalid:
            if len(self.errors) <= MAX_PROBLEMS:
                self.unread.add(self.path())
            if invalid.message:
                self.report(invalid.message, invalid.hint)
            return None
        finally:
            self.steps.pop()

    def is_unread(self, path: str) -> bool:
        return not self.unread.isdisjoint(outward(path))


Reader = Callable[[Any, Scope], T]


def as_written(path: str, spellings: Mapping[str, str]) -> str:
    named = next((outer for outer in outward(path) if outer in spellings), None)
    return spellings[named] + path[len(named) :] if named else path


def is_absent(value: Any) -> bool:
    return value is None or type(value) is Null


def describe(value: Any) -> str:
    if isinstance(value, dict | list):
        return "a list" if isinstance(value, list) else "a mapping"
    if isinstance(value, bool) or value is None:
        return "null" if value is None else str(value).lower()
    return repr(value[:40]) if value else "empty"


def as_mapping(value: Any, scope: Scope, hint: str) -> dict[str, Any]:
    if not isinstance(value, dict):
        raise Invalid(f"it must be a mapping, and is {describe(value)}", hint)
    if len(value) > MAX_ITEMS:
        raise Invalid(f"it has {len(value)} keys, and the limit is {MAX_ITEMS}", "use fewer")
    if isinstance(value, WithRepeats):
        for key in value.repeated:
            scope.report("the key is repeated", "keep one; between YAML documents, put a line with ---", key)
    return value


class Key(NamedTuple):
    attribute: str
    read: Reader[Any]
    required: str = ""
    """An example value, where the key must be given."""
    stand_in: Any = None
    """What the model gets where the value is missing or invalid, so that the rules can check the rest."""
    empty_is_mapping: bool = False
    """`key:` with nothing after it means `key: {}`."""


class Shape:
    """The keys of one sort of mapping. Keys that share an attribute are spellings of one field."""

    def __init__(self, keys: Mapping[str, Key], ignored: tuple[str, ...] = ()) -> None:
        self._names = [*keys, *ignored]
        self._ignored = {spelling for name in ignored for spelling in (name, snake_case(name))}
        self._keys = {spelling: (name, key) for name, key in keys.items() for spelling in (name, snake_case(name))}
        self._required = [(name, key) for name, key in keys.items() if key.required]
        self._hint = f"its keys are {', '.join(self._names)}"

    def fields(self, value: Any, scope: Scope) -> dict[str, Any]:
        """What the mapping holds, by attribute."""
        found: dict[str, Any] = {}
        for spelling, raw in as_mapping(value, scope, self._hint).items():
            if spelling not in self._keys:
                if spelling not in self._ignored:
                    self._report_unknown(spelling, value, scope)
                continue
            name, key = self._keys[spelling]
            if raw is None or type(raw) is Null:
                if raw != "" or not key.empty_is_mapping:
                    continue
                raw = {}
            if key.attribute in found:
                scope.report("the field is given twice, in two spellings", "keep one", spelling)
            elif (read := scope.read(name, key.read, raw)) is not None:
                found[key.attribute] = read
            elif key.stand_in is not None:
                found[key.attribute] = key.stand_in
        for name, key in self._required:
            if key.attribute not in found:
                found[key.attribute] = key.stand_in
                _report_missing(name, key, value, scope)
        return found

    def into(self, build: Callable[..., T]) -> Reader[T]:
        return lambda value, scope: build(**self.fields(value, scope))

    def _report_unknown(self, spelling: str, mapping: dict[str, Any], scope: Scope) -> None:
        if len(scope.errors) > MAX_PROBLEMS:
            return
        hint = self._hint
        if spelling[:1].isdigit() and mapping[spelling] == "":
            hint = "a comma ends a value between { and }: write 1.5 and not 1,5"
        elif match := nearest(spelling, self._names) or _completion(spelling, self._names):
            hint = f"did you mean {match}?"
            if match not in mapping:
                scope.unread.add(scope.path(match))
        scope.report("the key is unknown", hint, spelling)


def _completion(word: str, names: list[str]) -> str | None:
    """The one key that ends or begins with `word`, as requiredCores does with `cores`."""
    word = word.lower()
    matches = [name for name in names if name.lower().endswith(word) or name.lower().startswith(word)]
    return matches[0] if len(matches) == 1 else None


def _report_missing(name: str, key: Key, mapping: dict[str, Any], scope: Scope) -> None:
    if len(scope.errors) <= MAX_PROBLEMS and (path := scope.path(name)) not in scope.unread:
        scope.unread.add(path)
        message = "it is required, and has no value" if name in mapping else "it is required"
        scope.report(message, f"write it like {name}: {key.required}", name)


def snake_case(name: str) -> str:
    return re.sub("[A-Z]", lambda capital: f"_{capital[0].lower()}", name)


def list_of(read: Reader[T], limit: int = MAX_ITEMS, stand_in: T | None = None) -> Reader[tuple[T, ...]]:
    """A list, in which one text or number alone counts as a list of one."""

    def read_list(value: Any, scope: Scope) -> tuple[T, ...]:
        if isinstance(value, dict):
            raise Invalid("it must be a list, and is a mapping", "start each item with '- ', or put them in [ ]")
        if not isinstance(value, list):
            return (read(value, scope),)
        if len(value) > limit:
            raise Invalid(f"it has {len(value)} items, and the limit is {limit}", "use fewer")
        items = []
        for position, raw in enumerate(value):
            item = scope.read(position, read, raw)
            if item is not None:
                items.append(item)
            elif stand_in is not None:
                items.append(stand_in)
        if len(items) < len(value):
            raise Invalid
        return tuple(items)

    return read_list
