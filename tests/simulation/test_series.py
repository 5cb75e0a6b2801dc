"""Series through the real services. Unless a test says otherwise, `news` airs daily from 01:00 to 01:30 UTC."""

from collections import Counter

import pytest

from callsheet.errors import NotFound
from callsheet.model.events import ObjectKind
from callsheet.model.problems import InvalidDocuments
from callsheet.model.series import SeriesSpec
from callsheet.model.units import DAY_MS, HOUR_MS, format_time
from callsheet.simulation import simulate
from callsheet.wire import routes
from tests.support.builders import START_MS, a_bundle, a_command, a_node, a_pool, a_series, at, at_ms, read
from tests.support.rehearsal import rehearsed

DAY = 24 * 60


def on(day, time="0100"):
    return f"news-202701{day:02}T{time}"


def results(verdicts):
    return {name: (verdict.result.value, verdict.status.phase.value) for name, verdict in verdicts.items()}


async def record(fleet):
    return (await fleet.world.store.read([(SeriesSpec, "news")])).records[SeriesSpec, "news"].record


@rehearsed
async def test_occurrences_are_booked_one_horizon_ahead(fleet):
    verdicts = await fleet.apply(a_node(), a_series())
    assert results(verdicts) == {on(day): ("created", "booked") for day in (1, 2, 3)}
    assert {verdict.status.series for verdict in verdicts.values()} == {"news"}
    assert fleet.world.now_ms == START_MS
    await fleet.until(59)
    assert on(4) not in await fleet.phases()
    await fleet.until(60)
    assert await fleet.phases() == {on(1): "running", on(2): "booked", on(3): "booked", on(4): "booked"}
    assert await fleet.windows(on(4)) == [(3 * DAY + 60, 3 * DAY + 90)]


@rehearsed
async def test_applying_again_changes_nothing_and_shifts_no_relative_start(fleet):
    series = a_series(startDateTime="+1h")
    await fleet.apply(a_node(), series)
    await fleet.until(10)
    assert results(await fleet.apply(series)) == {on(day): ("unchanged", "booked") for day in (1, 2, 3)}


@rehearsed
async def test_an_occurrence_in_progress_gets_the_rest_of_its_window(fleet):
    await fleet.until(DAY + 70)
    await fleet.apply(a_node(), a_series(rrule="FREQ=DAILY;COUNT=2"))
    assert await fleet.phases() == {on(2): "running"}
    assert await fleet.windows(on(2)) == [(DAY + 70, DAY + 90)]


@rehearsed
async def test_a_launchs_times_count_from_each_start(fleet):
    template = {"kind": "ProductTemplate", "name": "t", "version": "1", "launch": a_command(stopDateTime="+20m")}
    await fleet.apply(a_node(), template, a_series(bundle=a_bundle(launch={"ref": "t@1", "startDateTime": "+5m"})))
    assert await fleet.windows(on(2)) == [(DAY + 65, DAY + 80)]


def starts(statuses):
    return {status.bundle_id: [format_time(each.from_ms) for each in status.bookings] for status in statuses}


@rehearsed
async def test_the_record_of_a_series_does_not_grow(fleet):
    await fleet.apply(a_node(), a_series(horizon="1h"))
    await fleet.until(10 * DAY - 1)
    assert Counter((await fleet.phases()).values()) == {"completed": 10}
    assert len((await record(fleet)).made) <= 2


@rehearsed
async def test_a_lost_request_is_repeated(fleet, monkeypatch):
    await fleet.apply(a_node(), a_series())
    bus, lost = type(fleet.world.network.connect()), []
    send = bus.send

    def lossy(self, route, message):
        if route is routes.MAKE_OCCURRENCES and len(lost) < 3:
            lost.append(message)
        else:
            send(self, route, message)

    monkeypatch.setattr(bus, "send", lossy)
    await fleet.until(61)
    assert (len(lost), await fleet.phase(on(4))) == (3, "booked")


