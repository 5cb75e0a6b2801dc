"""`get`."""

import asyncio
import contextlib
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

import click
from pydantic.alias_generators import to_camel

from callsheet.cli.commands.calendar import show_calendar
from callsheet.cli.completing import ids_of
from callsheet.cli.declare import KindChoice, command, watch_option
from callsheet.cli.invocation import Invocation
from callsheet.cli.output import Output
from callsheet.cli.text import Table
from callsheet.cli.views import bundles, catalogue, dead_letters, findings, nodes, queues, series
from callsheet.client import Client
from callsheet.errors import NotFound, Unreachable
from callsheet.json_views.audit import open_finding_json
from callsheet.json_views.bundles import bundle_json
from callsheet.json_views.catalogue import pool_json, queue_json, series_json, template_json
from callsheet.json_views.dead_letters import letter_json
from callsheet.json_views.nodes import node_json
from callsheet.json_views.values import Json
from callsheet.model.events import Event
from callsheet.model.status import BundleStatus

T = TypeVar("T")

_POLL_S = 1
_REST_PER_READ = 4
"""A watch rests this many times as long as a read took, so that watching a large fleet costs it little."""


@dataclass(frozen=True)
class Listing(Generic[T]):
    read: Callable[[Client, str | None], Awaitable[list[T]]]
    key: Callable[[T], str]
    headers: Sequence[str]
    row: Callable[[T], list[str]]
    json: Callable[[T], Json]
    when_empty: str


async def _read_bundles(client: Client, bundle_id: str | None) -> list[BundleStatus]:
    return await client.bundles() if bundle_id is None else [await client.bundle(bundle_id)]


LISTINGS: dict[str, Listing[Any]] = {
    "bundles": Listing(
        _read_bundles,
        lambda status: status.bundle_id,
        bundles.HEADERS,
        bundles.bundle_row,
        bundle_json,
        "Submit one with `callsheet apply`.",
    ),
    "series": Listing(
        Client.series,
        lambda status: status.series.series_id,
        series.HEADERS,
        series.series_row,
        series_json,
        "Submit one with `callsheet apply`.",
    ),
    "nodes": Listing(
        Client.nodes,
        lambda status: status.inventory.node.node_id,
        nodes.HEADERS,
        nodes.node_row,
        node_json,
        "Add this machine with `callsheet agent`.",
    ),
    "pools": Listing(
        Client.pools,
        lambda status: status.pool.name,
        catalogue.POOL_HEADERS,
        catalogue.pool_row,
        pool_json,
        "A node that names a pool creates it.",
    ),
    "queues": Listing(
        Client.queues,
        lambda status: status.queue.name,
        queues.HEADERS,
        queues.queue_row,
        queue_json,
        "Submit one with `callsheet apply`.",
    ),
    "findings": Listing(
        Client.findings,
        lambda each: each.key,
        findings.HEADERS,
        findings.open_finding_row,
        open_finding_json,
        "The auditor has none open; `callsheet check` looks right now.",
    ),
    "templates": Listing(
        Client.templates,
        lambda template: template.key,
        catalogue.TEMPLATE_HEADERS,
        catalogue.template_row,
        template_json,
        "Submit one with `callsheet apply`.",
    ),
    "dead-letters": Listing(
        Client.dead_letters,
        lambda letter: letter.key,
        dead_letters.HEADERS,
        dead_letters.letter_row,
        letter_json,
        "No service has given up on anything.",
    ),
}


@command()
@click.argument("kind", type=KindChoice([*LISTINGS, "calendar"]))
@click.argument("name", metavar="[ID]", required=False, shell_complete=ids_of("bundle"))
@watch_option
@click.option("--ics", is_flag=True, help="For calendar: print iCalendar, for a calendar program to import.")
@click.option("--pool", metavar="NAME", help="For calendar: only this pool's bundles.")
@click.option("--queue", metavar="NAME", help="For calendar: only this queue's bundles.")
async def get(
    invocation: Invocation, kind: str, name: str | None, watch: bool, ics: bool, pool: str | None, queue: str | None
) -> None:
    """List every object of a kind, or the one with this ID. Amounts are shown as reserved/total."""
    if kind == "calendar":
        if watch:
            raise click.UsageError("The calendar cannot be watched; try `get bundles -w`.", click.get_current_context())
        await show_calendar(invocation, name, ics=ics, pool=pool, queue=queue)
        return
    if ics or pool or queue:
        raise click.UsageError("--ics, --pool and --queue are for `get calendar`.", click.get_current_context())
    output, listing = invocation.output, LISTINGS[kind]
    output.streaming = watch
    table, json_key = Table(*listing.headers), to_camel(kind.replace("-", "_"))

    def show(items: Sequence[Any], deleted: Sequence[str] = ()) -> None:
        output.answer(
            lambda: {json_key: [listing.json(item) for item in items]} | ({"deleted": deleted} if deleted else {}),
            lambda: table.lines([*map(listing.row, items), *([key, "deleted"] for key in deleted)]),
        )

    async with await invocation.connect() as client:
        items = await listing.read(client, name)
        if name is not None and not items:
            raise NotFound(f"there is no {kind.removesuffix('s')} {name!r}")
        if not items and not output.as_json:
            output.note(f"No {kind}. {listing.when_empty}")
        show(items)
        if watch:
            shown = _snapshot(listing, items)
            async for items in _rereads(client, listing, name, output):
                before, shown = shown, _snapshot(listing, items)
                changed = [item for item in items if shown[listing.key(item)] != before.get(listing.key(item))]
                if (deleted := sorted(before.keys() - shown.keys())) or changed:
                    show(changed, deleted)


def _snapshot(listing: Listing[T], items: Sequence[T]) -> dict[str, Json]:
    """A heartbeat is no news."""
    return {listing.key(item): listing.json(item) | {"lastSeen": None} for item in items}


async def _rereads(client: Client, listing: Listing[T], name: str | None, output: Output) -> AsyncIterator[list[T]]:
    """After any event, and regularly too: time alone changes a phase or what is reserved."""
    news, cut_off = asyncio.Event(), False

    async def listen(events: AsyncIterator[Event]) -> None:
        async for _ in events:
            news.set()

    async with client.watch() as events:
        listener = asyncio.create_task(listen(events))
        try:
            while True:
                news.clear()
                began = time.monotonic()
                try:
                    items = await listing.read(client, name)
                except NotFound:
                    items = []
                except Unreachable as error:
                    if not cut_off:
                        output.note(f"warning: {error}")
                    cut_off = True
                    continue
                cut_off, rest_s = False, _REST_PER_READ * (time.monotonic() - began)
                yield items
                await asyncio.sleep(min(rest_s, 10 * _POLL_S))
                with contextlib.suppress(TimeoutError):
                    await asyncio.wait_for(news.wait(), _POLL_S)
        finally:
            listener.cancel()
