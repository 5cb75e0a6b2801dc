"""Serves the console's files. They hold no data, so they need no token."""

import zlib
from http import HTTPStatus

from callsheet.web.files import static_files
from callsheet_gateway.asgi import Refusal, Scope, Send, header, respond

_TYPES = {"html": "text/html", "js": "text/javascript", "css": "text/css", "svg": "image/svg+xml"}
_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"
)


def has(path: str) -> bool:
    return path == "/" or path.startswith("/static/")


async def serve(scope: Scope, send: Send) -> None:
    name = "console/index.html" if scope["path"] == "/" else scope["path"].removeprefix("/static/")
    if (content := static_files().get(name)) is None:
        await Refusal(HTTPStatus.NOT_FOUND, "the console has no such file").answer(send)
    elif scope["method"] not in ("GET", "HEAD"):
        await Refusal(HTTPStatus.METHOD_NOT_ALLOWED, "use GET", {"allow": "GET, HEAD"}).answer(send)
    else:
        headers = {
            "content-type": f"{_TYPES[name.rpartition('.')[2]]}; charset=utf-8",
            "content-security-policy": _POLICY,
            "cache-control": "no-cache",
            "etag": f'"{zlib.crc32(content):08x}"',
        }
        if header(scope, b"if-none-match") == headers["etag"].encode():
            await respond(send, HTTPStatus.NOT_MODIFIED, b"", headers)
        else:
            await respond(send, HTTPStatus.OK, content, headers)