@rehearsed
async def test_one_that_does_not_fit_shows_when_it_is_made_and_keeps_its_window(fleet):
    blocker = a_bundle("blocker", capacity=8, start=3 * DAY, stop=3 * DAY + 70)
    await fleet.apply(a_node(), blocker, a_series())
    await fleet.until(60)
    assert (await fleet.phase(on(4)), (await fleet.codes(on(4)))[0]) == ("pending", "CAPACITY_BUSY")
    (status,) = await fleet.client.series("news")
    assert (status.phases, status.next_start_ms) == ({"running": 1, "booked": 2, "pending": 1}, at_ms(DAY + 60))
    await fleet.until(4 * DAY)
    assert await fleet.windows(on(4)) == [(3 * DAY + 70, 3 * DAY + 90)]


@rehearsed(simulated=False, retention_ms=1000)
async def test_refused_occurrences_outlast_retention_and_are_retried_by_applying_again(fleet):
    series = a_series(bundle=a_bundle(pool="studio"), horizon="1d")
    assert results(await fleet.apply(series)) == {on(1): ("created", "refused")}
    await fleet.until(1)
    assert await fleet.codes(on(1)) == ["POOL_UNKNOWN"]
    verdicts = await fleet.apply(a_pool("studio"), a_node(pool="studio"), series)
    assert results(verdicts) == {on(1): ("changed", "booked")}


@rehearsed
async def test_a_deleted_occurrence_is_never_made_again(fleet):
    await fleet.apply(a_node(), a_series())
    await fleet.delete(on(2))
    for change in ({"duration": "1h"}, {"except": ["2027-01-02"]}, {"horizon": "1h"}, {}):
        await fleet.apply(a_series(**change))
    await fleet.until(2 * DAY)
    await fleet.apply(a_series(duration="2d"))
    assert on(2) not in await fleet.phases()
    assert on(3) in await fleet.phases()


@rehearsed(simulated=False, retention_ms=1000)
async def test_an_edited_occurrence_that_has_expired_is_never_made_again(fleet):
    await fleet.apply(a_node(), a_series())
    await fleet.apply(a_bundle(on(2), stop=0.1))
    await fleet.until(1)
    assert on(2) not in await fleet.phases()
    assert list(await fleet.apply(a_series(duration="1h"))) == [on(1), on(3)]


@rehearsed
async def test_a_change_reaches_only_unstarted_unedited_occurrences(fleet):
    await fleet.apply(a_node(), a_series())
    await fleet.until(70)
    await fleet.apply(a_bundle(on(2), start=DAY + 120, stop=DAY + 130))
    changed = a_series(duration="1h", **{"except": ["2027-01-04"]})
    expected = {
        on(1): ("unchanged", "running"),
        on(2): ("unchanged", "booked"),
        on(3): ("changed", "booked"),
        on(4): ("changed", "deleting"),
    }
    assert results(await fleet.plan(changed)) == expected
    assert await fleet.phase(on(4)) == "booked"
    assert results(await fleet.apply(changed)) == expected
    windows = [await fleet.windows(name) for name in await fleet.phases()]
    assert windows == [[(60, 90)], [(DAY + 120, DAY + 130)], [(2 * DAY + 60, 2 * DAY + 120)]]
    assert (await fleet.client.bundle(on(2))).series == "news"
    assert results(await fleet.apply(a_series()))[on(4)] == ("created", "booked")


@rehearsed
async def test_a_new_time_of_day_may_take_the_room_of_the_old(fleet):
    whole_node = a_bundle(capacity=8)
    await fleet.apply(a_node(), a_series(bundle=whole_node, horizon="1d"))
    moved = a_series(bundle=whole_node, horizon="1d", startDateTime=at(70))
    expected = {on(1): ("changed", "deleting"), on(1, "0110"): ("created", "booked")}
    assert results(await fleet.plan(moved)) == expected
    assert results(await fleet.apply(moved)) == expected


