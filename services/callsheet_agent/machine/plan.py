"""A launch made concrete: what to execute, in which environment, on which CPUs."""

import json
import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from callsheet.model.agent import Assignment, Peer
from callsheet.model.launch import Launch, ReadyCheck
from callsheet_agent.machine.secret_files import LaunchError, Secrets

_INHERITED = ("PATH", "HOME", "USER", "LOGNAME", "LANG", "LANGUAGE", "LC_ALL", "TZ", "TMPDIR", "LD_LIBRARY_PATH")


@dataclass(frozen=True)
class Plan:
    program: str
    """For messages: as the manifest writes it, so it holds no secret."""
    argv: tuple[str, ...] = field(repr=False)
    env: Mapping[str, str] = field(repr=False)
    secrets: tuple[str, ...] = field(repr=False)
    ready_argv: tuple[str, ...] = field(repr=False)
    ready_path: str | None = field(repr=False)
    cpus: tuple[int, ...] = ()
    cleanup: tuple[str, ...] = ()
    """Run after the exit, for what a kill of the process group does not reach."""


def inherited_environment(also: Iterable[str] = ()) -> dict[str, str]:
    """An allow-list, because the agent's own environment holds its credentials."""
    return {"PATH": os.defpath} | {name: os.environ[name] for name in (*_INHERITED, *also) if name in os.environ}


def granted_environment(assignment: Assignment, peers: Iterable[Peer], cards: Iterable[int]) -> dict[str, str]:
    booking = assignment.booking
    return {
        "CALLSHEET_BUNDLE": assignment.bundle_id,
        "CALLSHEET_JOB": booking.job,
        "CALLSHEET_INSTANCE": str(booking.instance),
        "CALLSHEET_REPLICA": booking.replica.value,
        "CALLSHEET_NODE": booking.node_id,
        "CALLSHEET_CAPABILITIES": json.dumps([granted.model_dump() for granted in assignment.granted]),
        "CALLSHEET_PEERS": json.dumps(
            [{"job": p.job, "instance": p.instance, "nodeId": p.node_id, "address": p.address} for p in peers]
        ),
        "CUDA_VISIBLE_DEVICES": ",".join(map(str, cards)),
        # Cards are numbered as NVML lists them. CUDA's own default is fastest first.
        "CUDA_DEVICE_ORDER": "PCI_BUS_ID",
    }


def filled_check(launch: Launch, secrets: Secrets) -> tuple[tuple[str, ...], str | None]:
    """The ready check's command and HTTP path."""
    check = launch.ready_check or ReadyCheck()
    return secrets.fill_all(check.command), check.http_path and secrets.fill(check.http_path)


def command_plan(
    assignment: Assignment, launch: Launch, peers: Iterable[Peer], cpus: tuple[int, ...], secrets: Secrets
) -> Plan:
    if not launch.command:
        raise LaunchError("the launch has no command")
    own_env = {name: secrets.fill(value) for name, value in launch.env.items()}
    argv = secrets.fill_all((*launch.command, *launch.args))
    ready_argv, ready_path = filled_check(launch, secrets)
    env = inherited_environment() | own_env | granted_environment(assignment, peers, assignment.booking.gpus)
    return Plan(launch.command[0], argv, env, secrets.used, ready_argv, ready_path, cpus)
