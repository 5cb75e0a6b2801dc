"""Containers' own commands and environment as local processes. Only paths, hosts and ports are changed.

Every volume is a folder, and every host's port is a port of its own on loopback.
"""

import os
import re
import subprocess
import sys
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import pytest

from callsheet.cli.local.packages import NATS, REDIS, find_program
from callsheet.cli.local.program import Program
from callsheet.cli.local.servers import LOOPBACK
from tests.support.site import Site, until

ROOT = Path(__file__).parents[2]
TOOLS = ROOT / ".tools" / "deploy" / "bin"
needs_tools = pytest.mark.skipif(not (TOOLS / "buf").exists(), reason="run `make deploy-tools` first")

_AT_ONCE = 6
_OWN_ADDRESS = r"0\.0\.0\.0|127\.0\.0\.1"


@dataclass
class Container:
    host: str
    mounts: Mapping[str, Path]
    """By their place in the container."""
    environment: Mapping[str, str]


class Containers:
    def __init__(self, site: Site, hosts: Collection[str]) -> None:
        self.site = site
        self.all: dict[str, Container] = {}
        self._hosts = "|".join(map(re.escape, hosts))
        self._ports: dict[tuple[str, str], int] = {}
        folders = [Path(each).parent for each in (sys.executable, find_program(NATS), find_program(REDIS))]
        self._path = os.pathsep.join([*map(str, folders), os.environ["PATH"]])

    def address(self, host: str, port: object) -> str:
        if (host, str(port)) not in self._ports:
            self._ports[host, str(port)] = self.site.new_port()
        return f"{LOOPBACK}:{self._ports[host, str(port)]}"

    def add(self, name: str, container: Container, argv: Sequence[str], ready: str = "^ready") -> None:
        self.all[name] = container
        self.site.programs[name] = Program(name, self._local_command(container, argv), re.compile(ready, re.MULTILINE))

    async def start(self, *names: str) -> None:
        """As an engine does, it restarts one that exits 3: on a busy machine, a server may answer too late."""
        site = self.site

        def is_ready(name: str) -> bool:
            if site.processes[name].poll() == 3:
                site.spawn(name)
            assert site.processes[name].poll() in (None, 3), f"{name} has exited:\n{site.log(name)}"
            return bool(site.programs[name].ready_line.search(site.log(name)))

        for first in range(0, len(names), _AT_ONCE):
            wave = names[first : first + _AT_ONCE]
            for name in wave:
                site.spawn(name)
            await until(lambda wave=wave: sum(map(is_ready, wave)) == len(wave))

    def execute(self, name: str, argv: Sequence[str], stdin: str = "") -> subprocess.CompletedProcess:
        """As `docker exec` does."""
        command = self._local_command(self.all[name], argv)
        return subprocess.run(command, input=stdin, capture_output=True, text=True, cwd=self.site.folder)

    def localize_file(self, path: Path, host: str) -> None:
        """For a file that names servers. In it, `localhost` means `host`."""
        text = path.read_text().replace("localhost:", f"{host}:")
        path.write_text(self._local(Container(host, {}, {}), text))

    def _local_command(self, container: Container, argv: Sequence[str]) -> tuple[str, ...]:
        variables = [f"{key}={self._local(container, value)}" for key, value in container.environment.items()]
        return ("env", "-i", f"PATH={self._path}", *variables, *(self._local(container, word) for word in argv))

    def _local(self, container: Container, text: str) -> str:
        def address(found: re.Match) -> str:
            return self.address(found[1] or container.host, found[2])

        if re.fullmatch(r"\d{4}", text):
            return self.address(container.host, text).partition(":")[2]
        text = re.sub(rf"(?<![\w.-])(?:({self._hosts})|{_OWN_ADDRESS}):(\d+)", address, text)
        text = re.sub(rf"^({self._hosts})$", lambda found: LOOPBACK if "." in found[1] else found[1], text)
        return re.sub(r"(?<![\w/:.])(/[\w-]+)+", lambda found: _mounted(container, found[0]), text)


def _mounted(container: Container, path: str) -> str:
    for place, folder in container.mounts.items():
        if Path(path).is_relative_to(place):
            return str(folder / Path(path).relative_to(place))
    return path
