"""Supervisors that wait for orders. One started ahead of a launch takes its start-up time off the launch."""

import asyncio
import contextlib
import json
import os
import signal
import sys
from pathlib import Path

from callsheet_agent.machine.identity import Identity
from callsheet_agent.machine.plan import Plan, inherited_environment

_SCRIPT = str(Path(__file__).with_name("supervisor.py"))
_KEPT_S = 10


class IdleSupervisor:
    def __init__(self) -> None:
        inlet, outlet = os.pipe()
        self._orders = os.fdopen(outlet, "wb")
        try:
            self.pid = os.posix_spawn(
                sys.executable,
                [sys.executable, "-I", "-S", _SCRIPT],
                inherited_environment(),
                file_actions=[
                    (os.POSIX_SPAWN_DUP2, inlet, 0),
                    (os.POSIX_SPAWN_OPEN, 1, os.devnull, os.O_WRONLY, 0),
                    (os.POSIX_SPAWN_DUP2, 1, 2),
                ],
                setsid=True,
                setsigmask=(),
            )
        finally:
            os.close(inlet)

    def identity(self) -> Identity:
        if (identity := Identity.of(self.pid)) is None:
            raise ProcessLookupError(0, "its supervisor did not start")
        return identity

    def launch(self, plan: Plan, folder: Path) -> None:
        """Through a pipe, so that secrets reach neither the disk nor the supervisor's command line."""
        orders = {name: getattr(plan, name) for name in ("program", "argv", "env", "secrets", "cpus", "cleanup")}
        with self._orders:
            self._orders.write(json.dumps(orders | {"folder": str(folder)}).encode())

    def dismiss(self) -> None:
        with contextlib.suppress(OSError):
            self._orders.close()
        with contextlib.suppress(OSError):
            os.kill(self.pid, signal.SIGKILL)
            os.waitpid(self.pid, 0)


class Spares:
    def __init__(self) -> None:
        self._expiries: dict[IdleSupervisor, asyncio.TimerHandle] = {}

    def add(self) -> None:
        with contextlib.suppress(OSError):  # The launch tries again, and reports the cause.
            spare = IdleSupervisor()
            self._expiries[spare] = asyncio.get_running_loop().call_later(_KEPT_S, self._dismiss, spare)

    def take(self) -> IdleSupervisor:
        spare = next(iter(self._expiries), None)
        if spare is None:
            return IdleSupervisor()
        self._expiries.pop(spare).cancel()
        return spare

    def close(self) -> None:
        for spare in list(self._expiries):
            self._dismiss(spare)

    def _dismiss(self, spare: IdleSupervisor) -> None:
        self._expiries.pop(spare).cancel()
        spare.dismiss()
