"""The real `callsheet` program, and a real `callsheet up` to run it against."""

import contextlib
import json
import os
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import psutil

from callsheet.settings import Settings, load_settings
from tests.support.builders import a_node as a_node

PROGRAM = (sys.executable, "-m", "callsheet")
PATIENCE_S = 90


@dataclass(frozen=True)
class Ran:
    code: int
    out: str
    err: str

    @property
    def json(self) -> Any:
        """Fails unless standard output is exactly one document."""
        return json.loads(self.out)


def callsheet(
    *arguments: object, stdin: str = "", env: Mapping[str, str] | None = None, program: Sequence[str] = PROGRAM
) -> Ran:
    done = subprocess.run(
        [*program, *map(str, arguments)],
        input=stdin,
        capture_output=True,
        text=True,
        env={**os.environ, **(env or {})},
        timeout=PATIENCE_S,
    )
    assert "Traceback" not in done.stderr, done.stderr
    return Ran(done.returncode, done.stdout, done.stderr)


def eventually(condition: Callable[[], Any]) -> Any:
    """The condition's first true value."""
    deadline = time.monotonic() + PATIENCE_S
    while not (value := condition()):
        assert time.monotonic() < deadline, "the condition never held"
        time.sleep(0.05)
    return value


def alive(process: psutil.Process) -> bool:
    with contextlib.suppress(psutil.NoSuchProcess):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False


@dataclass(frozen=True)
class Live:
    data_dir: Path
    process: subprocess.Popen
    log: Path
    """What `up` has printed."""
    program: Sequence[str]

    @property
    def settings(self) -> Settings:
        return load_settings({"data_dir": self.data_dir}, {})

    def run(self, *arguments: object, stdin: str = "") -> Ran:
        return callsheet("--data-dir", self.data_dir, *arguments, stdin=stdin, program=self.program)

    def json(self, *arguments: object, stdin: str = "") -> tuple[int, Any]:
        """The exit code and the document."""
        ran = self.run(*arguments, "-o", "json", stdin=stdin)
        return ran.code, ran.json

    def apply(self, *documents: dict, flags: Sequence[str] = ()) -> tuple[int, Any]:
        return self.json("apply", "-f", "-", *flags, stdin=json.dumps(documents))

    @contextlib.contextmanager
    def background(self, *arguments: str) -> Iterator[subprocess.Popen]:
        """For a command that follows."""
        command = [*self.program, "--data-dir", str(self.data_dir), *arguments]
        with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
            try:
                yield process
            finally:
                process.kill()

    def descendants(self) -> list[psutil.Process]:
        return psutil.Process(self.process.pid).children(recursive=True)

    def child(self, word: str) -> psutil.Process:
        """The one that has `word`, such as `placer` or `redis-server`, in its command line."""
        children = psutil.Process(self.process.pid).children()
        return next(each for each in children if word in [Path(part).name for part in " ".join(each.cmdline()).split()])

    def stop(self, how: signal.Signals = signal.SIGTERM) -> int:
        self.process.send_signal(how)
        return self.process.wait(PATIENCE_S)


@contextlib.contextmanager
def up(
    folder: Path, *arguments: object, env: Mapping[str, str] | None = None, program: Sequence[str] = PROGRAM
) -> Iterator[Live]:
    """Runs in `folder`, with its data in `folder/data`, and yields once it is ready."""
    data_dir, log = folder / "data", folder / "up.log"
    with log.open("w") as output:
        process = subprocess.Popen(
            [*program, "up", "--data-dir", str(data_dir), *map(str, arguments)],
            cwd=folder,
            env={**os.environ, **(env or {})},
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
        )
    live = Live(data_dir, process, log, program)
    try:
        eventually(lambda: process.poll() is not None or "\nready" in f"\n{log.read_text()}")
        assert process.poll() is None, log.read_text()
        yield live
    finally:
        try:
            live.stop()
        finally:
            process.kill()


def a_bundle(bundle_id: str, needs: dict | None = None, launch: dict | None = None, **fields: Any) -> dict:
    """A manifest with one job, `main`."""
    job = {"jobName": "main", "requirements": {"requiredCapacity": 0.1} | (needs or {})}
    return {"kind": "Bundle", "bundleId": bundle_id, "jobs": [job | ({"launch": launch} if launch else {})]} | fields


def write_manifests(path: Path, *documents: dict) -> Path:
    path.write_text(json.dumps(documents))
    return path
