"""`validate`."""

import time
from collections.abc import Sequence

from callsheet.cli import reading
from callsheet.cli.declare import command, files_option
from callsheet.cli.invocation import Invocation
from callsheet.cli.text import counted, singular
from callsheet.json_views.manifests import validation_json


@command()
@files_option
def validate(invocation: Invocation, files: Sequence[str]) -> None:
    """List every error in the manifests, with its file, line and field. Needs no server."""
    manifests = reading.read(files, invocation.output, time.time_ns() // 1_000_000)
    document = validation_json(manifests)
    found = ", ".join(counted(count, singular(kind)) for kind, count in document["documents"].items() if count)
    invocation.output.answer(lambda: document, lambda: [f"valid: {found}"])
