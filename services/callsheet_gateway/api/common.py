"""What the routes share: the client, the kinds of parameter, and pages."""

import json
import time
from collections.abc import AsyncIterator, Callable, Iterable
from dataclasses import dataclass
from typing import Annotated, Any, TypeVar

from fastapi import Depends, Path, Query, Request, Response
from pydantic import AfterValidator

from callsheet.client import Client
from callsheet.errors import NotFound
from callsheet.json_views.values import Json
from callsheet.model.base import NAME_PATTERN
from callsheet.model.units import parse_duration_ms
from callsheet_gateway.fleet import Fleet

T = TypeVar("T")

RECENT_EVENTS = 20


class Answer(Response):
    """Goes out as it is. A route's `response_model` only documents it, and the tests hold it to that."""

    media_type = "application/json"

    def render(self, content: Any) -> bytes:
        return json.dumps(content, separators=(",", ":")).encode()


async def _fleet(request: Request) -> Fleet:
    fleet: Fleet = request.app.state.fleet
    return fleet


TheFleet = Annotated[Fleet, Depends(_fleet)]


async def _client(fleet: TheFleet) -> AsyncIterator[Client]:
    async with fleet.client() as client:
        yield client


def _duration(text: str) -> str:
    parse_duration_ms(text)
    return text


Connected = Annotated[Client, Depends(_client)]
Id = Annotated[str, Path(pattern=NAME_PATTERN)]
NameFilter = Annotated[str | None, Query(pattern=NAME_PATTERN)]
Duration = Annotated[str, AfterValidator(_duration)]


@dataclass(frozen=True)
class Page:
    limit: int
    cursor: str
    """It holds the last key of the page before, so any replica can go on from it."""

    def of(self, name: str, items: Iterable[T], key: Callable[[T], str], as_json: Callable[[T], Json]) -> Response:
        later = sorted((item for item in items if key(item) > self.cursor), key=key)
        next_cursor = key(later[self.limit - 1]) if len(later) > self.limit else None
        return self.answer(name, list(map(as_json, later[: self.limit])), next_cursor)

    @staticmethod
    def answer(name: str, items: list[Json], next_cursor: str | None) -> Response:
        """The last page has no cursor, so a list that fits one is just what the command line prints."""
        return Answer({name: items} | ({"nextCursor": next_cursor} if next_cursor else {}))


async def _page(
    limit: Annotated[int, Query(ge=1, le=10_000, description="The most that a page holds.")] = 1000,
    cursor: Annotated[str, Query(max_length=1000, description="The `nextCursor` of the page before.")] = "",
) -> Page:
    return Page(limit, cursor)


Paged = Annotated[Page, Depends(_page)]


def now_ms() -> int:
    return time.time_ns() // 1_000_000


def the_one(found: list[T], kind: str, name: str) -> T:
    if not found:
        raise NotFound(f"there is no {kind} {name!r}")
    return found[0]
