import asyncio
import json
import os
import signal
import socket

import psutil
import pytest

from callsheet.model.agent import Granted, JobPhase, Peer, Roster
from callsheet.model.launch import ReadyCheck, Restart
from callsheet_agent.machine.job_folder import MAX_CHUNK_BYTES
from callsheet_agent.machine.supervisor import SEGMENT_BYTES, SEGMENTS_KEPT
from tests.support.agent_machine import is_running, python, shell
from tests.support.agent_plane import NODE, a_launch, an_assignment, eventually

CPUS = sorted(os.sched_getaffinity(0))


async def test_a_job_runs_within_its_window_in_its_own_session_and_folder(host):
    plane = await host.start()
    from_ms = plane.clock.now_ms() + 300
    plane.assign(an_assignment(launch=shell("echo $$; exec sleep 600"), from_ms=from_ms))
    pid = int(await host.first_line())
    assert (os.getsid(pid), psutil.Process(pid).cwd()) == (pid, str(host.work()))
    to_ms = plane.clock.now_ms() + 200
    plane.assign(an_assignment(launch=shell("echo $$; exec sleep 600"), from_ms=from_ms, to_ms=to_ms))
    state = await plane.reaches(JobPhase.STOPPED)
    assert state.started_ms >= from_ms - 50 and state.ended_ms >= to_ms - 50
    assert (plane.phases()[0], state.exit_code, is_running(pid)) == (JobPhase.RUNNING, 128 + signal.SIGTERM, False)


async def test_a_job_gets_its_grants_and_none_of_the_agents_credentials(host, monkeypatch):
    monkeypatch.setenv("CALLSHEET_NATS_URL", "nats://user:password@127.0.0.1:1")
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "password")
    plane = await host.start()
    launch = a_launch("env", env={"MODE": "live; $HOME", "CUDA_VISIBLE_DEVICES": "7"})
    granted = (Granted(name="sdi", count=1, attributes={"format": "12G"}, ids=("sdi0",)),)
    me, other = Peer(job="main", instance=0, node_id=NODE), Peer(job="b", instance=0, node_id="n2", address="n2.test")
    rosters = (Roster(bundle_id="show", backup=True, members=(me,)), Roster(bundle_id="show", members=(me, other)))
    plane.assign(an_assignment(launch=launch, gpus=(1, 3)).replace(granted=granted), rosters=rosters)
    await plane.reaches(JobPhase.COMPLETED)
    env = dict(line.split("=", 1) for line in host.log().splitlines())
    assert "password" not in host.log()
    assert (env["MODE"], env["CUDA_VISIBLE_DEVICES"], env["PATH"]) == ("live; $HOME", "1,3", os.environ["PATH"])
    names = ("BUNDLE", "JOB", "INSTANCE", "REPLICA", "NODE")
    assert [env[f"CALLSHEET_{name}"] for name in names] == ["show", "main", "0", "primary", NODE]
    assert json.loads(env["CALLSHEET_PEERS"]) == [{"job": "b", "instance": 0, "nodeId": "n2", "address": "n2.test"}]
    assert json.loads(env["CALLSHEET_CAPABILITIES"])[0]["ids"] == ["sdi0"]


async def test_a_pinned_job_has_its_core_to_itself_for_as_long_as_it_runs(host):
    plane, launch = await host.start(), shell("echo $$; exec sleep 600")
    early, pinned = an_assignment("early", launch), an_assignment("pinned", launch, cores=(CPUS[0],))
    plane.assign(early)
    early_pid = int(await host.first_line("early"))
    plane.assign(early, pinned, an_assignment("late", launch))
    the_rest = set(CPUS[1:] or CPUS)
    assert os.sched_getaffinity(int(await host.first_line("pinned"))) == {CPUS[0]}
    assert os.sched_getaffinity(int(await host.first_line("late"))) == the_rest
    await eventually(lambda: os.sched_getaffinity(early_pid) == the_rest)
    plane.assign(early)
    await eventually(lambda: os.sched_getaffinity(early_pid) == set(CPUS))


async def test_a_secret_reaches_the_job_and_nothing_else(host, caplog):
    caplog.set_level("DEBUG")
    host.add_secret("key", "hunter2\n")
    plane = await host.start()
    code = "import os, sys; print(os.environ['KEY'], sys.argv[1], sys.argv[1][::-1])"
    plane.assign(an_assignment(launch=python(code, "${secret:key}", env={"KEY": "k=${secret:key}"})))
    await plane.reaches(JobPhase.COMPLETED)
    assert (await plane.read_log()).data == b"k=*** *** 2retnuh\n"
    assert not [path for path in host.state.rglob("*") if path.is_file() and b"hunter2" in path.read_bytes()]
    assert "hunter2" not in f"{plane.reports} {caplog.text}"


LAUNCH_ERRORS = {
    "missing program": (("no-such-program",), {}, "cannot run no-such-program: No such file"),
    "secret program": (("${secret:key}",), {}, "cannot run ${secret:key}: No such file"),
    "missing secret": (("echo", "${secret:absent}"), {}, "cannot read secret 'absent'"),
    "malformed argument": (("echo", "a\0b"), {}, "malformed"),
    "missing core": (("true",), {"cores": (4095,)}, "cores [4095] are not available"),
}


@pytest.mark.parametrize(("command", "booking", "message"), LAUNCH_ERRORS.values(), ids=list(LAUNCH_ERRORS))
async def test_a_launch_error_is_a_failed_attempt(host, command, booking, message):
    host.add_secret("key", "hunter2")
    plane = await host.start()
    plane.assign(an_assignment(launch=a_launch(*command, restart=Restart.NEVER), **booking))
    state = await plane.reaches(JobPhase.FAILED)
    assert message in state.message
    assert (plane.phases(), state.attempt, state.started_ms) == ([JobPhase.FAILED], 1, None)


