"""The little of ASGI that is needed before FastAPI is loaded."""

import json
from collections.abc import Awaitable, Callable, Mapping, MutableMapping
from http import HTTPStatus
from typing import Any

Scope = MutableMapping[str, Any]
Message = MutableMapping[str, Any]
Receive = Callable[[], Awaitable[Message]]
Send = Callable[[Message], Awaitable[None]]
App = Callable[[Scope, Receive, Send], Awaitable[None]]


class Refusal(Exception):
    def __init__(self, status: HTTPStatus, message: str, headers: Mapping[str, str] | None = None) -> None:
        super().__init__(message)
        self.status = status
        self.headers = dict(headers or {})

    async def answer(self, send: Send) -> None:
        body = json.dumps({"error": str(self), "problems": []}).encode()
        await respond(send, self.status, body, {"content-type": "application/json"} | self.headers)


def header(scope: Scope, name: bytes) -> bytes:
    return next((value for key, value in scope["headers"] if key == name), b"")


async def respond(send: Send, status: HTTPStatus, body: bytes, headers: Mapping[str, str]) -> None:
    length = {} if status is HTTPStatus.NOT_MODIFIED else {"content-length": str(len(body))}
    encoded = [(name.encode(), value.encode()) for name, value in {**headers, **length}.items()]
    await send({"type": "http.response.start", "status": status.value, "headers": encoded})
    await send({"type": "http.response.body", "body": body})
