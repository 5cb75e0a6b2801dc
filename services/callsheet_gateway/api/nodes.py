"""Listing, describing, cordoning, draining and deleting nodes."""

from typing import Annotated

from fastapi import APIRouter, Query, Response

from callsheet.json_views.drains import drain_json, drain_result
from callsheet.json_views.events import events_json
from callsheet.json_views.nodes import node_json
from callsheet.model.events import ObjectKind
from callsheet.model.status import NodeStatus
from callsheet_gateway.api import schemas
from callsheet_gateway.api.catalogue import deletion
from callsheet_gateway.api.common import RECENT_EVENTS, Answer, Connected, Id, Paged, the_one

router = APIRouter(tags=["nodes"])


@router.get("/nodes", response_model=schemas.NodePage)
async def list_nodes(client: Connected, page: Paged) -> Response:
    """Nodes by id, with what is reserved on them now."""
    found: list[NodeStatus] = []
    async for statuses in client.pages.nodes(after=page.cursor):
        found += statuses
        if len(found) > page.limit:
            break
    return page.of("nodes", found, lambda status: status.inventory.node.node_id, node_json)


@router.get("/nodes/{id}", response_model=schemas.NodeDetail)
async def describe_node(client: Connected, id: Id) -> Response:
    """One node, with its recent events."""
    status = the_one(await client.nodes(id), "node", id)
    return Answer(node_json(status) | events_json(await client.events(id, ObjectKind.NODE, RECENT_EVENTS)))


@router.post("/nodes/{id}/cordon", response_model=schemas.Cordon)
async def cordon_node(client: Connected, id: Id) -> Response:
    """Stop new bookings on the node."""
    return Answer({"nodeId": id, "cordoned": True, "changed": await client.cordon(id)})


@router.post("/nodes/{id}/uncordon", response_model=schemas.Cordon)
async def uncordon_node(client: Connected, id: Id) -> Response:
    """Let the node take bookings again. This also ends a drain."""
    return Answer({"nodeId": id, "cordoned": False, "changed": await client.uncordon(id)})


@router.post("/nodes/{id}/drain", response_model=schemas.Drain)
async def drain_node(
    client: Connected,
    id: Id,
    force: Annotated[bool, Query(description="Also move running jobs that have a stop time.")] = False,
    dry_run: Annotated[bool, Query(alias="dryRun", description="Show the steps, and change nothing.")] = False,
) -> Response:
    """Cordon the node, and begin to move its bookings. Answers at once."""
    status = await client.drain(id, force=force, dry_run=dry_run)
    return Answer(drain_json(status, drain_result(status, dry_run=dry_run)))


@router.get("/nodes/{id}/drain", response_model=schemas.Drain)
async def get_drain(client: Connected, id: Id) -> Response:
    """What is still on the node, and each booking's step."""
    status = await client.drain_status(id)
    return Answer(drain_json(status, drain_result(status)))


@router.delete("/nodes/{id}", response_model=schemas.Deletion)
async def delete_node(client: Connected, id: Id) -> Response:
    """Forget a node whose agent has stopped."""
    return await deletion(client, ObjectKind.NODE, id)
