"""Listens for HTTP for as long as the service runs."""

import asyncio
import contextlib
import ipaddress
import logging
import socket
from collections.abc import AsyncIterator, Iterator

import uvicorn

from callsheet.addresses import Servers, http_server, listen_address
from callsheet.client import Client
from callsheet.errors import InvalidInput
from callsheet.settings import Settings
from callsheet_gateway.door import Door
from callsheet_gateway.fleet import Fleet

log = logging.getLogger("callsheet.gateway")

_DEFAULT_ADDRESS = ("127.0.0.1", 8080)
_SHORTEST_PUBLIC_TOKEN = 16
_FINISH_REQUESTS_S = 3


class _Server(uvicorn.Server):
    @contextlib.contextmanager
    def capture_signals(self) -> Iterator[None]:
        """The service's process handles them."""
        yield


@contextlib.asynccontextmanager
async def serving(settings: Settings) -> AsyncIterator[None]:
    fleet = Fleet(lambda: Client.connect(settings))
    with _listener(settings) as listener:
        _check_tokens(settings, listener.getsockname()[0])
        config = uvicorn.Config(
            Door(settings, fleet),
            interface="asgi3",
            lifespan="off",
            ws="none",
            log_config=None,
            access_log=False,
            server_header=False,
            proxy_headers=False,
            timeout_graceful_shutdown=_FINISH_REQUESTS_S,
        )
        server = _Server(config)
        running = asyncio.create_task(server.serve([listener]))
        log.info("answers HTTP on %s", Servers((listener.getsockname()[:2],)))
        try:
            yield
        finally:
            fleet.news.close()
            server.should_exit = True
            await running
            await fleet.close()


def _listener(settings: Settings) -> socket.socket:
    address, shared = _DEFAULT_ADDRESS, False
    if settings.http_address:
        address = listen_address(settings.http_address)
    elif (
        settings.http_url and not (named := http_server(settings.http_url)).tls and _is_loopback(named.endpoints[0][0])
    ):
        # Replicas that read one `env` have the same tokens, so they may take turns on its port.
        address, shared = named.endpoints[0], True
    try:
        family = socket.AF_INET6 if ":" in address[0] else socket.AF_INET
        return socket.create_server(address, family=family, reuse_port=shared)
    except OSError as error:
        raise InvalidInput(
            f"cannot listen on {Servers((address,))} ({error.strerror}); choose another CALLSHEET_HTTP_ADDRESS"
        ) from None


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def _check_tokens(settings: Settings, host: str) -> None:
    tokens = [each for each in (settings.http_token, settings.http_viewer_token) if each]
    advice = "`openssl rand -hex 32` makes one"
    if not tokens:
        raise InvalidInput(f"the gateway needs CALLSHEET_HTTP_TOKEN, CALLSHEET_HTTP_VIEWER_TOKEN or both; {advice}")
    if settings.http_token == settings.http_viewer_token:
        raise InvalidInput("CALLSHEET_HTTP_TOKEN and CALLSHEET_HTTP_VIEWER_TOKEN must differ")
    if not _is_loopback(host) and min(map(len, tokens)) < _SHORTEST_PUBLIC_TOKEN:
        raise InvalidInput(f"beyond loopback, a token needs at least {_SHORTEST_PUBLIC_TOKEN} characters; {advice}")
