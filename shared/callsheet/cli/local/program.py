"""A process to start: its command line, and how to tell that it is usable."""

import ctypes
import os
import re
import signal
import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

_PR_SET_PDEATHSIG = 1


@dataclass(frozen=True)
class Program:
    name: str
    argv: tuple[str, ...]
    ready_line: re.Pattern[str]
    """Found in a line of its output once it is usable."""
    folder: Path | None = None
    variables: Mapping[str, str] = field(default_factory=dict, repr=False)
    stop_grace_s: float = 10
    orphan_signal: signal.Signals = signal.SIGTERM
    """What it gets if its parent is killed."""

    def bind_to_parent(self) -> Callable[[], None] | None:
        """A `preexec_fn` under which the process does not outlive this one. Only Linux has the means."""
        if sys.platform != "linux":
            return None
        prctl, parent = ctypes.CDLL(None).prctl, os.getpid()

        def bind() -> None:
            prctl(_PR_SET_PDEATHSIG, int(self.orphan_signal))
            if os.getppid() != parent:  # It died before the call.
                os._exit(1)

        return bind
