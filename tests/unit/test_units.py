import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from callsheet.model import units

DURATIONS = {"90s": 90_000, "1h30m": 5_400_000, "1h 30m": 5_400_000, "1.5h": 5_400_000, "1w": 604_800_000, "5ms": 5}


@pytest.mark.parametrize(("text", "expected_ms"), DURATIONS.items())
def test_a_duration_is_read(text, expected_ms):
    assert units.parse_duration_ms(text) == expected_ms


@pytest.mark.parametrize("text", ["", "90", "-5m", "1,5h", "1M", "h", "36501d"])
def test_a_bad_duration_is_refused(text):
    with pytest.raises(ValueError, match=r"not a duration|longer than"):
        units.parse_duration_ms(text)


@settings(derandomize=True, database=None, deadline=None)
@given(st.integers(0, units.MAX_DURATION_MS))
def test_a_formatted_duration_reads_back(duration_ms):
    assert units.parse_duration_ms(units.format_duration(duration_ms)) == duration_ms


@pytest.mark.parametrize(("at_ms", "text"), [(0, "1970-01-01T00:00:00Z"), (1500, "1970-01-01T00:00:01.500Z")])
def test_a_time_shows_milliseconds_only_where_it_has_any(at_ms, text):
    assert units.format_time(at_ms) == text


@pytest.mark.parametrize(("count", "text"), [(1023, "1023"), (1024, "1Ki"), (3 << 29, "1.5Gi"), (10 << 40, "10Ti")])
def test_bytes_take_the_largest_unit(count, text):
    assert units.format_bytes(count) == text


@pytest.mark.parametrize(("milli", "text"), [(4000, "4"), (250, "0.25")])
def test_a_whole_amount_has_no_point(milli, text):
    assert str(units.from_milli(milli)) == text
