"""`delete`."""

from collections.abc import Sequence

import click

from callsheet.cli.commands.wait import await_phase
from callsheet.cli.declare import command, duration_ms, kind_and_name
from callsheet.cli.invocation import Exit, Invocation
from callsheet.model.events import ObjectKind
from callsheet.model.status import Phase


@command()
@click.argument("words", metavar="[bundle|pool|template] ID", nargs=-1, required=True)
@click.option("--detach", is_flag=True, help="Return once the request is stored, while jobs may still be stopping.")
@click.option(
    "--timeout",
    "timeout_ms",
    type=duration_ms,
    default="60s",
    show_default=True,
    metavar="DURATION",
    help="How long to wait for a bundle's jobs to exit.",
)
async def delete(invocation: Invocation, words: Sequence[str], detach: bool, timeout_ms: int) -> Exit:
    """Remove a bundle (the default), a pool or a template (NAME@VERSION).

    A bundle's jobs are stopped, and the command waits until they have exited. Deleting again is harmless.
    """
    kind, name = kind_and_name(words, ("bundle", "pool", "template"))
    async with await invocation.connect() as client:
        existed = await client.delete(name, ObjectKind(kind))
        remains = kind == "bundle" and await await_phase(client, name, Phase.DELETED, 0 if detach else timeout_ms)
    result = "deleting" if remains else "deleted" if existed else "absent"
    wording = {"deleting": "is being deleted", "deleted": "deleted", "absent": "does not exist; nothing to delete"}
    invocation.output.answer(
        lambda: {"kind": kind, "name": name, "result": result}, lambda: [f"{kind} {name} {wording[result]}"]
    )
    if remains and not detach:
        invocation.output.note(
            f"The time ran out, and the deletion goes on. `callsheet describe {name}` shows its jobs."
        )
        return Exit.NO
    return Exit.YES
