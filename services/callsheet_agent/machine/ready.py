"""Ready checks, tried until they pass."""

import asyncio
import contextlib
import os
import re
import signal
from pathlib import Path
from subprocess import DEVNULL
from urllib.parse import quote

from callsheet.model.launch import ReadyCheck
from callsheet_agent.machine.plan import Plan

_LOOPBACK = ("127.0.0.1", "::1")
_TRY_TIMEOUT_S = 5
_FIRST_PAUSE_S = 0.05
_MAX_PAUSE_S = 0.5


async def until_ready(check: ReadyCheck, plan: Plan, work: Path) -> None:
    pause_s = _FIRST_PAUSE_S
    while not await _passes(check, plan, work):
        await asyncio.sleep(pause_s)
        pause_s = min(_MAX_PAUSE_S, pause_s * 1.5)


async def _passes(check: ReadyCheck, plan: Plan, work: Path) -> bool:
    with contextlib.suppress(OSError, ValueError):
        async with asyncio.timeout(_TRY_TIMEOUT_S):
            if plan.ready_argv:
                return await _command_passes(plan, work)
            if check.port is None:
                return True
            for host in _LOOPBACK:
                with contextlib.suppress(OSError):
                    return await _port_answers(host, check.port, plan.ready_path)
    return False


async def _command_passes(plan: Plan, work: Path) -> bool:
    process = await asyncio.create_subprocess_exec(
        *plan.ready_argv, env=plan.env, cwd=work, stdin=DEVNULL, stdout=DEVNULL, stderr=DEVNULL, start_new_session=True
    )
    try:
        return await process.wait() == 0
    finally:
        if process.returncode is None:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            await process.wait()


async def _port_answers(host: str, port: int, http_path: str | None) -> bool:
    reader, writer = await asyncio.open_connection(host, port)
    with contextlib.closing(writer):
        if http_path is None:
            return True
        path = quote(http_path.removeprefix("/"), safe="/?&=%:@,;+")
        writer.write(f"GET /{path} HTTP/1.1\r\nHost: localhost:{port}\r\nConnection: close\r\n\r\n".encode())
        return re.match(rb"HTTP/\S+ [23][0-9][0-9]\b", await reader.readline()) is not None
