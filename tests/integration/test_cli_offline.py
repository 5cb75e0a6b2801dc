"""The program without a fleet: `validate`, `simulate`, and servers that are not there."""

import json
import os
import subprocess

import pytest

from callsheet.cli.local.servers import free_port
from tests.support.live import PROGRAM, a_bundle, a_node, callsheet, write_manifests

START = "2027-05-22T12:00:00Z"
MISTYPED = """\
kind: Bundle
bundleId: final
jobs:
  - jobName: main
    requirements: {requiredCapacity: 1, requiredCoers: 2}
"""


def test_validate_counts_what_it_read():
    ran = callsheet("validate", "-f", "-", stdin=json.dumps([a_node("n"), a_bundle("a"), a_bundle("b")]))
    assert (ran.code, ran.out) == (0, "valid: 1 node, 2 bundles\n")


def test_validate_locates_each_error(tmp_path):
    path = tmp_path / "final.yaml"
    path.write_text(MISTYPED)
    ran = callsheet("validate", "-f", path, "-o", "json")
    [problem] = ran.json["problems"]
    assert (ran.code, problem["file"], problem["line"]) == (2, str(path), 5)
    assert "requiredCores" in problem["hint"]
    assert f"{path}:5" in ran.err


def test_a_missing_file_is_bad_input(tmp_path):
    ran = callsheet("validate", "-f", tmp_path / "nowhere.yaml")
    assert (ran.code, ran.out) == (2, "")
    assert "nowhere.yaml" in ran.err


def test_simulate_stops_at_until_and_exits_0_though_a_bundle_waits(tmp_path):
    big = {"requiredCapacity": 6}
    path = write_manifests(tmp_path / "m.json", a_node("n"), a_bundle("a", big, duration="1h"), a_bundle("b", big))
    early = callsheet("simulate", "-f", path, "--start", START, "--until", "+30m", "-o", "json")
    assert (early.code, [each["phase"] for each in early.json["bundles"]]) == (0, ["running", "pending"])
    whole = callsheet("simulate", "-f", path, "--start", START, "-o", "json")
    assert whole.json["bundles"][1]["bookings"][0]["from"] == "2027-05-22T13:00:00Z"


def test_text_shows_local_times_with_their_zone():
    manifests = json.dumps([a_node("n"), a_bundle("a", duration="1h")])
    ran = callsheet("simulate", "-f", "-", "--start", START, stdin=manifests, env={"TZ": "JST-9"})
    assert "2027-05-22 21:00:00 JST" in ran.out
    assert "\x1b" not in ran.out


@pytest.mark.parametrize("arguments", [("get", "bundles"), ("cordon", "n"), ("agent", "--fleet", "-")], ids=" ".join)
def test_without_nats_it_exits_3_and_keeps_the_password_to_itself(arguments):
    address = f"127.0.0.1:{free_port()}"
    ran = callsheet(*arguments, "--nats-url", f"nats://u:hunter2@{address}", "-ojson", stdin=json.dumps(a_node("n")))
    assert ran.code == 3
    assert address in ran.json["error"]
    assert "callsheet up" in ran.err
    assert "hunter2" not in ran.out + ran.err


def test_a_closed_pipe_ends_it_quietly(tmp_path):
    read_end, write_end = os.pipe()
    os.close(read_end)
    command = [*PROGRAM, "validate", "-f", write_manifests(tmp_path / "m.json", a_node("n"))]
    done = subprocess.run(command, stdout=write_end, stderr=subprocess.PIPE, text=True)
    os.close(write_end)
    assert (done.returncode, done.stderr) == (141, "")


@pytest.mark.parametrize(("name", "cause"), [("none/report.html", "no folder"), ("plan.json", "would overwrite")])
def test_a_report_that_cannot_be_written_is_refused_at_once(tmp_path, name, cause):
    manifests = write_manifests(tmp_path / "plan.json", a_node("n"))
    ran = callsheet("simulate", "-f", manifests, "--report", tmp_path / name)
    assert (ran.code, cause in ran.err) == (2, True)
