"""Pools, queues, series and templates."""

from typing import Annotated

from fastapi import APIRouter, Path, Response

from callsheet.client import Client
from callsheet.json_views.bundles import bundles_json
from callsheet.json_views.catalogue import pool_json, queue_json, series_json, template_json
from callsheet.json_views.events import events_json
from callsheet.model.events import ObjectKind
from callsheet_gateway.api import schemas
from callsheet_gateway.api.common import RECENT_EVENTS, Answer, Connected, Id, Paged, the_one

router = APIRouter(tags=["pools, queues, series and templates"])

TemplateId = Annotated[str, Path(pattern=r"^[A-Za-z0-9._-]{1,63}@[A-Za-z0-9._-]{1,63}$", description="NAME@VERSION")]


async def deletion(client: Client, kind: ObjectKind, name: str) -> Response:
    existed = await client.delete(name, kind)
    return Answer({"kind": kind.value, "name": name, "result": "deleted" if existed else "absent"})


@router.get("/pools", response_model=schemas.PoolPage)
async def list_pools(client: Connected, page: Paged) -> Response:
    return page.of("pools", await client.pools(), lambda status: status.pool.name, pool_json)


@router.get("/pools/{id}", response_model=schemas.Pool)
async def get_pool(client: Connected, id: Id) -> Response:
    return Answer(pool_json(the_one(await client.pools(id), "pool", id)))


@router.delete("/pools/{id}", response_model=schemas.Deletion)
async def delete_pool(client: Connected, id: Id) -> Response:
    """A pool loses only its settings while nodes name it."""
    return await deletion(client, ObjectKind.POOL, id)


@router.get("/queues", response_model=schemas.QueuePage)
async def list_queues(client: Connected, page: Paged) -> Response:
    return page.of("queues", await client.queues(), lambda status: status.queue.name, queue_json)


@router.get("/queues/{id}", response_model=schemas.Queue)
async def get_queue(client: Connected, id: Id) -> Response:
    return Answer(queue_json(the_one(await client.queues(id), "queue", id)))


@router.delete("/queues/{id}", response_model=schemas.Deletion)
async def delete_queue(client: Connected, id: Id) -> Response:
    return await deletion(client, ObjectKind.QUEUE, id)


@router.get("/series", response_model=schemas.SeriesPage)
async def list_series(client: Connected, page: Paged) -> Response:
    return page.of("series", await client.series(), lambda status: status.series.series_id, series_json)


@router.get("/series/{id}", response_model=schemas.SeriesDetail)
async def describe_series(client: Connected, id: Id) -> Response:
    """One series, with its coming occurrences and its recent events."""
    status = the_one(await client.series(id), "series", id)
    events = await client.events(id, ObjectKind.SERIES, RECENT_EVENTS)
    return Answer(series_json(status) | bundles_json(status.occurrences) | events_json(events))


@router.delete("/series/{id}", response_model=schemas.Deletion)
async def delete_series(client: Connected, id: Id) -> Response:
    """Its unstarted occurrences go with it. One that is on air finishes."""
    return await deletion(client, ObjectKind.SERIES, id)


@router.get("/templates", response_model=schemas.TemplatePage)
async def list_templates(client: Connected, page: Paged) -> Response:
    return page.of("templates", await client.templates(), lambda template: template.key, template_json)


@router.get("/templates/{id}", response_model=schemas.Template)
async def get_template(client: Connected, id: TemplateId) -> Response:
    found = [each for each in await client.templates(id.partition("@")[0]) if each.key == id]
    return Answer(template_json(the_one(found, "template", id)))


@router.delete("/templates/{id}", response_model=schemas.Deletion)
async def delete_template(client: Connected, id: TemplateId) -> Response:
    return await deletion(client, ObjectKind.TEMPLATE, id)
