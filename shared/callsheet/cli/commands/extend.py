"""`extend`."""

import click

from callsheet.cli.completing import ids_of
from callsheet.cli.declare import command, duration_ms
from callsheet.cli.invocation import Exit, Invocation
from callsheet.cli.text import Line, section
from callsheet.cli.views import bundles
from callsheet.cli.views.times import local
from callsheet.json_views.bundles import verdict_json
from callsheet.model.status import Result, Verdict


@command()
@click.argument("bundle_id", metavar="ID", shell_complete=ids_of("bundle"))
@click.option("--by", "by_ms", type=duration_ms, required=True, metavar="DURATION", help="Such as 30m.")
async def extend(invocation: Invocation, bundle_id: str, by_ms: int) -> Exit:
    """Move the stop of every job that ends with the bundle, and return once their agents know.

    Unstarted bookings in the way move if they fit elsewhere. Otherwise nothing changes, and the command exits 1 with
    what blocks it. The show itself never moves. Each call extends it again.
    """
    if not by_ms:
        raise click.BadParameter("it must be longer than zero", param_hint="--by")
    async with await invocation.connect() as client:
        verdict = await client.extend(bundle_id, by_ms)
    invocation.output.answer(lambda: {"bundles": [verdict_json(verdict)]}, lambda: _lines(verdict))
    return Exit.answering(verdict.result is not Result.REJECTED)


def _lines(verdict: Verdict) -> list[Line]:
    status = verdict.status
    stop = f"stops at {local(status.stop_ms)}" if status.stop_ms else f"is {status.phase}"
    if verdict.result is Result.REJECTED:
        blockers = section("Blocked by", bundles.reason_lines(verdict.reasons))
        return [f"{status.bundle_id} cannot be extended, and still {stop}", *blockers]
    return [f"{status.bundle_id} is extended, and {stop}", *section("Displaces", bundles.displacement_lines([verdict]))]
