"""`drain`."""

import asyncio
import time

import click

from callsheet.cli.completing import ids_of
from callsheet.cli.declare import command, duration_ms
from callsheet.cli.invocation import Exit, Invocation
from callsheet.cli.output import Output
from callsheet.cli.text import Table, counted
from callsheet.cli.views import drains
from callsheet.client import Client
from callsheet.json_views.drains import drain_json, drain_result
from callsheet.model.drain import DrainStatus, DrainStep

_POLL_S = 0.2
_SETTLE_S = 2
"""How long nothing but blocked bookings must be left before the wait is given up: room may be about to come free."""


@command()
@click.argument("node_id", metavar="NODE", shell_complete=ids_of("node"))
@click.option("--dry-run", is_flag=True, help="Show what would move, wait or be blocked, and change nothing.")
@click.option("--force", is_flag=True, help="Also move running jobs that have a stop time.")
@click.option("--detach", is_flag=True, help="Return once the drain has begun.")
@click.option(
    "--timeout",
    "timeout_ms",
    type=duration_ms,
    metavar="DURATION",
    help="Wait this long, even while blocked. Default: until the node is empty, or all that is left is blocked.",
)
async def drain(
    invocation: Invocation, node_id: str, dry_run: bool, force: bool, detach: bool, timeout_ms: int | None
) -> Exit:
    """Cordon a node, move its bookings elsewhere, and wait until its jobs have exited.

    An open-ended job stops once its replacement is ready. A running job with a stop time is left to finish. Exits 1
    if a booking has nowhere to go, or the time runs out; the drain then goes on until `callsheet uncordon`.
    """
    output, waits = invocation.output, not (dry_run or detach)
    async with await invocation.connect() as client:
        status = await client.drain(node_id, force=force, dry_run=dry_run)
        if waits:
            status = await _follow(client, status, timeout_ms, output)
    blocked = sum(item.step is DrainStep.BLOCKED for item in status.items)
    result = drain_result(status, dry_run=dry_run)
    wording = {
        "drained": "is drained",
        "drainable": "can be drained; nothing was changed",
        "draining": f"is draining, with {counted(len(status.items), 'booking')} left",
        "blocked": f"{'would be' if dry_run else 'is'} blocked by {counted(blocked, 'booking')} with nowhere to go",
        "cancelled": "was uncordoned before it was empty",
    }
    rows = [] if waits else map(drains.item_row, status.items)
    output.answer(
        lambda: drain_json(status, result),
        lambda: [*Table(*drains.HEADERS).lines(rows), f"node {node_id} {wording[result]}"],
    )
    if result in ("draining", "blocked") and not dry_run:
        output.note(f"The drain goes on. Repeat the command to follow it; `callsheet uncordon {node_id}` ends it.")
    return Exit.answering(not status.items if waits else not (dry_run and blocked))


async def _follow(client: Client, status: DrainStatus, timeout_ms: int | None, output: Output) -> DrainStatus:
    """Shows each booking's step whenever it changes."""
    table, shown = Table(*drains.HEADERS), list[list[str]]()
    began_s = unblocked_s = time.monotonic()
    while status.items and status.draining:
        rows, now_s = [drains.item_row(item) for item in status.items], time.monotonic()
        if not output.as_json:
            known = set(map(tuple, shown))
            output.show(table.lines(row for row in rows if tuple(row) not in known))
        shown = rows
        if any(item.step is not DrainStep.BLOCKED for item in status.items):
            unblocked_s = now_s
        if now_s >= (unblocked_s + _SETTLE_S if timeout_ms is None else began_s + timeout_ms / 1000):
            break
        await asyncio.sleep(_POLL_S)
        status = await client.drain_status(status.node_id)
    return status
