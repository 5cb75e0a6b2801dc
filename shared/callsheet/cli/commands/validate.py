"""`validate`."""

import time
from collections.abc import Sequence

from callsheet.cli import reading
from callsheet.cli.declare import command, files_option
from callsheet.cli.invocation import Invocation
from callsheet.cli.text import counted, plural


@command()
@files_option
def validate(invocation: Invocation, files: Sequence[str]) -> None:
    """List every error in the manifests, with its file, line and field. Needs no server."""
    manifests = reading.read(files, invocation.output, time.time_ns() // 1_000_000)
    counts = {
        "node": len(manifests.nodes),
        "pool": len(manifests.pools),
        "queue": len(manifests.queues),
        "template": len(manifests.templates),
        "bundle": len(manifests.bundles),
        "series": len(manifests.series),
        "event": len(manifests.cues),
    }
    found = ", ".join(counted(count, noun) for noun, count in counts.items() if count)
    invocation.output.answer(
        lambda: {
            "documents": {plural(noun): count for noun, count in counts.items()},
            "warnings": [str(warning) for warning in manifests.warnings],
            "problems": [],
        },
        lambda: [f"valid: {found}"],
    )
