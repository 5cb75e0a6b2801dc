"""An installation made of plain processes that nothing restarts, so that a test can kill and start each one."""

import asyncio
import contextlib
import inspect
import os
import re
import signal
import subprocess
import time
import urllib.error
import urllib.request
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import psutil

from callsheet.cli.local import servers
from callsheet.cli.local.packages import require_programs
from callsheet.cli.local.program import Program
from callsheet.client import Client
from callsheet.errors import NotFound, Unreachable
from callsheet.settings import Settings, load_settings
from tests.support.live import PATIENCE_S, PROGRAM, Ran, a_node, callsheet, write_manifests

SERVICES = ("validator", "inventory-aggregator", "placer", "scheduler", "bundle-lifecycle")
REAL_NODE = a_node("edge-1", pool="real", totalCapacity=16)
VIRTUAL_NODES = [a_node(f"virtual-{n}", gpus=[{"index": card, "model": "L4"} for card in range(2)]) for n in range(5)]
LEASE_S = 1

_PROBES = re.compile(r"answers probes on port (\d+)")


async def until(condition: Callable[[], Any]) -> Any:
    """The first true value of a plain or async condition. An outage counts as false."""
    deadline = time.monotonic() + PATIENCE_S
    while True:
        with contextlib.suppress(Unreachable, NotFound):
            value = condition()
            if value := await value if inspect.isawaitable(value) else value:
                return value
        assert time.monotonic() < deadline, f"never held: {inspect.getsource(condition).strip()}"
        await asyncio.sleep(0.1)


class Site:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.programs: dict[str, Program] = {}
        self.processes: dict[str, subprocess.Popen] = {}
        self.variables = {"CALLSHEET_DATA_DIR": str(folder / "data"), "CALLSHEET_LEASE": f"{LEASE_S}s"}
        self._log_starts: dict[str, int] = {}
        self._ports: list[int] = []

    def new_port(self) -> int:
        self._ports.append(servers.free_port(besides=self._ports))
        return self._ports[-1]

    def add_single_servers(self) -> None:
        nats_url, redis_url = servers.new_nats_url(self.new_port()), servers.new_redis_url(self.new_port())
        self.programs["nats"] = servers.nats_server(nats_url, self.folder / "nats")
        self.programs["redis"] = servers.redis_server(redis_url, self.folder / "redis")
        self.variables |= {"CALLSHEET_NATS_URL": nats_url, "CALLSHEET_REDIS_URL": redis_url}

    def add_callsheet(self, agent_variables: Mapping[str, str] | None = None) -> None:
        """Every service, `placer-2`, a real `agent` and a virtual `fleet`."""
        commands = {name: ("service", name) for name in SERVICES} | {
            "placer-2": ("service", "placer"),
            "agent": ("agent", "-f", write_manifests(self.folder / "node.json", REAL_NODE)),
            "fleet": ("agent", "--fleet", write_manifests(self.folder / "fleet.json", *VIRTUAL_NODES)),
        }
        variables = self.variables | {"CALLSHEET_HEALTH_ADDRESS": "127.0.0.1:0"}
        for name, words in commands.items():
            ready = re.compile("^ready", re.MULTILINE)
            self.programs[name] = Program(name, (*PROGRAM, *map(str, words)), ready, variables=variables)
        self.programs["agent"] = replace(self.programs["agent"], variables=variables | dict(agent_variables or {}))

    def settings(self, **variables: str) -> Settings:
        return load_settings({}, self.variables | variables)

    async def connect(self, **variables: str) -> Client:
        return await Client.connect(self.settings(**variables))

    async def run(self, *arguments: object, **variables: str) -> Ran:
        return await asyncio.to_thread(callsheet, *arguments, env=self.variables | variables)

    def spawn(self, name: str) -> None:
        program, path = self.programs[name], self.folder / f"{name}.log"
        with path.open("ab") as log:
            self._log_starts[name] = log.tell()
            self.processes[name] = subprocess.Popen(
                program.argv,
                cwd=program.folder or self.folder,
                env={**os.environ, **program.variables},
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                preexec_fn=replace(program, orphan_signal=signal.SIGKILL).bind_to_parent(),
            )

    async def start(self, *names: str) -> None:
        for name in names:
            self.spawn(name)
        await self.ready(*names)

    async def ready(self, *names: str) -> None:
        def is_ready(name: str) -> bool:
            assert self.processes[name].poll() is None, f"{name} has exited:\n{self.log(name)}"
            return bool(self.programs[name].ready_line.search(self.log(name)))

        await until(lambda: all(map(is_ready, names)))

    def kill(self, *names: str) -> None:
        killed = [self.processes.pop(name) for name in names]
        for process in killed:
            process.kill()
        for process in killed:
            process.wait()

    async def stop(self, name: str) -> int:
        """Gracefully. Returns the exit code."""
        self.processes[name].terminate()
        await until(lambda: self.processes[name].poll() is not None)
        return self.processes.pop(name).returncode

    def log(self, name: str) -> str:
        """Since its latest start."""
        return (self.folder / f"{name}.log").read_bytes()[self._log_starts[name] :].decode(errors="replace")

    def shards(self, name: str) -> list[str]:
        latest = ["none", *re.findall(r'holds shards: ([^"]*)', self.log(name))][-1]
        return [] if latest == "none" else latest.split(", ")

    def probe(self, name: str, path: str) -> tuple[int, str]:
        url = f"http://127.0.0.1:{_PROBES.search(self.log(name))[1]}{path}"
        try:
            response = urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url, timeout=PATIENCE_S)
        except urllib.error.HTTPError as refusal:
            response = refusal
        with response:
            return response.status, response.read().decode()

    def assert_nothing_crashed(self) -> None:
        for name, process in self.processes.items():
            assert process.poll() is None, f"{name} has exited:\n{self.log(name)}"
            assert "Traceback" not in self.log(name), self.log(name)


@contextlib.contextmanager
def a_site(folder: Path) -> Iterator[Site]:
    require_programs()
    site = Site(folder)
    try:
        yield site
    finally:
        # A job outlives its agent by design. Each of these tests' jobs ends once this file is there.
        (folder / "over").touch()
        agent = site.processes.get("agent")
        spares = psutil.Process(agent.pid).children() if agent and agent.poll() is None else []
        site.kill(*site.processes)
        for process in psutil.wait_procs(spares, timeout=1)[1]:
            with contextlib.suppress(psutil.NoSuchProcess):
                process.kill()
