"""For tests that install Callsheet away from its checkout."""

import shutil
import subprocess
from pathlib import Path

ROOT = Path(__file__).parents[2]


def run(*command: object, cwd: Path) -> str:
    done = subprocess.run(list(map(str, command)), cwd=cwd, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def find_uv() -> Path | str:
    """The one that `make setup` used."""
    own = ROOT / ".tools" / "bin" / "uv"
    found = own if own.exists() else shutil.which("uv")
    assert found, "uv is missing; run `make setup`"
    return found
