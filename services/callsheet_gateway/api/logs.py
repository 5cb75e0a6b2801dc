"""`logs`."""

import asyncio
from typing import Annotated

from fastapi import APIRouter, Query, Response

from callsheet.client.logs import choose_logs
from callsheet.errors import NotFound, Unreachable
from callsheet.json_views.bundles import instance_json
from callsheet.json_views.values import Json
from callsheet.model.booking import Booking
from callsheet.model.bundle import Replica
from callsheet_gateway.api import schemas
from callsheet_gateway.api.common import Answer, Connected, Id, NameFilter

router = APIRouter(tags=["bundles"])

_MAX_BYTES = 8 << 20


@router.get("/bundles/{id}/logs", response_model=schemas.Logs)
async def read_logs(
    client: Connected,
    id: Id,
    job: NameFilter = None,
    instance: Annotated[int | None, Query(ge=0)] = None,
    replica: Replica | None = None,
    tail: Annotated[int, Query(ge=1, le=_MAX_BYTES, description="Bytes from the end of each log.")] = 1 << 20,
) -> Response:
    """The end of what each job wrote, 8 MiB in all at most. A job whose agent does not answer has an `error`."""
    bookings = choose_logs(await client.bundle(id), job, instance, replica)

    async def read(booking: Booking) -> Json:
        try:
            data = await client.log_tail(id, booking, min(tail, _MAX_BYTES // len(bookings)))
        except (NotFound, Unreachable) as error:
            return instance_json(booking) | {"text": "", "error": str(error)}
        return instance_json(booking) | {"text": data.decode(errors="replace")}

    return Answer({"logs": await asyncio.gather(*map(read, bookings))})
