import pytest

from callsheet.manifest import parse
from callsheet.model.launch import Moment
from callsheet.model.units import format_time
from tests.support.manifests import bundle_text, node_text, only_problem, read_bundle

AMOUNTS = {
    "4": (4000, 4000),
    "0.1": (100, 100),
    "1.001": (1001, 1001),
    "0.0001": (1, 0),
    "2.5e-3": (3, 2),
    "1e-999999999": (1, 0),
    "0.30000000000000004": (301, 300),
    "9007199254740.991": (2**53 - 1, 2**53 - 1),
}


@pytest.mark.parametrize(("text", "expected"), AMOUNTS.items())
def test_requests_round_up_and_totals_down(text, expected):
    (node,) = parse(f'{{"kind": "Node", "nodeId": "n", "totalCapacity": {text}}}').nodes
    request = read_bundle(needs=f"requiredCapacity: {text}").jobs[0].requirements
    assert (request.capacity_milli, node.capacity_milli) == expected


def test_memory_rounds_the_same_way():
    (node,) = parse(node_text("totalMemory: 1.2Gi")).nodes
    request = read_bundle(needs="requiredCapacity: 1, requiredMemory: 1.2Gi").jobs[0].requirements
    assert (request.memory_bytes, node.memory_bytes) == (1_288_490_189, 1_288_490_188)


BAD_VALUES = {
    "utilizationCap: -0.0001": "negative",
    "utilizationCap: 1.0001": "too large",
    "utilizationCap: 0,9": "comma",
    "utilizationCap: .nan": "not finite",
    "utilizationCap: 1e999999999": "too large",
    "utilizationCap: [1]": "single value",
    "gpus: [{totalCapacity: 0.0001}]": "too small",
    "gpus: [{totalCapacity: 1,5}]": "1.5 and not 1,5",
    "gpus: {index: 0}": "must be a list",
    "totalCores: 1.5": "not a whole number",
    "totalCores: 5000": "0 to 4096",
    "totalMemory: 4GB": "Gi for powers",
    "totalMemory: 1Ei": "too large",
    "pool: two words": "not a name",
    'pool: "prod\\n"': "not a name",
    f"pool: {'p' * 64}": "not a name",
    "cordoned: maybe": "true or false",
    "labels: [a]": "must be a mapping",
    'az: "a\\0"': "NUL",
}


@pytest.mark.parametrize(("line", "cause"), BAD_VALUES.items())
def test_a_bad_value_names_its_cause(line, cause):
    problem = only_problem(node_text(line))
    assert cause in str(problem)
    assert problem.line == 4


def test_yaml_text_stays_text():
    (node,) = parse("{kind: Node, nodeId: 007, totalCapacity: 1, az: no, labels: {1.10: 12:30, on: , a: ~}}").nodes
    assert (node.node_id, node.az, node.labels) == ("007", "no", {"1.10": "12:30", "on": "", "a": "~"})


def test_json_numbers_and_booleans_keep_their_spelling():
    (node,) = parse('{"kind": "Node", "nodeId": 7, "totalCapacity": 1, "labels": {"a": 1.10, "b": true}}').nodes
    assert (node.node_id, node.labels) == ("7", {"a": "1.10", "b": "true"})


def test_null_is_absent_as_a_field_and_text_in_a_list():
    bundle = read_bundle(top="queue: null", job="launch: {command: [ffmpeg, -f, null]}")
    assert (bundle.queue, bundle.jobs[0].launch.command) == (None, ("ffmpeg", "-f", "null"))


TIMES = {
    "2027-05-22T13:45:00Z": "2027-05-22T13:45:00Z",
    "2027-05-22t13:45:00.1239z": "2027-05-22T13:45:00.123Z",
    "2027-05-22 15:45+02:00": "2027-05-22T13:45:00Z",
    "2027-05-22 08:15:00 -0530": "2027-05-22T13:45:00Z",
    "2027-05-22 14:45": "2027-05-22T13:45:00Z",
    "2027/1/2 9:45": "2027-01-02T09:45:00Z",
    "2027-10-31 01:30+01:00": "2027-10-31T00:30:00Z",
    "2016-12-31T23:59:60Z": "2017-01-01T00:00:00Z",
}


@pytest.mark.parametrize(("text", "utc"), TIMES.items())
def test_a_time_is_read_in_the_documents_zone_unless_it_has_its_own(text, utc):
    bundle = read_bundle(top=f"startDateTime: {text}\ntimeZone: europe/london")
    assert (format_time(bundle.start.ms), bundle.time_zone) == (utc, "Europe/London")


@pytest.mark.parametrize(("text", "ms"), [("+10m", 600_000), ("+1h30m", 5_400_000), ("now", 0)])
def test_a_relative_time_stays_relative(text, ms):
    assert read_bundle(top=f"startDateTime: {text}").start == Moment(ms=ms, relative=True)


BAD_TIMES = {
    "2027-03-28 01:30": "skips it",
    "2027-10-31 01:30": "2027-10-31T01:30:00+01:00 for the first",
    "03/04/2027 10:00": "ambiguous",
    "2027-05-22": "no time of day",
    "2027-02-30 10:00": "day is out of range",
    "1969-12-31 23:59": "out of range",
    "1970-01-01T00:00+01:00": "out of range",
    "9999-01-01T00:00Z": "out of range",
    "+10": "not a duration",
    "tomorrow": "not a time",
}


@pytest.mark.parametrize(("text", "cause"), BAD_TIMES.items())
def test_a_bad_time_names_its_cause(text, cause):
    assert cause in str(only_problem(bundle_text(top=f"timeZone: Europe/London\nstartDateTime: {text}")))


def test_a_local_time_needs_a_zone():
    assert "no timeZone" in only_problem(bundle_text(top="startDateTime: 2027-05-22 14:45")).message


@pytest.mark.parametrize(
    ("zone", "hint"), [("Europe/Londn", "Europe/London"), ("new york", "America/New_York"), ("localtime", "IANA")]
)
def test_an_unknown_zone_is_the_only_problem(zone, hint):
    assert hint in only_problem(bundle_text(top=f"timeZone: {zone}\nstartDateTime: 2027-05-22 14:45")).hint
