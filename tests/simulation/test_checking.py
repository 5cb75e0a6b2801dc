"""`check` and `top` on Callsheet's own fleet."""

import pytest

from callsheet.check.fleet import read_fleet
from callsheet.check.rules import audit
from callsheet.check.totals import quota_totals
from callsheet.check.usage import usage
from callsheet.clock import Clock
from tests.support.builders import a_bundle, a_node, a_pool, a_queue
from tests.support.rehearsal import rehearse, rehearsed

PAIR = {"resiliencePolicy": {"allowDegraded": True}}


def offering(name):
    return a_node(capabilities=[{"name": name}])


def asking(name):
    return a_bundle(capabilities=[{"name": name}])


def quota(gpus, name="sport", **fields):
    return a_queue(name, quota={"gpu": gpus}, cohort="all", **fields)


CARDS, BUSY = a_node(cards=2), a_bundle("other", capacity=8)
OFF = a_node("off", cards=2, cordoned=True)

CASES = [
    ("NODE_UNSCHEDULABLE", [OFF], [a_node(cordoned=True)], "cordoned"),
    ("QUOTA_OVER_SCHEDULABLE", [CARDS, OFF, quota(3)], [CARDS, OFF, quota(2)], "3 GPUs"),
    (
        "SLACK_STALE",
        [CARDS, quota(2), quota(2, "s", slack=True)],
        [CARDS, OFF, quota(2), quota(2, "s", slack=True)],
        "2",
    ),
    ("QUOTA_UNDER_TOTAL", [CARDS, quota(1)], [CARDS, quota(1), a_queue("unlimited")], "Add 1 GPU"),
    ("QUOTA_UNDER_TOTAL", [CARDS, quota(0)], [CARDS], "Add 2 GPUs"),
    ("QUOTA_OVER_TOTAL", [CARDS, quota(3)], [CARDS, quota(2)], "Take 1 GPU"),
    ("QUEUE_UNKNOWN", [CARDS, a_bundle(queue="sprot")], [CARDS, quota(2), a_bundle(queue="sport")], "sprot"),
    ("GPU_OUTSIDE_QUEUE", [CARDS, quota(2), a_bundle(cards=1)], [CARDS, a_bundle(cards=1)], "1 GPU"),
    ("TINY_MEMORY", [a_node(totalMemory="1Gi"), a_bundle(memory=512)], [CARDS, a_bundle(memory="1Ki")], "512"),
    ("BACKUP_MISSING", [CARDS, a_bundle(**PAIR)], [CARDS, a_node("b"), a_bundle(**PAIR)], "alone"),
    ("NEVER_FITS", [CARDS, a_bundle(capacity=9)], [CARDS, BUSY, a_bundle(capacity=8)], "asks 9"),
    (
        "NEVER_FITS",
        [CARDS, a_bundle(cards=2, instances=2)],
        [CARDS, OFF, a_bundle(cards=2, instances=2)],
        "empty fleet",
    ),
    ("NEVER_FITS", [a_pool(), a_bundle()], [OFF, a_node(), a_bundle(cards=1)], "no nodes"),
    ("CAPABILITY_TYPO", [offering("norsk.io/declink")], [offering("norsk.io/ndi")], "norsk.io/decklink"),
    ("CAPABILITY_TYPO", [CARDS, asking("nvidia.com/gpu")], [CARDS, asking("norsk.io/quadra")], "nvidia-gpu"),
]


async def found(fleet, code):
    return {each.object: each.message for each in audit(await read_fleet(fleet.client)) if each.code == code}


@pytest.mark.parametrize(("code", "fires", "near_miss", "words"), CASES, ids=[case[0] for case in CASES])
def test_a_rule_fires_and_spares_its_near_miss(code, fires, near_miss, words):
    def messages(documents):
        async def play(fleet):
            await fleet.apply(*documents)
            return list((await found(fleet, code)).values())

        return rehearse(play)

    [message] = messages(fires)
    assert words in message
    assert messages(near_miss) == []


@rehearsed
async def test_a_cordon_puts_at_risk_only_what_has_not_started(fleet):
    await fleet.apply(a_node(), a_bundle("on-air"), a_bundle("later", start=60))
    assert await found(fleet, "BOOKING_AT_RISK") == {}
    await fleet.cordon("node")
    assert list(await found(fleet, "BOOKING_AT_RISK")) == ["later"]


@rehearsed
async def test_a_node_that_shrinks_below_its_bookings_is_over_allocated(fleet):
    await fleet.apply(a_node(), a_bundle(capacity=6))
    await fleet.apply(a_node(totalCapacity=6))
    assert await found(fleet, "NODE_OVERALLOCATED") == {}
    await fleet.apply(a_node(totalCapacity=5))
    assert "6 booked of 5" in (await found(fleet, "NODE_OVERALLOCATED"))["node"]


@pytest.mark.parametrize(("skew_ms", "words"), [(5000, "5s ahead"), (-60_000, "1m behind"), (1900, None)])
@rehearsed(simulated=False)
async def test_a_skewed_clock_is_measured_against_the_stores(fleet, monkeypatch, skew_ms, words):
    await fleet.apply(a_node())
    true_ms = Clock.wall_ms
    monkeypatch.setattr(Clock, "wall_ms", lambda clock: true_ms(clock) + skew_ms)
    await fleet.until(0.1)
    skewed = await found(fleet, "CLOCK_SKEW")
    assert words in skewed["node"] if words else skewed == {}


@rehearsed
async def test_the_totals_count_shares_and_what_is_borrowed(fleet):
    await fleet.apply(a_node(cards=4), quota(1), quota(3, "spare", slack=True))
    await fleet.apply(a_bundle("a", share=0.25, queue="sport"), a_bundle("b", cards=2, queue="sport", band="bronze"))
    totals = quota_totals(await read_fleet(fleet.client))
    assert (totals.current_milli, totals.used_milli, totals.borrowed_milli) == (4000, 2250, 1250)


@rehearsed
async def test_top_counts_waiting_bundles_on_no_node_and_future_ones_nowhere(fleet):
    await fleet.apply(a_node(cards=2), a_bundle("a", cards=1), a_bundle("b", cards=2), a_bundle("c", cards=9, start=5))
    figures = usage(await read_fleet(fleet.client))
    assert (figures.request.gpu_milli, figures.total.gpu_milli) == (3000, 2000)
    assert [(idle.gpu_milli, idle.cpu_milli) for _, idle in figures.idle] == [(1000, 7000)]


@pytest.mark.parametrize("policy", ["replace", "wait"])
@pytest.mark.parametrize("start", [None, 60])
@rehearsed
async def test_a_backup_on_a_lost_node_is_at_risk_and_missing(fleet, policy, start):
    await fleet.apply(a_node("a"), a_node("b"), a_bundle(start=start, onNodeLost=policy, **PAIR))
    [backup] = [each for each in await fleet.bookings() if each.replica == "backup"]
    fleet.world.node_down(backup.node_id)
    await fleet.until(1)
    assert f"{backup.node_id}, which is lost" in (await found(fleet, "BOOKING_AT_RISK"))["show"]
    assert list(await found(fleet, "BACKUP_MISSING")) == ["show"]


@rehearsed
async def test_a_displaced_bundle_is_reported_until_it_resumes(fleet):
    await fleet.apply(a_node(cards=1), a_bundle("filler", cards=1, band="bronze"))
    await fleet.until(30)
    await fleet.apply(a_bundle(cards=1, band="gold", stop=40))
    assert list(await found(fleet, "EVICTED")) == ["filler"]
    await fleet.until(41)
    assert await found(fleet, "EVICTED") == {}
