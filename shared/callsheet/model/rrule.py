"""Reads an RFC 5545 recurrence rule, and refuses what the RFC forbids."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime
from enum import StrEnum
from functools import lru_cache, partial
from typing import Any

from callsheet.model.findings import suggest

MAX_RULE_LENGTH = 2000
WEEKDAYS = ("MO", "TU", "WE", "TH", "FR", "SA", "SU")


class Frequency(StrEnum):
    YEARLY = "YEARLY"
    MONTHLY = "MONTHLY"
    WEEKLY = "WEEKLY"
    DAILY = "DAILY"
    HOURLY = "HOURLY"
    MINUTELY = "MINUTELY"


class BadRule(ValueError):
    def __init__(self, message: str, hint: str) -> None:
        super().__init__(message)
        self.hint = hint


@dataclass(frozen=True)
class Rule:
    """The parts, under their names in the RFC."""

    freq: Frequency
    interval: int = 1
    count: int | None = None
    until: datetime | None = None
    """Without a zone, it is in the series' own."""
    wkst: int = 0
    bymonth: tuple[int, ...] = ()
    byweekno: tuple[int, ...] = ()
    byyearday: tuple[int, ...] = ()
    bymonthday: tuple[int, ...] = ()
    byday: tuple[tuple[int, int], ...] = ()
    """A weekday, from 0 for Monday, and which one of the month or year: 0 for all."""
    byhour: tuple[int, ...] = ()
    byminute: tuple[int, ...] = ()
    bysecond: tuple[int, ...] = ()
    bysetpos: tuple[int, ...] = ()

    @property
    def numbers_days_by_month(self) -> bool:
        return self.freq is Frequency.MONTHLY or bool(self.bymonth)


def rule_parts(text: str) -> list[str]:
    return list(filter(None, "".join(text.upper().split()).removeprefix("RRULE:").split(";")))


@lru_cache(maxsize=256)
def parse_rule(text: str) -> Rule:
    """Raises `BadRule`."""
    if len(text) > MAX_RULE_LENGTH:
        raise BadRule(f"it has {len(text)} characters, and the limit is {MAX_RULE_LENGTH}", "shorten it")
    fields: dict[str, Any] = {}
    for part in rule_parts(text):
        name, _, value = part.partition("=")
        if name.startswith(("DTSTART", "EXDATE")):
            raise BadRule(f"{name[:40]!r} is no part of a rule", "use startDateTime and except")
        if name not in _READERS:
            raise BadRule(f"{name[:40]!r} is no part of a rule", suggest(name, _READERS))
        if name.lower() in fields:
            raise BadRule(f"{name} is given twice", "keep one, with commas between its values")
        try:
            fields[name.lower()] = _READERS[name](value)
        except BadRule as error:
            raise BadRule(f"{name}: {error}", error.hint) from None
    if "freq" not in fields:
        raise BadRule("it has no FREQ", "write it like FREQ=WEEKLY;BYDAY=MO,FR")
    rule = Rule(**fields)
    _check_combination(rule)
    return rule


def _check_combination(rule: Rule) -> None:
    if rule.count and rule.until:
        raise BadRule("it has both COUNT and UNTIL", "keep one")
    if len(rule.bysecond) > 1:
        raise BadRule("BYSECOND has several values, and occurrences are named by the minute", "keep one")
    allowed = {
        "BYWEEKNO": not rule.byweekno or rule.freq is Frequency.YEARLY,
        "BYYEARDAY": not rule.byyearday or rule.freq not in (Frequency.MONTHLY, Frequency.WEEKLY, Frequency.DAILY),
        "BYMONTHDAY": not rule.bymonthday or rule.freq is not Frequency.WEEKLY,
    }
    for name, is_allowed in allowed.items():
        if not is_allowed:
            raise BadRule(f"{name} does not go with FREQ={rule.freq}", "remove it, or use FREQ=YEARLY")
    if furthest := max((abs(nth) for _, nth in rule.byday), default=0):
        if rule.freq not in (Frequency.MONTHLY, Frequency.YEARLY) or rule.byweekno:
            hint = "remove the number, or use FREQ=MONTHLY or YEARLY without BYWEEKNO"
            raise BadRule("BYDAY has a numbered day, with no month or year to count in", hint)
        if furthest > 5 and rule.numbers_days_by_month:
            raise BadRule(f"BYDAY: no month has a weekday {furthest} times", "use 1 to 5, or -1 for the last")


def _frequency(text: str) -> Frequency:
    if text == "SECONDLY":
        raise BadRule("SECONDLY is too often, as occurrences are named by the minute", "use MINUTELY or slower")
    if text not in Frequency.__members__:
        raise BadRule(f"{text[:40]!r} is not a frequency", suggest(text, Frequency.__members__))
    return Frequency(text)


def _number(least: int, most: int, text: str) -> int:
    """Negative numbers count from the end, so a range that has them has no 0."""
    if not re.fullmatch(r"[+-]?[0-9]{1,9}", text) or not least <= int(text) <= most or (least < 0 == int(text)):
        hint = f"use a whole number from {least} to {most}" + (", other than 0" if least < 0 else "")
        raise BadRule(f"{text[:40]!r} is not a number that it takes", hint)
    return int(text)


def _weekday(text: str) -> int:
    if text not in WEEKDAYS:
        raise BadRule(f"{text[:40]!r} is not a weekday", f"use {', '.join(WEEKDAYS)}")
    return WEEKDAYS.index(text)


def _numbered_weekday(text: str) -> tuple[int, int]:
    name = text.lstrip("+-0123456789")
    nth = text.removesuffix(name)
    return _weekday(name), _number(-53, 53, nth) if nth else 0


def _until(text: str) -> datetime:
    compact = text.replace("-", "").replace(":", "")
    hint = "write it like 20271231, 20271231T190000 or 20271231T180000Z"
    if not re.fullmatch(r"[0-9]{8}(T[0-9]{6}Z?)?", compact):
        raise BadRule(f"{text[:40]!r} is not a date", hint)
    try:
        until = datetime.fromisoformat(compact.removesuffix("Z") if "T" in compact else f"{compact}T235959")
    except ValueError as error:
        raise BadRule(f"{text!r} is not a date: {error}", hint) from None
    until = until.replace(year=3000, month=1) if until.year > 3000 else until
    if until.year < 1970:
        raise BadRule(f"{text!r} is before 1970", hint)
    return until.replace(tzinfo=UTC) if compact.endswith("Z") else until


def _each(read: Callable[[str], Any]) -> Callable[[str], tuple[Any, ...]]:
    return lambda text: tuple(sorted(set(map(read, text.split(",")))))


_READERS: dict[str, Callable[[str], Any]] = {
    "FREQ": _frequency,
    "INTERVAL": partial(_number, 1, 999_999_999),
    "COUNT": partial(_number, 1, 999_999_999),
    "UNTIL": _until,
    "WKST": _weekday,
    "BYMONTH": _each(partial(_number, 1, 12)),
    "BYWEEKNO": _each(partial(_number, -53, 53)),
    "BYYEARDAY": _each(partial(_number, -366, 366)),
    "BYMONTHDAY": _each(partial(_number, -31, 31)),
    "BYDAY": _each(_numbered_weekday),
    "BYHOUR": _each(partial(_number, 0, 23)),
    "BYMINUTE": _each(partial(_number, 0, 59)),
    "BYSECOND": _each(partial(_number, 0, 59)),
    "BYSETPOS": _each(partial(_number, -366, 366)),
}
