"""A real agent that fails, beside a virtual node that takes its jobs. Each test has its own pool."""

import contextlib

import psutil
import pytest

from tests.support.builders import a_bundle, a_command, a_node
from tests.support.live import alive, eventually, up, write_manifests

DEAF_TO_SIGTERM = 'trap "" TERM; echo $$ >> "$0"; exec sleep 120'


@pytest.fixture(scope="module")
def live(tmp_path_factory):
    folder = tmp_path_factory.mktemp("failures")
    spares = [a_node(f"{pool}-spare", pool=pool, cordoned=True) for pool in ("fence", "aside")]
    settings = {"CALLSHEET_NODE_TIMEOUT": "4s", "CALLSHEET_FENCE_LEASE": "4s"}
    with up(folder, "--fleet", write_manifests(folder / "fleet.json", *spares), env=settings) as live:
        yield live


@contextlib.contextmanager
def real_agent(live, pool, node_id=None):
    node_id = node_id or f"{pool}-real"
    node_file = write_manifests(live.data_dir.parent / f"{node_id}.json", a_node(node_id, pool=pool))
    with live.background("agent", "-f", str(node_file)) as agent:
        assert agent.stdout.readline().startswith("ready")
        yield agent


def runs_on(live, bundle_id):
    (bundle,) = live.json("get", "bundle", bundle_id)[1]["bundles"]
    return bundle["phase"] == "running" and bundle["bookings"][-1]["nodeId"]


def test_a_fenced_job_stops_when_its_agent_is_killed_and_the_node_can_then_be_deleted(live, tmp_path):
    pids = tmp_path / "pids"
    with real_agent(live, "fence") as agent:
        launch = a_command("sh", "-c", DEAF_TO_SIGTERM, str(pids))
        live.apply(a_bundle("fenced", pool="fence", onNodeLost="fence", launch=launch))
        eventually(lambda: pids.exists() and pids.read_text())
        job = psutil.Process(int(pids.read_text().split()[0]))
        refused = live.run("delete", "node", "fence-real")
        assert (refused.code, "is alive" in refused.err) == (2, True)
        agent.kill()
    live.run("uncordon", "fence-spare")
    eventually(lambda: runs_on(live, "fenced") == "fence-spare")
    assert not alive(job)
    assert [live.json("delete", "node", "fence-real")[1]["result"] for _ in range(2)] == ["deleted", "absent"]
    assert live.run("get", "node", "fence-real").code == 1


def test_a_node_that_lacks_the_program_is_set_aside(live):
    with real_agent(live, "aside"):
        live.apply(a_bundle("channel", pool="aside", launch=a_command("/no/such/program")))
        live.run("uncordon", "aside-spare")
        eventually(lambda: "set-aside" in live.run("get", "node", "aside-real").out)
        assert "runs on aside-spare" in live.json("get", "node", "aside-real")[1]["nodes"][0]["setAside"]
        assert runs_on(live, "channel") == "aside-spare"


def test_logs_follow_a_job_to_its_new_node_and_outlast_a_silent_agent(live, monkeypatch):
    launch = a_command("sh", "-c", "echo on $CALLSHEET_NODE; exec sleep 120")
    with real_agent(live, "logs") as agent:
        live.apply(a_bundle("moving", pool="logs", onNodeLost="fence", launch=launch))
        with live.background("logs", "moving", "-w") as following:
            assert following.stdout.readline() == "on logs-real\n"
            agent.kill()
            with monkeypatch.context() as patch:
                patch.setenv("CALLSHEET_REQUEST_TIMEOUT", "3s")
                code, answer = live.json("logs", "moving")
            assert (code, "logs-real" in answer["logs"][0]["error"]) == (3, True)
            with real_agent(live, "logs", "logs-next"):
                assert following.stdout.readline() == "on logs-next\n"
                live.run("delete", "moving")
                assert following.wait() == 0
