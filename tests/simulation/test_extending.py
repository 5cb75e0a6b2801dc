"""A show that overruns."""

from tests.support.builders import a_bronze, a_bundle, a_gold, a_node, a_queue
from tests.support.rehearsal import rehearsed

TEN_MINUTES_MS = 600_000
SHOW, NEXT = a_bundle(capacity=8, stop=60), a_bundle("next", capacity=8, start=60, stop=90)


async def extended(fleet, bundle_id="show"):
    """Who made way, and whether by moving; or, after a rejection, the first words of each reason."""
    verdict = await fleet.client.extend(bundle_id, TEN_MINUTES_MS)
    await fleet.world.settle()
    if verdict.result == "rejected":
        return [(reason.code, reason.message.split()[0]) for reason in verdict.reasons]
    return {each.bundle_id: each.moved for each in verdict.status.displaces}


@rehearsed
async def test_a_booking_moves_to_another_card_of_the_node(fleet):
    await fleet.apply(a_node(cards=2), a_bundle(cards=1, stop=60), a_bundle("next", cards=1, start=60, stop=90))
    assert await extended(fleet) == {"next": True}
    assert await fleet.broken_rules() == []


@rehearsed
async def test_nothing_moves_unless_all_can_and_only_what_blocks_is_named(fleet):
    after = [a_bundle(name, capacity=size, start=60, stop=90) for name, size in (("small", 2), ("big", 5), ("nil", 0))]
    await fleet.apply(a_node("a"), SHOW, *after)
    await fleet.apply(a_node("b", totalCapacity=4))
    assert await extended(fleet) == [("BLOCKED_BY_BOOKING", "big")]
    assert (await fleet.nodes_of("small"), await fleet.windows()) == (["a"], [(0, 60)])


@rehearsed
async def test_a_show_that_has_not_started_stays_too(fleet):
    await fleet.apply(a_node("a"), a_bundle(capacity=8, start=30, stop=60), NEXT)
    await fleet.apply(a_node("b"))
    assert (await extended(fleet), await fleet.nodes_of()) == ({"next": True}, ["a"])


@rehearsed
async def test_moving_a_booking_frees_none_of_its_quota(fleet):
    in_queue = {"queue": "sport"}
    await fleet.apply(a_node("a"), a_node("b"), a_queue(quota={"capacity": 8}), SHOW | in_queue, NEXT | in_queue)
    assert await extended(fleet) == [("BLOCKED_BY_BOOKING", "next"), ("QUOTA_BUSY", "queue")]


@rehearsed
async def test_a_booking_that_moves_displaces_as_a_new_one_would(fleet):
    await fleet.apply(a_node("a"), SHOW, NEXT)
    await fleet.apply(a_node("b"), a_bronze(capacity=8))
    assert await extended(fleet) == {"next": True, "bronze": False}
    await fleet.until(100)
    assert await fleet.windows("bronze") == [(0, 60), (70, None)]


@rehearsed
async def test_a_show_displaces_none_of_its_own_band_by_way_of_a_move(fleet):
    await fleet.apply(a_node("a"), a_bronze("show", capacity=8, stop=60), NEXT)
    await fleet.apply(a_node("b"), a_bronze("peer", capacity=8))
    assert await extended(fleet) == [("BLOCKED_BY_BOOKING", "next")]
    assert await fleet.windows("peer") == [(0, None)]


@rehearsed
async def test_a_booking_does_not_move_by_displacing_the_show_itself(fleet):
    await fleet.apply(a_node(), a_bronze("show", stop=60), NEXT)
    assert await extended(fleet) == [("BLOCKED_BY_BOOKING", "next")]
    assert await fleet.broken_rules() == []


@rehearsed
async def test_preemptible_work_that_cannot_move_starts_late(fleet):
    await fleet.apply(a_node(), SHOW, a_bronze(capacity=8, start=60, stop=120))
    assert await extended(fleet) == {"bronze": False}
    await fleet.until(80)
    assert await fleet.windows("bronze") == [(70, 120)]


@rehearsed
async def test_work_that_has_to_make_way_resumes_until_its_new_stop(fleet):
    await fleet.apply(a_node(), a_bronze(capacity=8, stop=60), a_gold(capacity=8, start=20, stop=30))
    assert await extended(fleet, "bronze") == {}
    await fleet.until(80)
    assert await fleet.windows("bronze") == [(0, 20), (30, 70)]
