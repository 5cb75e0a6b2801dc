"""Installs nats-server and redis-server with the system's package manager, unless they are there already."""

import os
import shlex
import subprocess
import sys

from callsheet.cli.local.packages import install_commands, missing_programs, require_programs
from callsheet.errors import Unreachable


def main() -> None:
    if missing := missing_programs():
        print(f"Installing {' and '.join(missing)}:", flush=True)
        for command in install_commands(missing):
            print(f"  {shlex.join(command)}", flush=True)
            try:
                # One broken package source fails a refresh, and the install may still work. The check below decides.
                subprocess.run(command, check=False, env=os.environ | {"DEBIAN_FRONTEND": "noninteractive"})
            except OSError as error:
                print(f"cannot run {command[0]}: {error.strerror}", file=sys.stderr)
    try:
        require_programs()
    except Unreachable as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()
