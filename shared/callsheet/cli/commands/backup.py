"""`backup` and `restore`. Unlike other commands they talk to Redis, and need neither NATS nor a service."""

import contextlib
from pathlib import Path

import click

from callsheet.cli.declare import command
from callsheet.cli.invocation import Invocation
from callsheet.cli.local.data_dir import write_private
from callsheet.cli.output import Output
from callsheet.cli.text import counted
from callsheet.cli.views.times import local
from callsheet.errors import InvalidInput
from callsheet.json_views.values import utc
from callsheet.model.records import NodeRecord, Spec
from callsheet.store.backup import restore_snapshot, take_snapshot
from callsheet.store.redis_link import FORMAT_VERSION, RedisLink
from callsheet.store.snapshot import Snapshot, parse_snapshot


@command(redis=True)
@click.argument("file", type=click.Path(dir_okay=False, path_type=Path))
async def backup(invocation: Invocation, file: Path) -> None:
    """Write one instant of the store to FILE, which only you can read. The services may keep running."""
    if file.exists() and not file.is_file():
        raise InvalidInput(f"{file} is not a regular file")
    async with contextlib.aclosing(RedisLink(invocation.settings())) as link:
        snapshot = await take_snapshot(link)
    try:
        write_private(file.resolve(), snapshot.to_bytes())
    except OSError as error:
        raise InvalidInput(f"cannot write {file}: {error.strerror}") from None
    _answer(invocation.output, "saved", file, snapshot)


@command(redis=True)
@click.argument("file", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option("--force", is_flag=True, help="Replace a store that is not empty.")
async def restore(invocation: Invocation, file: Path, force: bool) -> None:
    """Replace the store with the backup in FILE, in one step. Running services and agents follow it.

    All that happened since the backup is undone: later bundles are gone, and their jobs stop.
    """
    try:
        snapshot = parse_snapshot(file.read_bytes(), str(file))
    except OSError as error:
        raise InvalidInput(f"cannot read {file}: {error.strerror}") from None
    async with contextlib.aclosing(RedisLink(invocation.settings())) as link:
        await restore_snapshot(link, snapshot, force=force)
    _answer(invocation.output, "restored", file, snapshot)


def _answer(output: Output, verb: str, file: Path, snapshot: Snapshot) -> None:
    counts = snapshot.counts
    bundles, nodes = counts.get(Spec.__name__, 0), counts.get(NodeRecord.__name__, 0)
    document = {"file": str(file), "format": FORMAT_VERSION, "taken": utc(snapshot.taken_ms), "records": counts}
    line = f"{verb} {counted(bundles, 'bundle')} and {counted(nodes, 'node')} as of {local(snapshot.taken_ms)}: {file}"
    output.answer(lambda: document | {"bundles": bundles, "nodes": nodes}, lambda: [line])
