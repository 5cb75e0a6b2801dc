"""The small parsers: any text gives a value, or the error that names the cause."""

import contextlib

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from callsheet.addresses import http_server, listen_address, nats_servers, redis_servers
from callsheet.cli.declare import time_ms
from callsheet.errors import InvalidInput
from callsheet.model.ports import parse_port, published_ports
from callsheet.model.quantity import parse_decimal, parse_quantity
from callsheet.model.units import parse_duration_ms
from callsheet.settings import Settings, load_settings, variable_of

fuzz = settings(derandomize=True, database=None, deadline=None, max_examples=50)

PIECES = [
    *"0123456789.,:/@[]-+%#?= \t\0eEmshdKTZ'\"~²٣",
    *("", "9" * 5000, "1e999999999", "ms", "Gi", "/udp", "65536", "\ud800", "[::1]", "host", "off", "nan", "inf"),
    *("nats://", "tls://", "redis://", "redis+sentinel://", "http://", "2027-05-22T14:45", "0001-01-01T00:00+23:00"),
]
texts = st.lists(st.sampled_from(PIECES), max_size=8).map("".join)
PARSERS = [
    *(parse_decimal, parse_quantity, parse_duration_ms, parse_port, published_ports, time_ms),
    *(nats_servers, redis_servers, http_server, listen_address),
]


@fuzz
@given(st.lists(texts, min_size=5))
def test_a_value(batch):
    for text in batch:
        for parse in PARSERS:
            try:
                parse(text)
            except ValueError as error:
                assert "Exceeds the limit" not in str(error), "that is Python's own message"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("data")


@fuzz
@given(st.dictionaries(st.sampled_from([*map(variable_of, Settings.model_fields)]), texts, min_size=5), st.binary())
def test_the_settings_file(folder, variables, noise):
    lines = "".join(f"{key}={value}\n" for key, value in variables.items())
    for content in (lines.encode(errors="replace"), noise):
        (folder / "env").write_bytes(content)
        with contextlib.suppress(InvalidInput):
            load_settings({"data_dir": folder}, {})
