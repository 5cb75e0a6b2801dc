import json

import pytest

from tests.support.builders import a_bronze, a_bundle, a_node, at
from tests.support.in_process import cli

__all__ = ["cli"]

FLEET = [
    a_node("a", az="east", cards=1),
    a_node("b", az="west"),
    a_bundle("match", cards=1, start=60, stop=90),
    a_bundle("channel", resiliencePolicy={}),
    a_bronze("vast", capacity=9),
]


@pytest.fixture
def whatif(cli, tmp_path):
    def ask(*arguments, documents=FLEET):
        (tmp_path / "fleet.json").write_text(json.dumps(documents))
        return cli("whatif", "-f", tmp_path / "fleet.json", "--start", at(0), *arguments)

    return ask


def test_it_exits_1_only_if_something_goes_dark(whatif):
    east, west = (whatif("--lose", f"az={zone}", "-o", "json") for zone in ("east", "west"))
    assert (east.code, west.code) == (1, 0)
    assert [(each["bundleId"], each["outcome"], each["from"]) for each in east.json["bundles"]] == [
        ("channel", "degraded", at(0)),
        ("match", "dark", at(60)),
        ("vast", "unaffected", None),
    ]
    assert "1 bundle would not be booked even without a loss: vast" in west.err


def test_the_text_gives_the_worst_first_with_the_cause(whatif):
    lines = whatif("--lose", "node=a").out.splitlines()
    assert lines[1].split()[:2] == ["match", "dark"]
    assert lines[1].endswith("main: node a is lost; main: no GPU")
    assert lines[-1] == "Without node=a (1 node): 1 dark, 1 degraded, 1 unaffected."


def test_each_names_the_single_points_of_failure(whatif):
    ran = whatif("--each", "node", "-o", "json")
    assert (ran.code, ran.json["singlePointsOfFailure"], len(ran.json["scenarios"])) == (1, ["node=a"], 2)


MISTAKES = {
    "no question": ((), FLEET, "either --lose or --each"),
    "two questions": (("--lose", "node=a", "--each", "az"), FLEET, "either --lose or --each"),
    "no such domain": (("--lose", "rack=1"), FLEET, "node=NAME, az=NAME or cloud=NAME"),
    "no such zone": (("--lose", "az=eastt"), FLEET, "did you mean 'east'"),
    "no fleet": (("--each", "az"), FLEET[2:], "no Node documents"),
}


@pytest.mark.parametrize(("arguments", "documents", "cause"), MISTAKES.values(), ids=list(MISTAKES))
def test_a_mistake_exits_2_with_its_cause(whatif, arguments, documents, cause):
    ran = whatif(*arguments, documents=documents)
    assert (ran.code, cause in ran.err) == (2, True)
