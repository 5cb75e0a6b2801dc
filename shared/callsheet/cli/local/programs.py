"""The processes that `up` runs."""

import json
import re
import signal
import sys
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from callsheet.cli.local.program import Program
from callsheet.cli.local.servers import nats_server, redis_server
from callsheet.manifest import to_document
from callsheet.model.node import Node
from callsheet.settings import Settings, variable_of

_JOBS_STOP_S = 120


def servers(settings: Settings) -> list[Program]:
    return [
        nats_server(settings.nats_url, settings.data_dir / "nats"),
        redis_server(settings.redis_url, settings.data_dir / "redis"),
    ]


def service(name: str, settings: Settings) -> Program:
    return _callsheet(name, ["service", name], settings)


def virtual_fleet(nodes: Sequence[Node], settings: Settings) -> Program:
    """From a copy of the nodes: by the time of a restart, the user's file may have changed or been standard input."""
    copy = settings.data_dir / "fleet.jsonl"
    copy.write_text("".join(json.dumps(to_document(node)) + "\n" for node in nodes), encoding="utf-8")
    return _callsheet("fleet", ["agent", "--fleet", str(copy)], settings)


def machine_agent(node_file: Path | None, settings: Settings) -> Program:
    arguments = ["agent", "--stop-jobs", *(["-f", str(node_file)] if node_file else [])]
    # It alone has something to clean up if `up` is killed: its jobs.
    return replace(_callsheet("agent", arguments, settings), orphan_signal=signal.SIGTERM, stop_grace_s=_JOBS_STOP_S)


def _callsheet(name: str, arguments: Sequence[str], settings: Settings) -> Program:
    return Program(
        name,
        # -P: nothing in the user's folder may stand in for a module.
        (sys.executable, "-P", "-m", "callsheet", *arguments),
        re.compile("^ready"),
        variables={variable_of(field): str(getattr(settings, field)) for field in ("data_dir", "nats_url", "redis_url")}
        | {variable_of("health_address"): "off"},  # One address cannot serve them all.
        orphan_signal=signal.SIGKILL,
    )
