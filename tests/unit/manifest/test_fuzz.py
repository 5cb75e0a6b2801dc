"""No input gets anything from the reader but models or located problems."""

import copy
import json

import yaml
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from callsheet.manifest import parse, to_document
from callsheet.model.problems import InvalidDocuments
from tests.support.manifests import reference_examples

fuzz = settings(
    derandomize=True, database=None, deadline=None, max_examples=400, suppress_health_check=list(HealthCheck)
)

EXAMPLES = reference_examples()
DOCUMENTS = [each for text in EXAMPLES if text[0] != "{" for each in yaml.load_all(text, yaml.BaseLoader)]
AWKWARD = [
    *("", " ", "0", "-1", "1e999999999", "1e-999", "9" * 5000, "1,5", "\N{SUPERSCRIPT TWO}", "\0", "\ud800", "a@", "@"),
    *("+", "+36500d", "+99999999d", "2999-12-31T23:59:60-23:59", "0001-01-01 00:00", "2027-13-45 25:61", "now"),
    *("${", "${secret:", "${x}", "__stopDateTime", "0-0:0", "Bundle", "Event", "apply", "hold", "../..", "false"),
]
SYNTAX = [*"{}[],:\"'\\#&*!|>-?%\n\r\t\0\x85\ufeff", "\n---\n", "\n...\n", "<<: ", "&a ", "*a", "!!null ", "null"]


def slots(value):
    """Every collection in `value`, with each of its keys."""
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield value, key
            yield from slots(value[key])


KEYS = sorted({key for _, key in slots(DOCUMENTS) if isinstance(key, str)})
values = st.recursive(
    st.sampled_from([None, True, False, 1, float("inf"), *AWKWARD]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(KEYS + AWKWARD), inner, max_size=3),
    max_leaves=4,
)


def check(content):
    try:
        read = parse(content, now_ms=10**12)
    except InvalidDocuments as error:
        assert error.problems
        assert all(problem.file and problem.message and problem.hint for problem in error.problems)
        assert str(error).encode()
    else:
        for model in read.nodes + read.applicable:
            again = parse(json.dumps(to_document(model)))
            assert again.nodes + again.applicable == (model,)


@fuzz
@given(st.binary() | st.text() | st.lists(st.sampled_from([*SYNTAX, "a", " "])).map("".join))
def test_any_text(content):
    check(content)


@fuzz
@given(st.sampled_from(EXAMPLES), st.data())
def test_damaged_syntax(text, data):
    for _ in range(data.draw(st.integers(1, 3))):
        start = data.draw(st.integers(0, len(text)))
        text = text[:start] + data.draw(st.sampled_from(SYNTAX)) + text[start + data.draw(st.integers(0, 5)) :]
    check(text)


@fuzz
@given(st.sampled_from(DOCUMENTS), st.data())
def test_damaged_values(document, data):
    document = copy.deepcopy(document)
    for _ in range(data.draw(st.integers(1, 3))):
        collection, key = data.draw(st.sampled_from(list(slots(document))))
        if isinstance(collection, dict) and data.draw(st.booleans()):
            key = data.draw(st.sampled_from(KEYS))
        collection[key] = data.draw(values)
    check(json.dumps(document, indent=1))


RULE_KEYS = [
    "INTERVAL",
    "COUNT",
    "UNTIL",
    "WKST",
    "BYDAY",
    "BYMONTH",
    "BYMONTHDAY",
    "BYYEARDAY",
    "BYWEEKNO",
    "BYHOUR",
    "BYMINUTE",
    "BYSETPOS",
]
RULE_VALUES = [
    "",
    "0",
    "1",
    "2",
    "-1",
    "30",
    "53",
    "366",
    "1,1",
    "9" * 20,
    "MO",
    "-5FR",
    "53SU",
    "0MO",
    "20311231",
    "x",
]


@settings(fuzz, max_examples=100)
@given(
    st.sampled_from(["YEARLY", "MONTHLY", "WEEKLY", "DAILY", "HOURLY", "MINUTELY", "SECONDLY"]),
    st.dictionaries(st.sampled_from(RULE_KEYS), st.sampled_from(RULE_VALUES), max_size=3),
)
def test_any_rule(frequency, parts):
    rule = ";".join([f"FREQ={frequency}", *map("=".join, parts.items())])
    check(json.dumps(next(each for each in DOCUMENTS if each["kind"] == "Series") | {"rrule": rule}))
