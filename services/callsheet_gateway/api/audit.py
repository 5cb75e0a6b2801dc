"""`whatif`, `check`, `top`, findings and dead letters."""

from typing import Annotated

from fastapi import APIRouter, Query, Response
from pydantic import StringConstraints

from callsheet.check.fleet import read_fleet
from callsheet.check.rules import audit
from callsheet.check.usage import usage
from callsheet.errors import InvalidInput
from callsheet.json_views.audit import open_finding_json, report_json, usage_json
from callsheet.json_views.dead_letters import letter_json
from callsheet.json_views.losses import each_json, loss_json
from callsheet.model.audit import FindingCode
from callsheet.model.whatif import FailureDomain, Loss
from callsheet_gateway.api import schemas
from callsheet_gateway.api.common import Answer, Connected, Paged, the_one

router = APIRouter(tags=["audit"])

_Lost = Annotated[str, StringConstraints(pattern="^(node|az|cloud)=.+$", max_length=300)]


@router.get("/whatif", response_model=schemas.OneLoss | schemas.EachLoss)
async def what_if(
    client: Connected,
    lose: Annotated[list[_Lost] | None, Query(max_length=100, description="All of it is lost at once.")] = None,
    each: Annotated[FailureDomain | None, Query(description="Lose each one alone.")] = None,
) -> Response:
    """Which bundles would stay on air, recover or go dark. Changes nothing."""
    if bool(lose) == bool(each):
        raise InvalidInput("give either `lose`, such as lose=az=london, or `each`")
    answer = await client.whatif(map(Loss.parse, lose or ()), each=each)
    return Answer(each_json(answer, each) if each else loss_json(answer))


@router.get("/check", response_model=schemas.Check)
async def check(client: Connected, ignore: Annotated[list[FindingCode] | None, Query()] = None) -> Response:
    """Compare quota with healthy GPUs, and list what is broken or wasteful right now."""
    snapshot = await read_fleet(client)
    return Answer(report_json(snapshot, audit(snapshot, set(ignore or ()))))


@router.get("/top", response_model=schemas.Top)
async def top(client: Connected) -> Response:
    """What is requested, and what is idle on each node."""
    return Answer(usage_json(usage(await read_fleet(client))))


@router.get("/findings", response_model=schemas.FindingPage)
async def list_findings(client: Connected, page: Paged) -> Response:
    """What the auditor has open, by code and object."""
    return page.of("findings", await client.findings(), lambda each: each.key, open_finding_json)


@router.get("/dead-letters", response_model=schemas.DeadLetterPage)
async def list_dead_letters(client: Connected, page: Paged) -> Response:
    """The work that services have given up on."""
    return page.of("deadLetters", await client.dead_letters(), lambda letter: letter.key, letter_json)


@router.post("/dead-letters/retry", response_model=schemas.DeadLetterPage)
async def retry_dead_letters(
    client: Connected,
    name: Annotated[str | None, Query(alias="id", min_length=1, description="An id, or its first parts.")] = None,
    everything: Annotated[bool, Query(alias="all")] = False,
    discard: Annotated[bool, Query(description="Remove the letters without trying their work.")] = False,
) -> Response:
    """Try their work again, and say how it went."""
    if everything == (name is not None):
        raise InvalidInput("give either `id` or `all=true`")
    letters = await client.dead_letters(name)
    if name is not None:
        the_one(letters, "dead letter", name)
    results = await client.retry(letters, discard=discard)
    return Answer({"deadLetters": [letter_json(letter) | {"result": result.value} for letter, result in results]})
