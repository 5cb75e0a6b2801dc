"""Kinds of fault that other schedulers have had with priority, quota and calendars, each with its right outcome."""

import pytest

from callsheet.model.events import EventType
from callsheet.model.units import format_time
from tests.support.builders import a_bronze, a_bundle, a_command, a_gold, a_node, a_pool, a_queue, a_series, at_ms
from tests.support.rehearsal import rehearsed, victims

HOUR, DAY = 60, 24 * 60


@rehearsed
async def test_nobody_is_displaced_where_the_freed_cards_would_be_on_two_nodes(fleet):
    for name in "ab":
        here = {"cards": 2, "nodeSelector": {"nodeId": name}}
        await fleet.apply(a_node(name, cards=4), a_bundle(f"promise-{name}", **here), a_bronze(name, **here))
    await fleet.until(1)
    verdict = (await fleet.apply(a_gold(cards=4)))["gold"]
    await fleet.until(HOUR)
    assert (victims(verdict), await fleet.phase("gold")) == ([], "pending")
    assert (await fleet.windows("a"), await fleet.windows("b")) == ([(0, None)], [(0, None)])


@rehearsed
async def test_one_core_takes_one_of_ten_victims(fleet):
    await fleet.apply(a_node(totalCapacity=99, totalCores=10), *(a_bronze(f"b{n}", cores=1) for n in range(10)))
    await fleet.until(1)
    assert victims((await fleet.apply(a_gold(cores=1)))["gold"]) == ["b9"]
    assert [name for name, phase in (await fleet.phases()).items() if phase != "running"] == ["b9"]


@rehearsed
async def test_a_victim_that_asks_again_cannot_take_the_room_back(fleet):
    await fleet.apply(a_node(cards=1), a_bronze(cards=1))
    await fleet.until(1)
    await fleet.apply(a_gold(cards=1))
    await fleet.apply(a_bronze(cards=1, capacity=2))
    await fleet.delete("bronze")
    await fleet.apply(a_bronze(cards=1))
    await fleet.world.run_until(None)
    assert (await fleet.windows("gold"), await fleet.phase("bronze")) == ([(1, None)], "pending")
    assert [each.type for each in await fleet.client.events(limit=1000)].count(EventType.BUNDLE_DISPLACED) == 1


@rehearsed
async def test_open_ended_bronze_runs_until_gold_tomorrow_and_resumes(fleet):
    await fleet.apply(a_node(cards=1), a_bronze(cards=1, launch=a_command(stopGrace="60s")))
    await fleet.until(1)
    verdict = (await fleet.apply(a_gold(cards=1, start=DAY, stop=DAY + HOUR)))["gold"]
    assert [(each.bundle_id, each.at_ms) for each in verdict.status.displaces] == [("bronze", at_ms(DAY - 1))]
    assert await fleet.phases() == {"bronze": "running", "gold": "booked"}
    await fleet.until(DAY)
    assert await fleet.phases() == {"bronze": "pending", "gold": "running"}
    assert (await fleet.codes("bronze"))[0] == "DISPLACED"
    await fleet.until(2 * DAY)
    assert await fleet.windows("bronze") == [(0, DAY - 1), (DAY + HOUR, None)]


@pytest.mark.parametrize("scarce", [{}, {"queue": "sport"}], ids=["room", "quota"])
@rehearsed
async def test_room_is_held_for_a_large_bundle_and_only_work_that_ends_in_time_fills_in(fleet, scarce):
    await fleet.apply(a_node(totalCapacity=99 if scarce else 8), a_queue(quota={"capacity": 8}))
    await fleet.apply(a_pool(holdAfter="12m"), a_bundle("small-0", capacity=3, duration="10m", **scarce))
    await fleet.apply(a_bundle("large", capacity=8, duration="10m", **scarce))
    for minute in (5, 10, 15):
        await fleet.until(minute)
        await fleet.apply(a_bundle(f"small-{minute}", capacity=3, duration="10m", **scarce))
    await fleet.apply(a_bundle("brief", capacity=3, duration="5m", **scarce))
    assert ((await fleet.codes("small-15"))[0], await fleet.earliest("large")) == ("ROOM_HELD", 20)
    await fleet.until(HOUR)
    windows = [await fleet.windows(name) for name in ("brief", "large", "small-15")]
    assert windows == [[(15, 20)], [(20, 30)], [(30, 40)]]


