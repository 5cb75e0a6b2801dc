"""A container launch as an attached `docker run` or `podman run`, which passes on output, signals and the exit code."""

import re
import shutil
from collections.abc import Iterable, Iterator
from pathlib import Path

from callsheet.model.agent import Assignment, Peer
from callsheet.model.booking import Booking
from callsheet.model.launch import Launch
from callsheet_agent.machine.plan import Plan, filled_check, granted_environment, inherited_environment
from callsheet_agent.machine.secret_files import LaunchError, Secrets

_ENGINE_SETTINGS = (
    "DOCKER_HOST",
    "DOCKER_CONTEXT",
    "DOCKER_CONFIG",
    "DOCKER_CERT_PATH",
    "DOCKER_TLS_VERIFY",
    "CONTAINER_HOST",
    "REGISTRY_AUTH_FILE",
    "XDG_RUNTIME_DIR",
    "DBUS_SESSION_BUS_ADDRESS",
)
_STEERS_THE_ENGINE = re.compile(r"(DOCKER|CONTAINERS?|PODMAN|XDG|LD)_.*|(HTTPS?|ALL|NO)_PROXY", re.IGNORECASE)


def engine_environment() -> dict[str, str]:
    return inherited_environment(_ENGINE_SETTINGS)


def container_plan(
    assignment: Assignment,
    launch: Launch,
    peers: Iterable[Peer],
    cpus: tuple[int, ...],
    secrets: Secrets,
    name: str,
) -> Plan:
    engine = shutil.which("docker") or shutil.which("podman")
    if engine is None:
        raise LaunchError("this node has no container engine; install docker or podman")
    if not launch.image or launch.image.startswith("-"):
        raise LaunchError(f"{launch.image!r} is not an image")
    booking, engine_env, podman = assignment.booking, engine_environment(), Path(engine).name == "podman"
    # Inside, only the granted cards exist, and they count from 0.
    env = {key: secrets.fill(value) for key, value in launch.env.items()}
    env |= granted_environment(assignment, peers, range(len(booking.gpus)))
    hidden = {key: env[key] for key, value in launch.env.items() if env[key] != value and secrets.appear_in(env[key])}
    for key in hidden:
        if key in engine_env or key in _ENGINE_SETTINGS or _STEERS_THE_ENGINE.fullmatch(key):
            raise LaunchError(f"{key} cannot hold a secret, because the container engine reads it too")
    # Each value is joined to its flag, and `--` ends the flags, so no text of the user's can become one.
    flags = [
        f"--name={name}",
        *_resource_flags(booking, cpus, podman=podman),
        *(f"--publish={_published(mapping)}" for mapping in launch.ports),
        *(f"--volume={volume}" for volume in secrets.fill_all(launch.volumes)),
        *(f"--env={key}" if key in hidden else f"--env={key}={value}" for key, value in env.items()),
    ]
    argv = (engine, "run", "--rm", *flags, "--", *secrets.fill_all((launch.image, *launch.command, *launch.args)))
    check, ready_path = filled_check(launch, secrets)
    return Plan(
        program=engine,
        argv=argv,
        env=engine_env | hidden,
        secrets=secrets.used,
        ready_argv=(engine, "exec", "--", name, *check) if check else (),
        ready_path=ready_path,
        # Podman would give the container another grace.
        cleanup=(engine, "rm", "--force", *(["--time=0"] if podman else []), name),
    )


def _resource_flags(booking: Booking, cpus: tuple[int, ...], *, podman: bool) -> Iterator[str]:
    if cpus:
        yield f"--cpuset-cpus={','.join(map(str, cpus))}"
    if booking.memory_bytes:
        yield f"--memory={booking.memory_bytes}"
    if podman:
        yield from (f"--device=nvidia.com/gpu={card}" for card in booking.gpus)
    elif booking.gpus:
        # Docker reads this value as CSV, so the list needs quotes of its own.
        yield f'--gpus="device={",".join(map(str, booking.gpus))}"'


def _published(mapping: str) -> str:
    """The engine would publish a lone port at a random one."""
    mapping = mapping.strip().lower()
    return mapping if ":" in mapping else f"{mapping.partition('/')[0]}:{mapping}"
