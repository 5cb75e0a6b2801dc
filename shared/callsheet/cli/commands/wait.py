"""`wait`."""

import asyncio
import contextlib

import click

from callsheet.cli.declare import command, duration_ms
from callsheet.cli.invocation import Exit, Invocation
from callsheet.cli.views import bundles
from callsheet.client import Client
from callsheet.errors import NotFound
from callsheet.model.status import BundleStatus, Phase

_POLL_S = 0.1

_AFTERWARDS = {
    Phase.BOOKED: (Phase.STARTING, Phase.RUNNING, Phase.DEGRADED, Phase.STOPPING, Phase.COMPLETED, Phase.FAILED),
    Phase.STARTING: (Phase.RUNNING, Phase.STOPPING, Phase.COMPLETED),
    Phase.RUNNING: (Phase.STOPPING, Phase.COMPLETED),
    Phase.STOPPING: (Phase.COMPLETED,),
}
"""For a phase, those that show that a bundle has been through it."""


@command()
@click.argument("bundle_id", metavar="ID")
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
        if phase is not Phase.DELETED:
            await client.bundle(bundle_id)  # Raises if the id is mistyped.
        status = await await_phase(client, bundle_id, phase, timeout_ms)
    now_in = status.phase if status else Phase.DELETED
    output.answer(
        lambda: bundles.bundles_json([status] if status else []),
        lambda: [(f"{bundle_id} is ", bundles.phase_text(now_in))],
    )
    if has_reached(now_in, phase):
        return Exit.YES
    reason = f": {status.reasons[0].message}" if status and status.reasons else ""
    cause = "it has finished" if now_in.finished and phase is not Phase.DELETED else "the time ran out"
    output.note(f"{bundle_id} is not {phase}, and {cause}{reason}")
    return Exit.NO


def has_reached(now_in: Phase, wanted: Phase) -> bool:
    gone = wanted is Phase.DELETING and now_in is Phase.DELETED
    return gone or now_in is wanted or now_in in _AFTERWARDS.get(wanted, ())


async def await_phase(client: Client, bundle_id: str, phase: Phase, timeout_ms: int | None) -> BundleStatus | None:
    """The status once the phase is reached, is out of reach, or the time is up. None if the bundle is gone."""
    with contextlib.suppress(TimeoutError):
        async with asyncio.timeout(None if timeout_ms is None else timeout_ms / 1000):
            while True:
                status = await client.wait(bundle_id, phase, *_AFTERWARDS.get(phase, ()))
                # A finished bundle can still be deleted.
                if status is None or status.phase is phase or phase not in (Phase.DELETING, Phase.DELETED):
                    return status
                await asyncio.sleep(_POLL_S)
    try:
        return await client.bundle(bundle_id)
    except NotFound:
        return None
