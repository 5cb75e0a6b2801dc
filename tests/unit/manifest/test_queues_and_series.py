import json

import pytest

from callsheet.manifest import parse, to_document
from callsheet.model.script import Action
from tests.support.builders import START_MS, a_bundle, a_command, a_pool, a_queue, a_series, at, read
from tests.support.manifests import only_problem


def test_a_quota_has_each_resource_in_its_own_unit():
    quota = {"norsk.io/nvidia-gpu": 1.5, "memory": "1Gi", "cores": 2, "norsk.io/decklink": 0}
    (queue,) = read(a_queue(quota=quota, cohort="c", lendingLimit={"gpu": 1})).queues
    assert queue.quota == {"gpu": 1500, "memory": 2**30, "cores": 2000, "norsk.io/decklink": 0}
    assert read(to_document(queue)).queues == (queue,)


@pytest.mark.parametrize(("slip", "meant"), [("gpus", "gpu"), ("Memory", "memory"), ("core", "cores")])
def test_a_slip_in_a_resource_is_a_warning(slip, meant):
    assert [each.hint for each in read(a_queue(quota={slip: 1})).warnings] == [f"did you mean {meant}?"]


def test_a_pool_has_its_timings():
    (pool,) = read(a_pool(minRunTime="2m", holdAfter="0")).pools
    assert (pool.min_run_ms, pool.hold_after_ms) == (120_000, 0)


def test_events_take_their_operands():
    event = {"kind": "Event", "at": "+1m"}
    drain, extend = read(
        event | {"action": "drain", "nodeId": "n", "force": True},
        event | {"action": "extend", "bundleId": "b", "by": "1s"},
    ).cues
    assert (drain.action, drain.force, extend.by_ms) == (Action.DRAIN, True, 1000)


def test_bundles_and_series_are_applied_in_file_order():
    manifests = read(a_bundle("a"), a_series(), a_bundle("b"), a_queue())
    assert [type(each).__name__ for each in manifests.applicable] == ["Queue", "Bundle", "Series", "Bundle"]


MISTAKES = [
    (a_queue(quota={"gpu": -1}), "quota.gpu"),
    (a_queue(quota={"gpu": 1, "norsk.io/nvidia-gpu": 1}), "quota.norsk.io/nvidia-gpu"),
    (a_queue(quota={"gpu": 1}, borrowingLimit={"gpu": 1}), "borrowingLimit"),
    (a_queue(cohort="c", borrowingLimit={"norsk.io/nvidia-gpu": 1}), "borrowingLimit.norsk.io/nvidia-gpu"),
    (a_queue(cohort="c", quota={"gpu": 1}, lendingLimit={"gpu": 2}), "lendingLimit.gpu"),
    (a_queue(slack=True), "slack"),
    ({"kind": "Event", "at": "+1m", "action": "extend", "bundleId": "b"}, "by"),
    ({"kind": "Event", "at": "+1m", "action": "nodeDown", "nodeId": "n", "force": True}, "force"),
    (a_series("x" * 50), "seriesId"),
    (a_series(startDateTime="2027-01-04 19:00"), "startDateTime"),
    (a_series(timeZone="Berlin"), "timeZone"),
    (a_series(duration=None), "duration"),
    (a_series(rrule="FREQ=YEARLY", horizon="4000d"), "horizon"),
    (a_series(**{"except": ["2027-02-30"]}), "except[0]"),
    (a_series(**{"except": ["+1d"]}), "except[0]"),
    (a_series(bundle=a_bundle(duration="1h")), "bundle.duration"),
    (a_series(bundle=a_bundle(model="L4")), "bundle.jobs[0].requirements.requiredGpuModel"),
    (a_series(bundle=a_bundle(launch=a_command(stopDateTime=at(70)))), "bundle.jobs[0].launch.stopDateTime"),
    (a_series(bundle=a_bundle(launch=a_command(stopDateTime="+31m"))), "bundle.jobs[0].launch.stopDateTime"),
    (a_series(bundle=a_bundle(launch=a_command(startDateTime="+30m"))), "bundle.jobs[0].launch.startDateTime"),
    (a_series(bundle=a_bundle(launch=a_command("x" * 50_000)), horizon="400d"), "horizon"),
]


@pytest.mark.parametrize(("document", "field"), MISTAKES)
def test_a_mistake_is_blamed_on_one_field(document, field):
    assert only_problem(json.dumps(document)).field == field


BAD_RULES = {
    "FREQ=DAILY;INTERVAL=0": "INTERVAL",
    "FREQ=SECONDLY;BYSETPOS=2": "SECONDLY",
    "FREQ=MINUTELY;BYSETPOS=2": "no occurrence",
    "FREQ=DAILY;BYMONTH=2;BYMONTHDAY=30": "no occurrence",
    "FREQ=MINUTELY;INTERVAL=2;BYMINUTE=1": "no occurrence",
    "FREQ=DAILY;INTERVAL=7;BYDAY=MO": "no occurrence",
    "FREQ=DAILY;UNTIL=20200101": "no occurrence",
    "FREQ=MINUTELY": "more than 2000",
    "FREQ=DAILY;COUNT=2;UNTIL=20300101": "both",
    "FREQ=DAILY;COUNT=1;COUNT=2": "twice",
    "FREQ=DAILY;UNTIL=20270230": "not a date",
    "FREQ=DAILY;BYHOUR=24": "BYHOUR",
    "FREQ=DAILY;BYSECOND=0,30": "BYSECOND",
    "FREQ=DAILY;BYEASTER=0": "no part",
    "FREQ=WEEKLY;BYDAY=1MO": "numbered",
    "FREQ=WEEKLY;BYDAY=MON": "not a weekday",
    "FREQ=WEEKLY;BYMONTHDAY=1": "does not go",
    "FREQ=MONTHLY;BYDAY=53MO": "no month",
    "FREQ=MONTHLY;BYMONTHDAY=0": "BYMONTHDAY",
    "DTSTART:20270101T000000 RRULE:FREQ=DAILY": "no part",
    "BYDAY=MO": "no FREQ",
}


@pytest.mark.timeout(20)
@pytest.mark.parametrize("start", [at(60), "+1h"])
@pytest.mark.parametrize(("rule", "words"), BAD_RULES.items())
def test_a_bad_rule_is_refused_with_its_cause(rule, words, start):
    problem = only_problem(json.dumps(a_series(rrule=rule, startDateTime=start)), now_ms=START_MS)
    assert problem.field == "rrule"
    assert words in problem.message


@pytest.mark.parametrize("day", ["2027-01-02", "2027/1/2", "20270102"])
def test_an_exception_has_several_spellings(day):
    assert parse(json.dumps(a_series(**{"except": day}))).series[0].exceptions == ("20270102",)
