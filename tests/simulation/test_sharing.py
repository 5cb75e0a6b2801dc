from tests.support.builders import a_bundle, a_command, a_node, a_pool, a_queue, at_ms
from tests.support.rehearsal import rehearsed


@rehearsed
async def test_bronze_runs_until_its_grace_before_gold_and_resumes(fleet):
    await fleet.apply(a_node(cards=1), a_bundle("bronze", cards=1, band="bronze", launch=a_command(stopGrace="60s")))
    await fleet.until(1)
    verdicts = await fleet.apply(a_bundle("gold", cards=1, band="gold", start=100, stop=120))
    assert [(each.bundle_id, each.at_ms) for each in verdicts["gold"].status.displaces] == [("bronze", at_ms(99))]
    assert await fleet.phases() == {"bronze": "running", "gold": "booked"}
    await fleet.until(110)
    assert (await fleet.phase("bronze"), (await fleet.codes("bronze"))[0]) == ("pending", "DISPLACED")
    await fleet.world.run_until(None)
    assert await fleet.windows("bronze") == [(0, 99), (120, None)]


@rehearsed
async def test_bronze_fills_a_gap_and_keeps_the_room_if_gold_is_deleted(fleet):
    await fleet.apply(a_node(cards=1), a_bundle("gold", cards=1, band="gold", start=100, stop=120))
    await fleet.apply(a_bundle("bronze", cards=1, band="bronze"))
    assert await fleet.windows("bronze") == [(0, 100)]
    await fleet.until(5)
    await fleet.delete("gold")
    assert await fleet.windows("bronze") == [(0, None)]


@rehearsed
async def test_one_large_victim_is_taken_before_several_small(fleet):
    small = [a_bundle(f"small-{n}", capacity=1, band="bronze") for n in range(4)]
    await fleet.apply(a_node(), *small, a_bundle("large", capacity=4, band="bronze"))
    await fleet.until(1)
    await fleet.apply(a_bundle("gold", capacity=3, band="gold"))
    assert [name for name, phase in (await fleet.phases()).items() if phase != "running"] == ["large"]


@rehearsed
async def test_a_minimum_run_time_delays_the_displacement(fleet):
    await fleet.apply(a_node(), a_pool(minRunTime="10m"), a_bundle("bronze", capacity=8, band="bronze"))
    await fleet.until(1)
    await fleet.apply(a_bundle("gold", capacity=8, band="gold"))
    await fleet.until(11)
    assert (await fleet.windows("bronze"), await fleet.windows("gold")) == ([(0, 10)], [(10, None)])


@rehearsed
async def test_an_owner_of_any_band_reclaims_what_it_lent(fleet):
    queues = (a_queue(name, cohort="studio", quota={"gpu": 2}) for name in ("owner", "borrower"))
    await fleet.apply(a_node(cards=8), *queues)
    await fleet.apply(*(a_bundle(f"b{n}", cards=1, band="bronze", queue="borrower") for n in range(5)))
    assert list((await fleet.phases()).values()) == ["running"] * 4 + ["pending"]
    await fleet.until(1)
    await fleet.apply(a_bundle("own", cards=2, band="bronze", queue="owner"))
    assert [(each.usage["gpu"], each.pending) for each in await fleet.client.queues()] == [(2000, 3), (2000, 0)]


@rehearsed
async def test_a_promise_never_borrows(fleet):
    await fleet.apply(a_node(cards=8), *(a_queue(name, cohort="studio", quota={"gpu": 2}) for name in "ab"))
    await fleet.apply(a_bundle("one", cards=2, queue="a", stop=10), a_bundle("two", cards=1, queue="a"))
    await fleet.apply(a_bundle("huge", cards=3, queue="a"))
    assert (await fleet.codes("two"), await fleet.codes("huge")) == (["QUOTA_BUSY"], ["QUOTA_TOO_SMALL"])
    assert (await fleet.client.explain("two")).earliest_start_ms == at_ms(10)
    await fleet.until(10)
    assert await fleet.phase("two") == "running"


@rehearsed
async def test_room_is_held_after_a_long_wait_and_only_short_work_fills_in(fleet):
    await fleet.apply(a_node(), a_bundle("first", capacity=4, stop=60), a_bundle("large", capacity=8))
    await fleet.until(16)
    await fleet.apply(a_bundle("long", stop=70), a_bundle("short", stop=50))
    assert (await fleet.phase("short"), (await fleet.codes("long"))[0]) == ("running", "ROOM_HELD")
    await fleet.until(60)
    assert await fleet.phase("large") == "running"


@rehearsed
async def test_an_overrun_moves_an_unstarted_booking_or_is_rejected(fleet):
    await fleet.apply(
        a_node("a"), a_bundle("live", capacity=8, stop=60), a_bundle("next", capacity=8, start=60, stop=90)
    )
    await fleet.until(50)
    refused = await fleet.client.extend("live", 600_000)
    assert (refused.result, refused.reasons[0].code) == ("rejected", "BLOCKED_BY_BOOKING")
    await fleet.apply(a_node("b"))
    assert (await fleet.client.extend("live", 600_000)).result == "changed"
    assert (await fleet.windows("live"), await fleet.windows("next")) == ([(0, 70)], [(60, 90)])
    assert [each.node_id for each in await fleet.bookings("next")] == ["b"]
    assert (await fleet.apply(a_bundle("live", capacity=8, stop=60)))["live"].result == "unchanged"
    assert await fleet.windows("live") == [(0, 70)]


@rehearsed
async def test_what_is_borrowed_does_not_become_a_promise_by_a_change_of_band(fleet):
    queues = (a_queue(name, cohort="studio", quota={"capacity": 4}) for name in ("sport", "news"))
    await fleet.apply(a_node(), *queues, a_bundle("match", capacity=3, queue="sport"))
    await fleet.apply(a_bundle(capacity=3, queue="sport", band="bronze"))
    verdict = (await fleet.apply(a_bundle(capacity=3, queue="sport", band="gold")))["show"]
    assert (verdict.result, verdict.reasons[0].code) == ("rejected", "QUOTA_BUSY")


@rehearsed
async def test_an_extension_gains_no_quota_by_moving_a_booking(fleet):
    await fleet.apply(a_node("a"), a_node("b"), a_queue(quota={"capacity": 4}))
    await fleet.apply(a_bundle(capacity=4, queue="sport", stop=10))
    await fleet.apply(a_bundle("next", capacity=4, queue="sport", start=10, stop=20))
    verdict = await fleet.client.extend("show", 60_000)
    assert (verdict.result, "QUOTA_BUSY" in [each.code for each in verdict.reasons]) == ("rejected", True)
