"""Readers of single values: text, names, choices, amounts and the like."""

import math
import re
from collections.abc import Callable, Iterable, Mapping
from enum import StrEnum
from fractions import Fraction
from functools import lru_cache
from typing import Any, TypeVar

from callsheet.manifest.limits import MAX_TEXT_LENGTH
from callsheet.manifest.shapes import Invalid, Reader, Scope, as_mapping, describe
from callsheet.model.base import MAX_AMOUNT, NAME_PATTERN
from callsheet.model.capabilities import WELL_KNOWN, near_miss
from callsheet.model.findings import Finding, suggest
from callsheet.model.quantity import parse_decimal, parse_quantity
from callsheet.model.units import from_milli

T = TypeVar("T")
E = TypeVar("E", bound=StrEnum)
Rounding = Callable[[Fraction], int]

UNNAMED = "unnamed"
"""Stands in for a name that is missing or invalid."""

_NAME = re.compile(NAME_PATTERN)
_UNSENDABLE = re.compile("[\0\ud800-\udfff]")
_FLAGS = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}


def text(value: Any, scope: Scope) -> str:
    if not isinstance(value, str):
        if isinstance(value, bool):
            return "true" if value else "false"
        raise Invalid(f"it must be a single value, and is {describe(value)}", "put quotes around it if it is text")
    if len(value) > MAX_TEXT_LENGTH:
        raise Invalid(f"it has {len(value)} characters, and the limit is {MAX_TEXT_LENGTH}", "shorten it")
    if not value.isprintable() and (found := _UNSENDABLE.search(value)):
        what = "a NUL character" if found[0] == "\0" else "half of a surrogate pair"
        raise Invalid(f"it holds {what}", "remove it")
    return str(value)


def filled_text(value: Any, scope: Scope) -> str:
    if not (found := text(value, scope)).strip():
        raise Invalid("it is empty", "give a value")
    return found


def optional_text(value: Any, scope: Scope) -> str | None:
    return text(value, scope) or None


def name(value: Any, scope: Scope) -> str:
    if not _NAME.fullmatch(found := text(value, scope)):
        message = f"{found[:70]!r} is not a name" if found else "the name is empty"
        raise Invalid(message, "use 1 to 63 of the letters A to Z and a to z, digits, -, _ and .")
    return found


def text_mapping(value: Any, scope: Scope) -> dict[str, str]:
    found = {}
    for key, raw in as_mapping(value, scope, "write it like {key: value}").items():
        if scope.read(key, filled_text, key) and (item := scope.read(key, text, raw)) is not None:
            found[str(key)] = item
    return found


def flag(value: Any, scope: Scope) -> bool:
    found = text(value, scope)
    if found.lower() not in _FLAGS:
        raise Invalid(f"{describe(found)} is neither true nor false", "write true or false")
    return _FLAGS[found.lower()]


def one_of(choices: Mapping[str, T], also: Mapping[str, T] | None = None) -> Reader[T]:
    """A word in any letter case, with or without `_` and `-`. Hints do not offer the words in `also`."""
    folded = {word.lower(): choice for word, choice in {**choices, **(also or {})}.items()}

    def read(value: Any, scope: Scope) -> T:
        found = text(value, scope)
        word = found.strip().lower().replace("_", "").replace("-", "")
        if word not in folded:
            raise Invalid(f"{found[:40]!r} is not one of {', '.join(choices)}", suggest(found, choices))
        return folded[word]

    return read


def choice(members: Iterable[E], **also: E) -> Reader[E]:
    return one_of({member.value: member for member in members}, also)


def parsed(parse: Callable[[str], T], fallback_hint: str) -> Reader[T]:
    """Read text with a function that raises ValueError. Large files repeat few values, so results are kept."""
    remembered = lru_cache(maxsize=4096)(parse)

    def read(value: Any, scope: Scope) -> T:
        try:
            return remembered(text(value, scope))
        except ValueError as error:
            _, message, hint = Finding.of("", error, fallback_hint)
            raise Invalid(message, hint) from None

    return read


def whole(least: int, most: int) -> Reader[int]:
    def parse(found: str) -> int:
        number = parse_decimal(found)
        if number.denominator != 1:
            raise ValueError(f"{found!r} is not a whole number")
        if not least <= number <= most:
            raise ValueError(f"{found!r} is {'negative' if number < 0 else 'out of range'}")
        return int(number)

    return parsed(parse, f"use a whole number from {least} to {most}")


def amount(rounding: Rounding, least_milli: int = 0, most_milli: int = MAX_AMOUNT) -> Reader[int]:
    """A decimal number, as thousandths."""
    hint = f"use a number from {from_milli(least_milli)} to {most_milli // 1000}"
    return parsed(lambda found: _rounded(found, parse_decimal(found) * 1000, rounding, least_milli, most_milli), hint)


def memory(rounding: Rounding) -> Reader[int]:
    read_bytes = parsed(
        lambda found: _rounded(found, parse_quantity(found, needs_digits=True), rounding, 0, MAX_AMOUNT), "use 0 to 8Pi"
    )

    def read(value: Any, scope: Scope) -> int:
        count = read_bytes(value, scope)
        if count < 1024 and value.endswith("m"):
            scope.warn(f"{value} means thousandths of a byte", f"did you mean {value[:-1]}Mi?")
        return count

    return read


def _rounded(found: str, number: Fraction, rounding: Rounding, least: int, most: int) -> int:
    if number < 0:
        raise ValueError(f"{found!r} is negative")
    if not least <= number <= most:
        raise ValueError(f"{found!r} is too {'small' if number < least else 'large'}")
    return rounding(number)


requested_amount = amount(math.ceil)
total_amount = amount(math.floor)


def capability_name(value: Any, scope: Scope) -> str:
    found = filled_text(value, scope)
    if found not in WELL_KNOWN and (meant := near_miss(found)):
        scope.warn(
            f"{found[:80]!r} is close to a well-known capability, and does not match it", f"did you mean {meant}?"
        )
    return found
