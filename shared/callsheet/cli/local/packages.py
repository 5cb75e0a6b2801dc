"""Finding nats-server and redis-server, and the system's way to install them."""

import os
import shlex
import shutil
from collections.abc import Sequence

from callsheet.errors import Unreachable

NATS = "nats-server"
REDIS = "redis-server"

_ALSO_CALLED = {REDIS: ("valkey-server",)}
# Debian puts nats-server where only root's PATH looks.
_ALSO_IN = ("/usr/local/sbin", "/usr/sbin")

_INSTALLERS = {
    "apt-get": (("install", "-y"), {NATS: "nats-server", REDIS: "redis-server"}),
    "dnf": (("install", "-y"), {NATS: "nats-server", REDIS: "redis"}),
    "pacman": (("-S", "--needed", "--noconfirm"), {NATS: "nats-server", REDIS: "valkey"}),
    "apk": (("add",), {NATS: "nats-server", REDIS: "redis"}),
    "brew": (("install",), {NATS: "nats-server", REDIS: "redis"}),
}


def find_program(name: str) -> str | None:
    path = os.pathsep.join([*os.get_exec_path(), *_ALSO_IN])
    found = (shutil.which(each, path=path) for each in (name, *_ALSO_CALLED.get(name, ())))
    return next(filter(None, found), None)


def missing_programs() -> list[str]:
    return [name for name in (NATS, REDIS) if not find_program(name)]


def install_commands(programs: Sequence[str]) -> list[list[str]]:
    """Empty where this system has no package manager that we know."""
    for installer, (arguments, packages) in _INSTALLERS.items():
        if shutil.which(installer):
            run = [installer] if installer == "brew" or os.geteuid() == 0 else ["sudo", installer]
            refresh = [[*run, "update"]] if installer == "apt-get" else []
            return [*refresh, [*run, *arguments, *(packages[name] for name in programs)]]
    return []


def require_programs() -> None:
    """Raises `Unreachable`, with the line that installs whatever is missing."""
    if missing := missing_programs():
        line = " && ".join(map(shlex.join, install_commands(missing)))
        advice = f"Install with:\n  {line}" if line else "Get NATS from nats.io and Redis from redis.io."
        raise Unreachable(f"cannot find {' or '.join(missing)} on PATH. {advice}")
