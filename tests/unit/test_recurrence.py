import random
from datetime import datetime, timedelta
from itertools import islice, takewhile

import pytest
from dateutil.rrule import rrulestr

from callsheet.model.occurrences import occurrences, outlook
from callsheet.model.recurrence import wall_times
from callsheet.model.rrule import WEEKDAYS, parse_rule
from callsheet.model.series import MAX_OCCURRENCES
from callsheet.model.units import MINUTE_MS, format_time
from tests.support.builders import START_MS, a_series, read


def random_rule(rng):
    """Never so sparse that dateutil searches for long."""

    def some(choices):
        return ",".join(map(str, rng.sample(list(choices), rng.randint(1, 3))))

    frequency = rng.choice(["YEARLY", "MONTHLY", "WEEKLY", "DAILY", "HOURLY", "MINUTELY"])
    days = [f"BYDAY={some(WEEKDAYS)}"]
    if frequency != "WEEKLY":
        days.append(f"BYMONTHDAY={some([1, 15, 28, -1, -9])}")
    if frequency in ("YEARLY", "MONTHLY"):
        days.append(f"BYDAY={some(['1MO', '-1FR', '3SU', '-2WE'])}")
    if frequency == "YEARLY":
        days += [f"BYWEEKNO={some([1, 20, 52, -1])}", f"BYYEARDAY={some([1, 60, 366, -1])};BYMONTH=1,2,3,12"]
    parts = [rng.choice(days), f"INTERVAL={rng.choice([11, 13] if frequency == 'MINUTELY' else [5, 11])}"]
    parts += [f"BYHOUR={some(range(24))}", f"BYMINUTE={some(range(60))}", f"WKST={rng.choice(WEEKDAYS)}"]
    parts += [f"COUNT={rng.randint(1, 40)}", f"BYSETPOS=-1,{rng.randint(1, 3)}"]
    return ";".join([f"FREQ={frequency}", *(part for part in parts if rng.random() < 0.45)])


@pytest.mark.parametrize("seed", range(5))
def test_random_rules_expand_as_dateutil_expands_them_from_any_day(seed):
    rng = random.Random(seed)
    for _ in range(40):
        text = random_rule(rng)
        rule = parse_rule(text)
        start = datetime.fromisoformat("2027-01-01") + timedelta(days=rng.randrange(800), seconds=rng.randrange(86400))
        if "WEEKLY" in text and rule.bysetpos:  # dateutil counts the first week's positions from the start.
            start -= timedelta(days=(start.weekday() - rule.wkst) % 7)
        expected = list(takewhile(lambda wall: wall.year < 2070, islice(rrulestr(text, dtstart=start), 30)))
        since = rng.choice([start, *expected]).date()
        expected = [wall for wall in expected if wall.date() >= since]
        found = list(islice(wall_times(rule, start, since), len(expected) + 1))
        assert found[: len(expected)] == expected, (text, start)
        assert not rule.count or rule.count > 30 or all(wall.year >= 2070 for wall in found[len(expected) :])


def first(count, start="2027-01-01 19:00", **fields):
    (series,) = read(a_series(timeZone="Europe/Berlin", startDateTime=start, **fields)).series
    return [(each.stamp, format_time(each.start_ms)) for each in islice(occurrences(series, START_MS), count)]


DAYS = {
    "FREQ=DAILY;UNTIL=20270102": ["20270101", "20270102"],
    "FREQ=DAILY;UNTIL=20270102T180000Z": ["20270101", "20270102"],
    "FREQ=DAILY;UNTIL=20270102T180000": ["20270101"],
    "rrule: freq=weekly; byday=mo,tu; count=3;": ["20270104", "20270105", "20270111"],
    "FREQ=MONTHLY;BYMONTHDAY=31;UNTIL=99991231": ["20270131", "20270331", "20270531"],
    "FREQ=MONTHLY;BYDAY=MO,1TU": ["20270104", "20270105", "20270111"],
    "FREQ=WEEKLY;BYDAY=MO,FR,SA;BYSETPOS=2": ["20270101", "20270108", "20270115"],
    "FREQ=YEARLY;BYMONTH=2;BYMONTHDAY=29;BYDAY=MO": ["20440229", "20720229"],
}


@pytest.mark.parametrize(("rule", "days"), DAYS.items())
def test_a_rule_picks_its_days(rule, days):
    assert [stamp[:8] for stamp, _ in first(3, rrule=rule)] == days


def test_exceptions_use_up_the_count():
    found = first(9, rrule="FREQ=DAILY;BYHOUR=19,20;COUNT=5", **{"except": ["2027-01-01", "2027-01-02 20:00"]})
    assert [stamp for stamp, _ in found] == ["20270102T1900", "20270103T1900"]


def test_a_start_in_a_gap_runs_after_it_and_keeps_its_time_of_day():
    assert first(2, "2027-03-28 02:30") == [
        ("20270328T0230", "2027-03-28T01:30:00Z"),
        ("20270329T0230", "2027-03-29T00:30:00Z"),
    ]


def test_occurrences_around_a_gap_come_in_order_of_their_starts():
    found = first(4, "2027-03-28 02:00", rrule="FREQ=MINUTELY;INTERVAL=40")
    assert [stamp[-4:] for stamp, _ in found] == ["0200", "0320", "0240", "0400"]


def test_a_start_with_an_offset_follows_the_zone_from_then_on():
    assert first(2, "2027-03-27T18:00:00Z")[1] == ("20270328T1900", "2027-03-28T17:00:00Z")


def test_a_rule_that_gets_dense_later_is_booked_a_bounded_way_ahead():
    document = a_series(startDateTime="2025-12-31T23:00:00Z", rrule="FREQ=MINUTELY;BYMONTH=12", duration="1m")
    (series,) = read(document).series
    december_ms = START_MS - 31 * 24 * 60 * MINUTE_MS
    due, changes_at_ms = outlook(series, 0, december_ms)
    assert (len(due), changes_at_ms) == (MAX_OCCURRENCES, december_ms + MINUTE_MS)
