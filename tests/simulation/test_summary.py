from pathlib import Path

from callsheet.simulation import simulate
from tests.support.builders import START_MS, a_bundle, a_node, an_event, at_ms, read
from tests.support.in_process import cli

__all__ = ["cli"]

WEEK = Path(__file__).parents[2] / "deploy/examples/broadcaster-week.yaml"


def summary_of(*documents, until=None):
    return simulate(read(*documents), start_ms=START_MS, until_ms=until and at_ms(until)).summary


def test_use_is_counted_over_the_time_simulated_on_every_node():
    summary = summary_of(
        a_node(cards=2),
        an_event(10, "apply", manifest=a_node("late", pool="other")),
        a_bundle("open", capacity=2, share=0.5),
        a_bundle("brief", capacity=4, cards=1, start=25, stop=50),
        a_bundle("beyond", capacity=6, start=100, stop=200),
        until=100,
    )
    assert [(pool.name, pool.resources) for pool in summary.pools] == [
        ("default", (("gpu", 2000, 750, 1500, at_ms(25)), ("capacity", 8000, 3000, 6000, at_ms(25)))),
        ("other", (("capacity", 8000, 0, 0, START_MS),)),
    ]


def test_a_simulation_of_no_length_shows_its_one_instant():
    assert summary_of(a_node(), a_bundle(capacity=2)).pools[0].resources == (("capacity", 8000, 2000, 2000, START_MS),)


def test_a_wait_counts_from_when_the_bundle_was_due():
    summary = summary_of(
        a_node(),
        a_bundle("first", capacity=8, stop=30),
        a_bundle("late", capacity=8, start=10, stop=40),
        a_bundle("missed", capacity=8, stop=20),
        a_bundle("never", capacity=9),
        a_bundle("dropped", capacity=8, start=50, stop=60),
        a_bundle("in-time", capacity=8, start=50, stop=60),
        an_event(45, "delete", bundleId="dropped"),
        until=100,
    )
    assert [(each.bundle_id, each.waited_ms / 60_000, each.started_ms, each.reason.code) for each in summary.waits] == [
        ("never", 100, None, "CAPACITY_TOO_SMALL"),
        ("late", 20, at_ms(30), "CAPACITY_BUSY"),
    ]
    assert [each.bundle_id for each in summary.missed] == ["missed"]


def test_only_displacements_that_came_to_pass_are_listed():
    summary = summary_of(
        a_node(),
        a_bundle("there-first", capacity=8, start=10, stop=20),
        a_bundle("bronze", capacity=8, band="bronze"),
        an_event(25, "apply", manifest=a_bundle("aired", capacity=8, start=30, stop=40)),
        an_event(45, "apply", manifest=a_bundle("called-off", capacity=8, start=60, stop=70)),
        an_event(50, "delete", bundleId="called-off"),
        an_event(75, "apply", manifest=a_bundle("too-late", capacity=8, start=90, stop=95)),
        an_event(80, "delete", bundleId="bronze"),
    )
    assert summary.displacements == (
        ("bronze", None, at_ms(10), False, at_ms(20)),
        ("bronze", "aired", at_ms(30), False, at_ms(40)),
    )


def test_an_unstarted_victim_moves_or_loses_its_slot():
    summary = summary_of(
        a_node("a"),
        a_bundle("moves", capacity=4, band="bronze", start=10, stop=20),
        a_bundle("loses", capacity=8, band="bronze", start=20, stop=30),
        an_event(1, "apply", manifest=a_node("b", totalCapacity=4)),
        an_event(2, "apply", manifest=a_bundle("gold", capacity=8, start=5, stop=40)),
    )
    assert [(each.bundle_id, each.by, each.moved, each.resumed_ms) for each in summary.displacements] == [
        ("moves", "gold", True, None),
        ("loses", "gold", False, None),
    ]


def test_the_broadcasters_week(cli):
    answer = cli("simulate", "-f", WEEK, "--start", "2027-03-01T00:00:00Z", "--until", "+7d", "-o", "json").json
    summary, bookings = answer["summary"], {each["bundleId"]: each["bookings"] for each in answer["bundles"]}
    assert summary["phases"] == {"completed": 19, "running": 1, "missed": 1}
    assert [(each["bundleId"], each["reasons"][1]["code"]) for each in summary["missed"]] == [("regatta", "QUOTA_BUSY")]
    assert [(each["bundleId"], each["seconds"]) for each in summary["waits"]] == [("trailers", 3600)]
    stopped = [(each["by"], each["at"], each["resumed"]) for each in summary["displacements"] if not each["moved"]]
    assert stopped == [("overseas-match", "2027-03-04T00:58:00Z", "2027-03-04T03:00:00Z")]
    assert ("post-match", "cup-final") in [(each["bundleId"], each["by"]) for each in summary["displacements"]]
    assert {each["to"] for each in bookings["cup-final"]} == {"2027-03-06T17:40:00Z"}
    assert [each["to"] for each in bookings["channel-one"]] == ["2027-03-02T20:10:00Z", None, None]
    assert [(each["name"], each["peak"]["gpu"]) for each in summary["pools"]] == [("live", 7), ("post", 1)]


def test_the_text_shows_the_worst_and_counts_the_rest(cli, tmp_path):
    job = "jobs: [{jobName: main, requirements: {requiredCapacity: 1}}]"
    shows = (f"{{kind: Bundle, bundleId: show-{number}, duration: 1m, {job}}}" for number in range(14))
    (tmp_path / "line.yaml").write_text("\n---\n".join(["{kind: Node, nodeId: one, totalCapacity: 1}", *shows]))
    text = cli("simulate", "-f", tmp_path).out
    assert "1 (100%)" in text
    assert "Waits (13, median 7m):" in text
    assert "and 3 more" in text
