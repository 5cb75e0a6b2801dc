"""`apply`, `plan` and `validate`."""

import asyncio
import contextlib
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Annotated

from fastapi import APIRouter, Query, Request, Response

from callsheet import manifest
from callsheet.client import Outcome
from callsheet.json_views.bundles import verdict_json
from callsheet.json_views.manifests import validation_json
from callsheet.manifest import Manifests
from callsheet.model.problems import InvalidDocuments
from callsheet_gateway.api import schemas
from callsheet_gateway.api.common import Answer, Connected, now_ms

router = APIRouter(tags=["manifests"])

_EXAMPLE = {
    "kind": "Bundle",
    "bundleId": "evening-news",
    "startDateTime": "+1h",
    "duration": "30m",
    "jobs": [{"jobName": "encode", "requirements": {"requiredCapacity": 1}}],
}
_DOCUMENT = {"type": "object", "required": ["kind"], "properties": {"kind": {"type": "string"}}}
_BODY = {
    "requestBody": {
        "required": True,
        "description": "Manifests as YAML, JSON or JSON Lines. `callsheet schema` prints their JSON Schema.",
        "content": {
            "application/json": {
                "schema": {"anyOf": [_DOCUMENT, {"type": "array", "items": _DOCUMENT}]},
                "example": _EXAMPLE,
            },
            "application/yaml": {"schema": _DOCUMENT},
        },
    }
}
# A large body takes seconds to read, in which other requests go on. One at a time bounds the memory.
_READER = ThreadPoolExecutor(1, "manifests")


@router.post("/apply", response_model=schemas.Verdicts, openapi_extra=_BODY)
async def apply(
    request: Request,
    client: Connected,
    detach: Annotated[bool, Query(description="Answer once all is stored, without the verdicts.")] = False,
) -> Response:
    """Submit bundles, series, pools, queues and templates, and wait for each bundle's verdict."""
    manifests = await _read(request)
    with _located(manifests):
        return _answer(manifests, await client.apply(manifests.applicable, wait=not detach))


@router.post("/plan", response_model=schemas.Verdicts, openapi_extra=_BODY)
async def plan(request: Request, client: Connected) -> Response:
    """What `apply` would book, move or displace. Changes nothing."""
    manifests = await _read(request)
    with _located(manifests):
        return _answer(manifests, await client.plan(manifests.applicable))


@router.post("/validate", response_model=schemas.Validation, openapi_extra=_BODY)
async def validate(request: Request) -> Response:
    """Check manifests by themselves. A 400 lists every error with its line and field."""
    return Answer(validation_json(await _read(request, now_ms())))


async def _read(request: Request, at_ms: int | None = None) -> Manifests:
    parse = partial(manifest.parse, await request.body(), "body", now_ms=at_ms)
    return await asyncio.get_running_loop().run_in_executor(_READER, parse)


@contextlib.contextmanager
def _located(manifests: Manifests) -> Iterator[None]:
    try:
        yield
    except InvalidDocuments as error:
        raise InvalidDocuments([manifests.locate(problem) for problem in error.problems]) from None


def _answer(manifests: Manifests, outcome: Outcome) -> Response:
    """Beside the bundles stands what the command line notes on standard error."""
    skipped = {
        "skipped the Node documents; nodes join through `callsheet agent` or `up --fleet`": manifests.nodes,
        "skipped the Event documents; only `callsheet simulate` plays events": manifests.cues,
    }
    notes = {
        "others": [{"kind": kind.value, "name": name, "result": result.value} for kind, name, result in outcome.others],
        "warnings": [*map(str, manifests.warnings), *(note for note, documents in skipped.items() if documents)],
    }
    bundles = [verdict_json(verdict) for verdict in outcome.bundles]
    return Answer({"bundles": bundles} | {key: items for key, items in notes.items() if items})
