"""One run of a program, from its start to its exit."""

import asyncio
import contextlib
import os
import signal
from collections import deque
from collections.abc import Callable
from typing import Self

from callsheet.cli.local.program import Program
from callsheet.errors import Unreachable

_CHUNK_BYTES = 65_536
_LAST_LINES = 10
_DRAIN_S = 1


class Child:
    def __init__(self, program: Program, process: asyncio.subprocess.Process, log: Callable[[str], None]) -> None:
        self.last_lines: deque[str] = deque(maxlen=_LAST_LINES)
        self._program = program
        self._process = process
        self._log = log
        self._ready = False
        self._settled = asyncio.Event()
        self._reader = asyncio.create_task(self._read())

    @classmethod
    async def spawn(cls, program: Program, log: Callable[[str], None]) -> Self:
        try:
            process = await asyncio.create_subprocess_exec(
                *program.argv,
                cwd=program.folder,
                env={**os.environ, **program.variables},
                stdin=asyncio.subprocess.DEVNULL,
                stdout=asyncio.subprocess.PIPE,
                stderr=asyncio.subprocess.STDOUT,
                # Ctrl-C then reaches only the parent, which stops its children in order.
                start_new_session=True,
                preexec_fn=program.bind_to_parent(),
            )
        except OSError as error:
            raise Unreachable(f"cannot run {program.argv[0]}: {error.strerror}") from None
        return cls(program, process, log)

    async def became_ready(self) -> bool:
        """False if it ended first."""
        await self._settled.wait()
        return self._ready

    async def exited(self) -> int:
        """Its exit code, or minus the signal that killed it."""
        code = await self._process.wait()
        await asyncio.wait([self._reader], timeout=_DRAIN_S)
        return code

    async def stop(self) -> None:
        with contextlib.suppress(ProcessLookupError):
            self._process.terminate()
            try:
                await asyncio.wait_for(self._process.wait(), self._program.stop_grace_s)
            except TimeoutError:
                self._process.kill()
        await self.exited()

    async def _read(self) -> None:
        assert self._process.stdout is not None
        open_line = b""
        while chunk := await self._process.stdout.read(_CHUNK_BYTES):
            complete, _, open_line = (open_line + chunk).rpartition(b"\n")
            self._take(complete)
            if len(open_line) > _CHUNK_BYTES:
                self._take(open_line)
                open_line = b""
        self._take(open_line)
        self._settled.set()

    def _take(self, data: bytes) -> None:
        if text := data.decode(errors="replace"):
            lines = text.split("\n")
            self._log(text)
            self.last_lines.extend(lines)
            if not self._ready and any(map(self._program.ready_line.search, lines)):
                self._ready = True
                self._settled.set()


def describe_exit(code: int) -> str:
    return f"was killed ({signal.strsignal(-code)})" if code < 0 else f"exited with code {code}"