@rehearsed
async def test_a_change_that_does_not_fit_leaves_the_old_booking(fleet):
    await fleet.apply(a_node(), a_series(horizon="2d"), a_bundle("next", capacity=8, start=90, stop=120))
    longer = a_series(horizon="2d", duration="1h")
    assert results(await fleet.apply(longer)) == {on(1): ("rejected", "booked"), on(2): ("changed", "booked")}
    assert await fleet.windows(on(1)) == [(60, 90)]
    await fleet.delete("next")
    await fleet.apply(longer)
    assert await fleet.windows(on(1)) == [(60, 120)]


@rehearsed
async def test_a_rejected_edit_does_not_detach_an_occurrence(fleet):
    await fleet.apply(a_node(), a_series())
    assert results(await fleet.apply(a_bundle(on(1), capacity=9, start=60, stop=90)))[on(1)][0] == "rejected"
    await fleet.apply(a_series(duration="1h"))
    assert await fleet.windows(on(1)) == [(60, 120)]


@rehearsed
async def test_an_extended_occurrence_keeps_its_stop(fleet):
    await fleet.apply(a_node(), a_series())
    await fleet.client.extend(on(2), HOUR_MS, confirm=False)
    await fleet.apply(a_series(duration="10m"))
    assert [await fleet.windows(on(day)) for day in (1, 2)] == [[(60, 70)], [(DAY + 60, DAY + 150)]]


@rehearsed
async def test_one_file_may_hold_a_series_and_an_edit_of_it(fleet):
    documents = a_series(), a_bundle(on(2), start=DAY, stop=DAY + 5)
    await fleet.apply(a_node(), *documents)
    assert {result for result, _ in results(await fleet.apply(*documents)).values()} == {"unchanged"}
    assert await fleet.windows(on(2)) == [(DAY, DAY + 5)]


@rehearsed
async def test_deleting_a_series_leaves_only_what_is_on_air_or_was_never_its_own(fleet):
    await fleet.apply(a_node(), a_bundle(on(3), start=500, stop=510), a_series())
    await fleet.apply(a_bundle(on(2), start=9 * DAY, stop=10 * DAY))
    await fleet.until(3 * DAY + 70)
    assert await fleet.client.delete("news", ObjectKind.SERIES)
    assert not await fleet.client.delete("news", ObjectKind.SERIES)
    await fleet.until(20 * DAY)
    assert await fleet.phases() == dict.fromkeys([on(1), on(3), on(4)], "completed")
    assert await fleet.windows(on(3)) == [(500, 510)]
    with pytest.raises(NotFound):
        await fleet.client.series("news")


@rehearsed
async def test_a_rule_that_only_the_validator_can_judge_stores_nothing(fleet):
    with pytest.raises(InvalidDocuments, match="more than 2000"):
        await fleet.apply(a_bundle(), a_series(startDateTime="+1m", rrule="FREQ=MINUTELY"))
    assert (await fleet.phases(), await fleet.client.series()) == ({}, [])


@rehearsed
async def test_progress_is_told_while_later_batches_are_still_to_be_sent(fleet):
    await fleet.apply(a_node())
    counts = []
    await fleet.client.apply(
        read(a_bundle(pool="unknown"), a_series()).applicable, wait=False, on_progress=counts.append
    )
    assert counts[:1] == [1]


ENDINGS = {
    "endless": ({}, None, 3, True),
    "until given": ({}, START_MS + 5 * DAY_MS, 8, False),
    "counted": ({"rrule": "FREQ=DAILY;COUNT=9"}, None, 9, False),
    "as good as endless": ({"rrule": "FREQ=DAILY;UNTIL=29990101"}, None, 3, True),
    "beyond the horizon": ({"startDateTime": format_time(START_MS + 50 * DAY_MS + HOUR_MS)}, None, 4, True),
}


@pytest.mark.parametrize(("fields", "until_ms", "count", "warns"), ENDINGS.values(), ids=list(ENDINGS))
def test_a_simulation_ends(fields, until_ms, count, warns):
    result = simulate(read(a_node(), a_series(**fields)), start_ms=START_MS, until_ms=until_ms)
    assert (len(result.bundles), any("--until" in each for each in result.warnings)) == (count, warns)