async def test_a_failed_job_is_restarted_and_its_log_carries_on(host):
    plane = await host.start()
    plane.assign(an_assignment(launch=shell("echo try >&2; test -e flag || { touch flag; exit 3; }")))
    assert (await plane.reaches(JobPhase.RESTARTING)).exit_code == 3
    assert (await plane.reaches(JobPhase.COMPLETED)).attempt == 2
    assert (await plane.read_log()).data == b"try\ntry\n"


async def test_a_job_that_ignores_its_stop_is_killed_and_only_then_is_its_card_handed_on(host):
    plane = await host.start()
    stubborn = shell("trap 'echo term' TERM; echo $$; while :; do sleep 0.05; done", stop_grace_ms=400)
    plane.assign(an_assignment("a", stubborn, gpus=(0,)))
    pid, asked_ms = int(await host.first_line("a")), plane.clock.now_ms()
    plane.assign(an_assignment("b", shell(f"! kill -0 {pid}", restart=Restart.NEVER), gpus=(0,)))
    await plane.reaches(JobPhase.COMPLETED, "b")
    assert plane.phases("a")[-2:] == [JobPhase.STOPPING, JobPhase.STOPPED]
    assert "term" in host.log("a").split()
    assert plane.state("a").exit_code == 128 + signal.SIGKILL and plane.state("a").ended_ms >= asked_ms + 350


async def test_what_a_job_leaves_behind_is_killed(host):
    plane = await host.start()
    plane.assign(an_assignment(launch=shell("sleep 600 & echo $!")))
    await plane.reaches(JobPhase.COMPLETED)
    assert not psutil.pid_exists(int(await host.first_line()))


async def test_a_stop_that_overtakes_its_start_runs_nothing(host, tmp_path):
    plane, launch = await host.start(), a_launch("touch", str(tmp_path / "ran"))
    now_ms = plane.clock.now_ms()
    plane.assign(an_assignment(launch=launch, from_ms=now_ms + 1000))
    plane.assign(an_assignment(launch=launch, from_ms=now_ms + 1000, to_ms=now_ms))
    await plane.reaches(JobPhase.SKIPPED)
    await plane.clock.sleep_until(now_ms + 1200)
    assert not (tmp_path / "ran").exists()
    assert (await plane.read_log()).data == b""


async def test_a_job_whose_supervisor_is_killed_never_runs_twice(host):
    plane = await host.start()
    plane.assign(an_assignment(launch=shell("echo $$; exec sleep 600")))
    await plane.reaches(JobPhase.RUNNING)
    pid = int(await host.first_line())
    psutil.Process(pid).parent().kill()
    assert (await plane.reaches(JobPhase.RESTARTING)).message == "its supervisor vanished"
    assert not is_running(pid)


async def test_a_command_check_holds_a_job_in_starting(host):
    plane = await host.start()
    plane.assign(an_assignment(launch=a_launch("sleep", "600", ready_check=ReadyCheck(command=("test", "-e", "go")))))
    await plane.reaches(JobPhase.STARTING)
    await asyncio.sleep(0.2)
    assert plane.phases() == [JobPhase.STARTING]
    (host.work() / "go").touch()
    await plane.reaches(JobPhase.RUNNING)


async def test_a_port_check_passes_on_a_connection_and_an_http_check_on_a_good_status(host):
    host.add_secret("key", "hunter2")
    plane, asked, status = await host.start(), [], 503

    async def answer(reader, writer):
        asked.append(await reader.readline())
        writer.write(f"HTTP/1.1 {status} Whatever\r\n\r\n".encode())
        writer.close()

    with socket.socket() as listener:
        listener.bind(("127.0.0.1", 0))
        port = listener.getsockname()[1]
        checks = {"tcp": ReadyCheck(port=port), "http": ReadyCheck(port=port, http_path="/health?${secret:key}")}
        plane.assign(*(an_assignment(name, a_launch("sleep", "600", ready_check=checks[name])) for name in checks))
        await plane.reaches(JobPhase.STARTING, "tcp")
        async with await asyncio.start_server(answer, sock=listener):
            await plane.reaches(JobPhase.RUNNING, "tcp")
            await eventually(lambda: asked.count(b"GET /health?hunter2 HTTP/1.1\r\n") >= 2)
            assert plane.phases("http") == [JobPhase.STARTING]
            status = 200
            await plane.reaches(JobPhase.RUNNING, "http")


async def test_a_log_keeps_its_newest_bytes_and_is_read_in_chunks(host):
    plane, written = await host.start(), 12 * SEGMENT_BYTES
    plane.assign(an_assignment(launch=shell(f"head -c {written - 4} /dev/zero; echo end")))
    await plane.reaches(JobPhase.COMPLETED)
    chunks = [await plane.read_log()]
    while chunks[-1].more:
        chunks.append(await plane.read_log(offset=chunks[-1].next_offset))
    kept = b"".join(chunk.data for chunk in chunks)
    assert (SEGMENTS_KEPT - 1) * SEGMENT_BYTES <= len(kept) < (SEGMENTS_KEPT + 1) * SEGMENT_BYTES
    assert max(len(chunk.data) for chunk in chunks) == MAX_CHUNK_BYTES
    assert kept.endswith(b"end\n") and chunks[-1].next_offset == written
