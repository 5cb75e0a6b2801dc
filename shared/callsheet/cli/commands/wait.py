"""`wait`."""

import click

from callsheet.cli.completing import ids_of
from callsheet.cli.declare import command, duration_ms
from callsheet.cli.invocation import Exit, Invocation
from callsheet.cli.views import bundles
from callsheet.client.waiting import await_phase, has_reached
from callsheet.json_views.bundles import bundles_json
from callsheet.model.status import Phase


@command()
@click.argument("bundle_id", metavar="ID", shell_complete=ids_of("bundle"))
@click.option(
    "--for",
    "phase_name",
    type=click.Choice([phase.value for phase in Phase], case_sensitive=False),
    metavar="PHASE",
    required=True,
    help=f"One of {', '.join(Phase)}.",
)
@click.option("--timeout", "timeout_ms", type=duration_ms, metavar="DURATION", help="Such as 90s. Default: no limit.")
async def wait(invocation: Invocation, bundle_id: str, phase_name: str, timeout_ms: int | None) -> Exit:
    """Wait until a bundle is in a phase, or has been through it.

    Exits 1 when the time runs out, and at once when the bundle finishes without reaching the phase.
    """
    output, phase = invocation.output, Phase(phase_name)
    async with await invocation.connect() as client:
        status = await await_phase(client, bundle_id, phase, timeout_ms)
    now_in = status.phase if status else Phase.DELETED
    output.answer(
        lambda: bundles_json([status] if status else []),
        lambda: [(f"{bundle_id} is ", bundles.phase_text(now_in))],
    )
    if has_reached(now_in, phase):
        return Exit.YES
    reason = f": {status.reasons[0].message}" if status and status.reasons else ""
    cause = "it has finished" if now_in.finished and phase is not Phase.DELETED else "the time ran out"
    output.note(f"{bundle_id} is not {phase}, and {cause}{reason}")
    return Exit.NO
