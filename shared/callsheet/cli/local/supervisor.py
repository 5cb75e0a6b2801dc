"""Starts programs in stages, restarts those that die, and stops the stages in reverse."""

import asyncio
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Self

from callsheet.cli.invocation import Exit
from callsheet.cli.local.child import Child, describe_exit
from callsheet.cli.local.log_file import LogFile
from callsheet.cli.local.program import Program
from callsheet.cli.output import Output
from callsheet.errors import InvalidInput, Unreachable

START_TIMEOUT_S = 120
_FIRST_PAUSE_S = 0.25
_LONGEST_PAUSE_S = 8.0
_STEADY_S = 30
"""After a run this long, the back-off starts afresh."""


class Supervisor:
    def __init__(self, output: Output, log_folder: Path | None) -> None:
        """Without a folder, the programs' output goes to standard error."""
        self._output = output
        self._log_folder = log_folder
        self._stages: list[Sequence[Program]] = []
        self._children: dict[str, Child] = {}
        self._keepers: list[asyncio.Task[None]] = []

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        for keeper in self._keepers:
            keeper.cancel()
        await asyncio.gather(*self._keepers, return_exceptions=True)
        for stage in reversed(self._stages):
            await asyncio.gather(*(self._children[each.name].stop() for each in stage if each.name in self._children))

    async def start(self, stage: Sequence[Program]) -> None:
        """Starts all at once, and returns when all are usable. Raises, with its last words, if one is not."""
        self._stages.append(stage)
        async with asyncio.TaskGroup() as group:
            for program in stage:
                group.create_task(self._start(program))

    async def _start(self, program: Program) -> None:
        child = await self._spawn(program)
        try:
            ready = await asyncio.wait_for(child.became_ready(), START_TIMEOUT_S)
        except TimeoutError:
            raise Unreachable(f"{program.name} is not ready after {START_TIMEOUT_S}s{_last_words(child)}") from None
        if not ready:
            code = await child.exited()
            failure = InvalidInput if code == Exit.BAD_INPUT else Unreachable
            raise failure(f"{program.name} {describe_exit(code)} as it started{_last_words(child)}")
        self._keepers.append(asyncio.create_task(self._keep_running(program, child)))

    async def _keep_running(self, program: Program, child: Child) -> None:
        pause_s = _FIRST_PAUSE_S
        where = f" Its log is {self._log_folder / program.name}.log." if self._log_folder else ""
        while True:
            began = time.monotonic()
            code = await child.exited()
            if time.monotonic() - began > _STEADY_S:
                pause_s = _FIRST_PAUSE_S
            self._output.note(f"{program.name} {describe_exit(code)}; restarting it in {pause_s:g}s.{where}")
            await asyncio.sleep(pause_s)
            pause_s = min(2 * pause_s, _LONGEST_PAUSE_S)
            try:
                child = await self._spawn(program)
            except Unreachable as error:
                self._output.note(str(error))

    async def _spawn(self, program: Program) -> Child:
        child = self._children[program.name] = await Child.spawn(program, self._log_of(program.name))
        return child

    def _log_of(self, name: str) -> Callable[[str], None]:
        if self._log_folder:
            return LogFile(self._log_folder / f"{name}.log").write
        return lambda text: self._output.note("\n".join(f"[{name}] {line}" for line in text.split("\n")))


def _last_words(child: Child) -> str:
    return ":" + "".join(f"\n  {line}" for line in child.last_lines) if child.last_lines else ""
