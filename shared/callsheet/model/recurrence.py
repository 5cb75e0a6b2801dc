"""Expands a rule into wall-clock times, in a bounded number of steps.

dateutil searches up to the year 9999 for a rule's next time, and cannot be stopped meanwhile. So it is only asked for
the matching days of one year at a time. INTERVAL, BYSETPOS and the times of day are arithmetic on those.
"""

from collections.abc import Collection, Iterator
from datetime import date, datetime, time, timedelta
from functools import cache
from itertools import groupby

from dateutil import rrule

from callsheet.model.rrule import Frequency, Rule

SEARCH_YEARS = 50
"""The rarest useful rule, one weekday on 29 February, rests for at most 40."""

_LAST_YEAR = 2999
_DAY_MINUTES = 24 * 60
_ONE_YEAR_ONLY = 10_000
_EVERY_WEEKDAY = tuple((weekday, 0) for weekday in range(7))

_Day = tuple[date, list[int]]
"""A day, and its times as minutes after midnight."""


def wall_times(rule: Rule, start: datetime, since: date, days_off: Collection[date] = ()) -> Iterator[datetime]:
    """In order, from the day `since`. The caller applies UNTIL, which may need a zone. Days off use up COUNT."""
    since = max(since, start.date())
    second = rule.bysecond[0] if rule.bysecond else start.second
    # A week may begin in the year before.
    first_year = ((start.date() if rule.count else since) - timedelta(days=6)).year
    days = _matching_days(rule, start, range(first_year, min(since.year + SEARCH_YEARS, _LAST_YEAR) + 1))
    within_days = rule.freq in (Frequency.HOURLY, Frequency.MINUTELY)
    left = rule.count
    for day, minutes in (_times_within_days if within_days else _times_by_period)(rule, start, days):
        if day < start.date():
            continue
        if day == start.date():
            minutes = [each for each in minutes if time(*divmod(each, 60), second) >= start.time()]
        if left is not None:
            minutes = minutes[:left]
            left -= len(minutes)
        if day >= since and day not in days_off:
            yield from (datetime.combine(day, time(*divmod(each, 60), second)) for each in minutes)
        if left == 0:
            return


def _matching_days(rule: Rule, start: datetime, years: range) -> Iterator[date]:
    months, month_days, weekdays = rule.bymonth, rule.bymonthday, rule.byday
    if not (rule.byweekno or rule.byyearday or month_days or weekdays):
        if rule.freq is Frequency.YEARLY:
            months, month_days = months or (start.month,), (start.day,)
        elif rule.freq is Frequency.MONTHLY:
            month_days = (start.day,)
        elif rule.freq is Frequency.WEEKLY:
            weekdays = ((start.weekday(), 0),)
    if rule.numbers_days_by_month:
        months = months or tuple(range(1, 13))
    # dateutil would intersect MO with 1TU, where the RFC unites them.
    sorts = [list(same) for _, same in groupby(sorted(weekdays or _EVERY_WEEKDAY, key=_is_numbered), _is_numbered)]
    for year in years:
        found = (
            rrule.rrule(
                rrule.YEARLY,
                date(year, 1, 1),
                interval=_ONE_YEAR_ONLY,
                wkst=rule.wkst,
                bymonth=months or None,
                byweekno=rule.byweekno or None,
                byyearday=rule.byyearday or None,
                bymonthday=month_days or None,
                byweekday=[rrule.weekday(weekday, nth or None) for weekday, nth in sort],
            )
            for sort in sorts
        )
        yield from sorted({midnight.date() for midnights in found for midnight in midnights})


def _is_numbered(weekday: tuple[int, int]) -> bool:
    return weekday[1] != 0


def _times_by_period(rule: Rule, start: datetime, days: Iterator[date]) -> Iterator[_Day]:
    minutes = [
        60 * hour + minute for hour in rule.byhour or (start.hour,) for minute in rule.byminute or (start.minute,)
    ]

    @cache
    def of_each_day(day_count: int) -> list[list[int]]:
        if not rule.bysetpos:
            return [minutes] * day_count
        chosen: list[list[int]] = [[] for _ in range(day_count)]
        for position in _positions(rule, day_count * len(minutes)):
            chosen[position // len(minutes)].append(minutes[position % len(minutes)])
        return chosen

    first = _period(rule, start.date())
    for period, members in groupby(days, lambda day: _period(rule, day)):
        if (period - first) % rule.interval == 0:
            period_days = list(members)
            yield from zip(period_days, of_each_day(len(period_days)), strict=True)


def _period(rule: Rule, day: date) -> int:
    match rule.freq:
        case Frequency.YEARLY:
            return day.year
        case Frequency.MONTHLY:
            return 12 * day.year + day.month
        case Frequency.WEEKLY:
            return (day.toordinal() - 1 - rule.wkst) // 7  # Day 1 is a Monday.
    return day.toordinal()


def _times_within_days(rule: Rule, start: datetime, days: Iterator[date]) -> Iterator[_Day]:
    hourly = rule.freq is Frequency.HOURLY
    step = rule.interval * (60 if hourly else 1)
    origin = start.toordinal() * _DAY_MINUTES + 60 * start.hour + (0 if hourly else start.minute)
    offsets = (rule.byminute or (start.minute,)) if hourly else (0,)
    chosen = [offsets[position] for position in _positions(rule, len(offsets))]
    hours, minutes = rule.byhour or range(24), rule.byminute or range(60)

    @cache
    def from_first_period(first: int) -> list[int]:
        times = (period + offset for period in range(first, _DAY_MINUTES, step) for offset in chosen)
        return [each for each in times if each // 60 in hours and each % 60 in minutes]

    for day in days:
        yield day, from_first_period(min((origin - day.toordinal() * _DAY_MINUTES) % step, _DAY_MINUTES))


def _positions(rule: Rule, size: int) -> list[int]:
    """Which of a period's times BYSETPOS keeps."""
    if not rule.bysetpos:
        return list(range(size))
    return sorted({each - 1 if each > 0 else size + each for each in rule.bysetpos if abs(each) <= size})
