"""A few read-only pages over HTTP, for probes and Prometheus."""

import asyncio
import contextlib
import logging
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping, Sequence
from functools import partial
from http import HTTPStatus
from typing import NamedTuple

from callsheet.addresses import listen_address
from callsheet.errors import InvalidInput

log = logging.getLogger(__name__)

_MAX_REQUEST_BYTES = 8192
_PATIENCE_S = 5


class Page(NamedTuple):
    text: str
    status: HTTPStatus = HTTPStatus.OK
    content_type: str = "text/plain; charset=utf-8"


Pages = Mapping[str, Callable[[], Page | Awaitable[Page]]]


def probes(obstacles: Callable[[], Sequence[str]]) -> Pages:
    """Liveness asks only whether the event loop turns: a restart does not mend a server's outage."""

    def readiness() -> Page:
        found = obstacles()
        return Page("\n".join(found) + "\n", HTTPStatus.SERVICE_UNAVAILABLE) if found else Page("ready\n")

    return {"/healthz": lambda: Page("alive\n"), "/readyz": readiness}


@contextlib.asynccontextmanager
async def serving(address: str, pages: Pages) -> AsyncIterator[None]:
    try:
        server = await asyncio.start_server(partial(_answer, pages), *listen_address(address), limit=_MAX_REQUEST_BYTES)
    except OSError as error:
        raise InvalidInput(f"CALLSHEET_HEALTH_ADDRESS: cannot listen on {address} ({error.strerror})") from None
    log.info("answers probes on port %d", server.sockets[0].getsockname()[1])
    try:
        yield
    finally:
        server.close()


async def _answer(pages: Pages, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    with contextlib.closing(writer), contextlib.suppress(OSError, EOFError, asyncio.LimitOverrunError):
        async with asyncio.timeout(_PATIENCE_S):
            method, _, rest = (await reader.readuntil(b"\r\n\r\n")).decode("latin-1").partition(" ")
            page = await _page(pages, method, rest.partition(" ")[0].partition("?")[0])
            body = page.text.encode()
            head = (
                f"HTTP/1.1 {page.status.value} {page.status.phrase}\r\nContent-Type: {page.content_type}\r\n"
                f"Content-Length: {len(body)}\r\nAllow: GET, HEAD\r\nConnection: close\r\n\r\n"
            )
            writer.write(head.encode() + (b"" if method == "HEAD" else body))
            await writer.drain()


async def _page(pages: Pages, method: str, path: str) -> Page:
    if method not in ("GET", "HEAD"):
        return Page("use GET\n", HTTPStatus.METHOD_NOT_ALLOWED)
    if path not in pages:
        return Page(f"try {' or '.join(pages)}\n", HTTPStatus.NOT_FOUND)
    page = pages[path]()
    return page if isinstance(page, Page) else await page