@rehearsed
async def test_usage_above_a_quota_that_was_cut_still_counts_and_is_reported(fleet):
    await fleet.apply(a_node(cards=8), a_queue(quota={"gpu": 4}), a_bundle("old", cards=3, queue="sport", stop=30))
    await fleet.apply(a_queue(quota={"gpu": 1}), a_bundle("new", cards=1, queue="sport"))
    [status] = await fleet.client.queues()
    assert (status.queue.quota["gpu"], status.usage["gpu"], status.admitted, status.pending) == (1000, 3000, 1, 1)
    await fleet.until(HOUR)
    assert (await fleet.windows("old"), await fleet.windows("new")) == ([(0, 30)], [(30, None)])


@pytest.mark.parametrize("spare_comes", [0, 10], ids=["at once", "later"])
@rehearsed
async def test_the_replacement_in_a_full_queue_inherits_the_charge(fleet, spare_comes):
    await fleet.apply(a_node("a", cards=1), a_queue(quota={"gpu": 1}), a_bundle(cards=1, queue="sport"))
    await fleet.apply(a_gold(cards=1, queue="sport"), *[a_node("spare", cards=2)] * (not spare_comes))
    await fleet.until(1)
    fleet.world.node_down("a")
    await fleet.until(1 + spare_comes)
    await fleet.apply(a_node("spare", cards=2))
    assert (await fleet.phases(), await fleet.nodes_of()) == ({"gold": "pending", "show": "running"}, ["a", "spare"])
    assert (await fleet.client.queues())[0].usage["gpu"] == 1000


@pytest.mark.parametrize(
    ("first_day", "day_of_year", "starts"),
    [
        ("03-27", 85, ["03-27T01:30", "03-28T01:30", "03-29T00:30"]),
        ("10-30", 302, ["10-30T00:30", "10-31T00:30", "11-01T01:30"]),
    ],
    ids=["spring", "autumn"],
)
@rehearsed
async def test_daily_at_0230_runs_once_a_day_through_a_clock_change_and_restarts(fleet, first_day, day_of_year, starts):
    daily = a_series(timeZone="Europe/Berlin", startDateTime=f"2027-{first_day} 02:30", horizon="1h")
    await fleet.apply(a_node(), daily)
    for minute in (20, 80, 140):
        await fleet.until((day_of_year + 1) * DAY + minute)
        for name in ("scheduler", "validator"):
            fleet.world.runtimes[name].stop()
            await fleet.world.settle()
            fleet.world.start_service(name)
    await fleet.until((day_of_year + 2.5) * DAY)
    statuses = await fleet.client.bundles()
    assert [format_time(each.from_ms)[5:16] for status in statuses for each in status.bookings] == starts
    assert {(each.bundle_id[-5:], each.phase) for each in statuses} == {("T0230", "completed")}


@rehearsed
async def test_an_overrun_moves_the_unstarted_booking_or_is_refused_and_the_show_never_moves(fleet):
    await fleet.apply(a_node("a"), a_bundle(capacity=8, stop=60), a_bundle("next", capacity=8, start=60, stop=90))
    await fleet.until(50)
    before = await fleet.client.bundles()
    refused = await fleet.client.extend("show", 600_000)
    assert (refused.result, refused.reasons[0].code) == ("rejected", "BLOCKED_BY_BOOKING")
    assert [each.bookings for each in await fleet.client.bundles()] == [each.bookings for each in before]
    await fleet.apply(a_node("b"))
    assert (await fleet.client.extend("show", 600_000)).result == "changed"
    assert (await fleet.apply(a_bundle(capacity=8, stop=60)))["show"].result == "unchanged"
    assert (await fleet.windows(), await fleet.nodes_of()) == ([(0, 70)], ["a"])
    assert (await fleet.windows("next"), await fleet.nodes_of("next")) == ([(60, 90)], ["b"])


@rehearsed
async def test_elastic_jobs_on_ten_cards_settle_under_max_load(fleet):
    jobs = (a_bundle(name, cards=1, instances={"min": 1, "max": 10}) for name in "abc")
    await fleet.apply(a_pool(maxLoad=0.97), a_node("one", cards=5), a_node("two", cards=5), *jobs)
    await fleet.world.run_until(None)
    await fleet.apply(a_bundle("no-card", stop=5))
    await fleet.world.run_until(None)
    assert [await fleet.windows(name) for name in "abc"] == [[(0, None)] * 3] * 3
