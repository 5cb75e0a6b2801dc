"""Listing, describing, explaining, extending, awaiting and deleting bundles."""

from typing import Annotated

from fastapi import APIRouter, Query, Response

from callsheet.client.calendar import Entry, check_filters, entries
from callsheet.client.ics import to_ics
from callsheet.client.waiting import await_phase, has_reached
from callsheet.errors import InvalidInput
from callsheet.json_views.bundles import bundle_json, bundles_json, verdict_json, wide_bundle_json
from callsheet.json_views.calendar import entry_json
from callsheet.json_views.details import detail_json, explanation_json
from callsheet.json_views.events import events_json
from callsheet.model.base import Name
from callsheet.model.events import ObjectKind
from callsheet.model.status import Phase
from callsheet.model.units import MINUTE_MS, parse_duration_ms
from callsheet_gateway.api import schemas
from callsheet_gateway.api.common import (
    RECENT_EVENTS,
    Answer,
    Connected,
    Duration,
    Id,
    NameFilter,
    Paged,
    TheFleet,
    now_ms,
)

router = APIRouter(tags=["bundles"])

_LONGEST_WAIT_MS = 5 * MINUTE_MS


@router.get("/bundles", response_model=schemas.BundlePage)
async def list_bundles(
    client: Connected,
    fleet: TheFleet,
    page: Paged,
    ids: Annotated[list[Name] | None, Query(alias="id", max_length=500, description="Only these.")] = None,
    wide: Annotated[bool, Query(description="Add the keys that a timeline needs.")] = False,
) -> Response:
    """Bundles by id. A page may be short, or empty, and still have a `nextCursor`."""
    if ids:
        names = sorted({name for name in ids if name > page.cursor})
        shown, next_cursor = names[: page.limit], names[page.limit - 1] if len(names) > page.limit else None
    else:
        shown, next_cursor = await fleet.roster.page(client, page.cursor, page.limit)
    found = list(map(wide_bundle_json if wide else bundle_json, await client.bundles(shown)))
    return page.answer("bundles", found, next_cursor)


@router.get("/bundles/{id}", response_model=schemas.BundleDetail)
async def describe_bundle(client: Connected, id: Id) -> Response:
    """One bundle in full, with its recent events."""
    detail = await client.describe(id)
    return Answer(detail_json(detail) | events_json(await client.events(id, ObjectKind.BUNDLE, RECENT_EVENTS)))


@router.get("/bundles/{id}/explain", response_model=schemas.Explanation)
async def explain_bundle(client: Connected, id: Id) -> Response:
    """Why it waits: nodes counted by reason, the nearest miss, who holds what it needs, and when it could start."""
    return Answer(explanation_json(await client.explain(id)))


@router.get("/bundles/{id}/wait", response_model=schemas.Awaited)
async def wait_for_bundle(
    client: Connected,
    id: Id,
    phase: Annotated[Phase, Query(alias="for")],
    timeout: Annotated[Duration, Query(description="At most 5m.", examples=["1s"])] = "30s",
) -> Response:
    """Answers once the bundle is in the phase or has been through it, has finished otherwise, or the time is up."""
    if (timeout_ms := parse_duration_ms(timeout)) > _LONGEST_WAIT_MS:
        raise InvalidInput("timeout: it may be at most 5m; ask again to wait longer")
    status = await await_phase(client, id, phase, timeout_ms)
    reached = has_reached(status.phase if status else Phase.DELETED, phase)
    return Answer(bundles_json([status] if status else []) | {"reached": reached})


@router.post("/bundles/{id}/extend", response_model=schemas.Verdicts)
async def extend_bundle(client: Connected, id: Id, by: Annotated[Duration, Query(examples=["30m"])]) -> Response:
    """Move the stop of every job that ends with the bundle. Each call extends it again."""
    if not (by_ms := parse_duration_ms(by)):
        raise InvalidInput("by: it must be longer than zero")
    return Answer({"bundles": [verdict_json(await client.extend(id, by_ms))]})


@router.delete("/bundles/{id}", response_model=schemas.Deletion)
async def delete_bundle(
    client: Connected,
    id: Id,
    detach: Annotated[bool, Query(description="Answer at once, while its jobs may still be stopping.")] = False,
) -> Response:
    """Stop its jobs and remove it. Waits up to a minute for them to exit. Deleting again is harmless."""
    existed = await client.delete(id)
    remains = await await_phase(client, id, Phase.DELETED, 0 if detach else MINUTE_MS)
    return Answer(
        {"kind": "bundle", "name": id, "result": "deleting" if remains else "deleted" if existed else "absent"}
    )


@router.get("/calendar", response_model=schemas.Calendar)
async def get_calendar(client: Connected, pool: NameFilter = None, queue: NameFilter = None) -> Response:
    """Every bundle's window, by start."""
    return Answer({"calendar": list(map(entry_json, await _entries(client, pool, queue)))})


@router.get("/calendar.ics", response_class=Response, responses={200: {"content": {"text/calendar": {}}}})
async def get_calendar_file(client: Connected, pool: NameFilter = None, queue: NameFilter = None) -> Response:
    """The same as iCalendar."""
    return Response(to_ics(await _entries(client, pool, queue), now_ms()), media_type="text/calendar")


async def _entries(client: Connected, pool: str | None, queue: str | None) -> list[Entry]:
    await check_filters(client, pool, queue)
    return entries(await client.bundles(), now_ms(), pool=pool, queue=queue)
