"""This machine's agent, from start to stop."""

import asyncio
import contextlib
import logging
import sys
from collections.abc import Callable, Iterator
from pathlib import Path

from callsheet.bus.nats_bus import NatsBus
from callsheet.clock import Clock
from callsheet.errors import InvalidInput, Unreachable
from callsheet.model.agent import JobPhase
from callsheet.model.node import Node
from callsheet.settings import Settings
from callsheet.telemetry.tracing import Tracing
from callsheet_agent.alarms import Alarms
from callsheet_agent.job import key_of
from callsheet_agent.machine import saved
from callsheet_agent.machine.inventory import Inventory
from callsheet_agent.machine.job_folder import expire_folders
from callsheet_agent.machine.process_runner import ProcessRunner
from callsheet_agent.node_agent import NodeAgent, Surroundings
from callsheet_agent.runner import InstantProcess
from callsheet_agent.session import Refused, Session
from callsheet_agent.state_folder import StateFolder, claim_folder
from callsheet_agent.tasks import forever, until_first_ends

log = logging.getLogger("callsheet.agent")

REDISCOVER_EVERY_S = 10.0
_EXPIRE_EVERY_S = 60
_RECONNECT_EVERY_S = 1
_CATCH_UP_S = 2
_LAST_REPORT_S = 0.5
_POLL_S = 0.01


async def run_machine(
    node_file: Path | None, settings: Settings, stop: asyncio.Event, on_ready: Callable[[], None], *, stop_jobs: bool
) -> None:
    if not sys.platform.startswith("linux"):
        raise InvalidInput("the agent runs jobs on Linux only; a virtual fleet (--fleet) runs anywhere")
    inventory = Inventory(node_file)
    node = await inventory.read()
    with claim_folder(settings, f"node-{node.node_id}", f"node {node.node_id}") as folder:
        tracing = Tracing.from_environment("agent")
        try:
            await Machine(node, inventory, folder, settings, tracing).run(stop, on_ready, stop_jobs=stop_jobs)
        finally:
            tracing.shutdown()


class Machine:
    def __init__(
        self, node: Node, inventory: Inventory, folder: StateFolder, settings: Settings, tracing: Tracing
    ) -> None:
        self._node_id = node.node_id
        self._inventory = inventory
        self._settings = settings
        self._state_file = folder.path / "state.json"
        earlier = saved.load(self._state_file)
        clock = earlier.clock.restore() if earlier else Clock()
        secrets_dir = settings.secrets_dir or settings.data_dir / "secrets"
        self._alarms = Alarms(clock)
        self._runner = ProcessRunner(folder, secrets_dir, clock, self._pinned_cores)
        surroundings = Surroundings(clock, self._alarms, tracing, self._runner, logging.INFO, self._on_change)
        self._agent = NodeAgent(node, surroundings)
        self._session = Session(settings, clock, folder.agent_id, self._on_clock_moved)
        self._offline = asyncio.Event()
        if earlier:
            self._restore(earlier)
        self._agent.node = inventory.with_awaited_cards(node)
        self._advertise(self._agent.node)

    async def run(self, stop: asyncio.Event, on_ready: Callable[[], None], *, stop_jobs: bool) -> None:
        try:
            await until_first_ends(
                self._talk(),
                self._catch_up(),
                self._announce(on_ready),
                self._rediscover(),
                self._expire_folders(),
                self._until_stopped(stop, stop_jobs=stop_jobs),
            )
        except Refused:
            stop_jobs = True  # They are the other agent's to run.
            raise
        finally:
            try:
                if stop_jobs:
                    await self._stop_jobs()
            finally:
                self._alarms.close()
                await self._runner.close()

    def _restore(self, earlier: saved.Saved) -> None:
        agent = self._agent
        agent.revision, agent.rosters = earlier.revision, earlier.rosters
        agent.forgotten_step = earlier.forgotten_step
        agent.pause()
        self._inventory.await_cards(earlier.booked_cards)
        for job in (each.restore() for each in earlier.jobs):
            agent.jobs[key_of(job.assignment)] = job
            if job.only_holds and job.phase is JobPhase.RUNNING:
                job.process = InstantProcess(agent.surroundings.clock, job.attempt)
            elif not job.only_holds and not job.ended:
                job.process = self._runner.adopt(job, agent.peers_of(job.assignment), agent.reconcile)

    async def _catch_up(self) -> None:
        """What is on disk may have been withdrawn since, so launches wait a moment for the control plane's word."""
        self._agent.reconcile()
        self._runner.keep_off_pinned_cores()
        await until_first_ends(self._session.caught_up.wait(), self._offline.wait(), asyncio.sleep(_CATCH_UP_S))
        self._agent.resume()
        await forever()

    async def _talk(self) -> None:
        bus = await self._connect()
        try:
            await self._session.run(bus, self._node_id)
        finally:
            await bus.close()

    async def _connect(self) -> NatsBus:
        while True:
            try:
                return await NatsBus.connect(self._settings, f"agent-{self._node_id}", node_id=self._node_id)
            except Unreachable as error:
                if not self._agent.revision:
                    raise
                if not self._offline.is_set():
                    log.warning("running on the assignments on disk: %s", error)
                    self._offline.set()
            await asyncio.sleep(_RECONNECT_EVERY_S)

    async def _announce(self, on_ready: Callable[[], None]) -> None:
        await self._session.registered([self._node_id])
        on_ready()
        await forever()

    async def _rediscover(self) -> None:
        complaint = ""
        while True:
            await asyncio.sleep(REDISCOVER_EVERY_S)
            try:
                self._advertise(await self._inventory.read(self._node_id))
                complaint = ""
            except InvalidInput as error:
                if complaint != str(error):
                    complaint = str(error)
                    log.warning("keeping the last inventory: %s", complaint)

    async def _expire_folders(self) -> None:
        while True:
            in_use = [key for key, job in self._agent.jobs.items() if not job.ended]
            with contextlib.suppress(OSError):
                await asyncio.to_thread(expire_folders, self._runner.jobs_folder, in_use, self._settings.retention_ms)
            await asyncio.sleep(_EXPIRE_EVERY_S)

    async def _until_stopped(self, stop: asyncio.Event, *, stop_jobs: bool) -> None:
        await stop.wait()
        if stop_jobs:
            await self._stop_jobs()
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(_LAST_REPORT_S):
                    while self._agent.states(everything=False):
                        await asyncio.sleep(_POLL_S)

    async def _stop_jobs(self) -> None:
        self._agent.shut_down()
        while any(job.process and not job.only_holds for job in self._agent.jobs.values()):
            await asyncio.sleep(_POLL_S)

    def _advertise(self, node: Node) -> None:
        self._session.advertise(node, lambda _: self._agent)

    def _pinned_cores(self) -> Iterator[int]:
        return (core for job in self._agent.jobs.values() if job.process for core in job.assignment.booking.cores)

    def _on_clock_moved(self) -> None:
        self._alarms.rearm()
        self._agent.reconcile()
        self._on_change(self._agent)

    def _on_change(self, agent: NodeAgent) -> None:
        self._runner.keep_off_pinned_cores()
        if agent.revision:
            try:
                saved.save(self._state_file, agent)
            except OSError as error:
                log.error("cannot save %s, so a restart would forget changes: %s", self._state_file, error)
