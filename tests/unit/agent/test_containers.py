import json
import sys

import pytest

from callsheet.model.agent import JobPhase
from callsheet.model.launch import LaunchKind, ReadyCheck, Restart
from tests.support.agent_plane import a_launch, an_assignment, eventually

FAKE_ENGINE = """#!{python} -IS
import json, os, sys, time
with open({calls!r}, "a") as calls:
    print(json.dumps([sys.argv[1:], dict(os.environ)]), file=calls)
if sys.argv[1] == "run":
    time.sleep(600)
"""


@pytest.fixture
def install(tmp_path, monkeypatch):
    """Makes a fake the only engine, and gives a way to read its calls as (arguments, environment) by verb."""
    folder, calls = tmp_path / "bin", tmp_path / "calls"
    folder.mkdir()
    calls.touch()
    monkeypatch.setenv("PATH", str(folder))

    def install_as(name):
        (folder / name).write_text(FAKE_ENGINE.format(python=sys.executable, calls=str(calls)))
        (folder / name).chmod(0o755)
        return lambda: {argv[0]: (argv, env) for argv, env in map(json.loads, calls.read_text().splitlines())}

    return install_as


def a_container(**fields):
    return a_launch(kind=LaunchKind.CONTAINER, restart=Restart.NEVER, **{"image": "encoder:3"} | fields)


async def test_a_container_gets_its_booking_and_is_removed_after_its_stop(host, install):
    calls = install("docker")
    host.add_secret("key", "hunter2")
    launch = a_container(
        args=("--privileged",),
        env={"KEY": "${secret:key}", "DOCKER_HOST": "--privileged"},
        ports=("9000/udp", "8080:80"),
        volumes=("/media:/media:ro", "/$${odd}:/odd"),
        ready_check=ReadyCheck(command=("probe",)),
    )
    plane = await host.start()
    plane.assign(an_assignment(launch=launch, cores=(2, 3), memory_bytes=2**30, gpus=(2, 5)))
    await plane.reaches(JobPhase.RUNNING)
    await eventually(lambda: "run" in calls())
    argv, env = calls()["run"]
    assert argv[argv.index("--") :] == ["--", "encoder:3", "--privileged"]
    assert set(argv) >= {
        "--cpuset-cpus=2,3",
        f"--memory={2**30}",
        '--gpus="device=2,5"',
        "--publish=9000:9000/udp",
        "--publish=8080:80",
        "--volume=/media:/media:ro",
        "--volume=/${odd}:/odd",
        "--env=KEY",
        "--env=DOCKER_HOST=--privileged",
        "--env=CUDA_VISIBLE_DEVICES=0,1",
    }
    assert env["KEY"] == "hunter2" and "hunter2" not in str(argv) and env.get("DOCKER_HOST") != "--privileged"
    name = next(each for each in argv if each.startswith("--name=")).removeprefix("--name=")
    assert calls()["exec"][0] == ["exec", "--", name, "probe"]
    plane.assign()
    await plane.reaches(JobPhase.STOPPED)
    assert calls()["rm"][0] == ["rm", "--force", name]


async def test_podman_gets_cards_as_devices(host, install):
    calls = install("podman")
    (await host.start()).assign(an_assignment(launch=a_container(), gpus=(1,)))
    await eventually(lambda: "run" in calls())
    assert "--device=nvidia.com/gpu=1" in calls()["run"][0]


REFUSALS = {
    "no engine": ("other", {}, "no container engine"),
    "a flag for an image": ("docker", {"image": "--privileged"}, "is not an image"),
    "a secret that would steer the engine": ("docker", {"env": {"DOCKER_HOST": "${secret:key}"}}, "cannot hold"),
}


@pytest.mark.parametrize(("engine", "fields", "message"), REFUSALS.values(), ids=list(REFUSALS))
async def test_a_container_that_cannot_be_launched_says_why(host, install, engine, fields, message):
    calls = install(engine)
    host.add_secret("key", "hunter2")
    plane = await host.start()
    plane.assign(an_assignment(launch=a_container(**fields)))
    assert message in (await plane.reaches(JobPhase.FAILED)).message
    assert calls() == {}
