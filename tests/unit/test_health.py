import asyncio

import pytest

from callsheet.cli.local.servers import LOOPBACK, free_port
from callsheet.errors import InvalidInput
from callsheet.kit import health

ANSWERS = {
    b"GET /healthz?verbose HTTP/1.1\r\nHost: x\r\n\r\n": (b"HTTP/1.1 200 OK", b"alive\n"),
    b"GET /readyz HTTP/1.0\r\n\r\n": (b"HTTP/1.1 503 Service Unavailable", b"starting\n"),
    b"HEAD /healthz HTTP/1.1\r\n\r\n": (b"HTTP/1.1 200 OK", b""),
    b"GET /<b> HTTP/1.1\r\n\r\n": (b"HTTP/1.1 404 Not Found", b"try /healthz or /readyz\n"),
    b"\xff\x00\r\n\r\n": (b"HTTP/1.1 405 Method Not Allowed", b"use GET\n"),
    b"GET /cut-short": (b"", b""),
}


@pytest.fixture
async def port():
    port = free_port()
    async with health.serving(f"{LOOPBACK}:{port}", health.probes(lambda: ["starting"])):
        yield port


@pytest.mark.parametrize(("asked", "expected"), ANSWERS.items())
async def test_a_probe_gets_its_answer(port, asked, expected):
    reader, writer = await asyncio.open_connection(LOOPBACK, port)
    writer.write(asked)
    writer.write_eof()
    head, _, body = (await reader.read()).partition(b"\r\n\r\n")
    writer.close()
    assert (head.partition(b"\r\n")[0], body) == expected


async def test_an_address_in_use_is_named(port):
    with pytest.raises(InvalidInput, match=f"CALLSHEET_HEALTH_ADDRESS: cannot listen on {LOOPBACK}:{port}"):
        async with health.serving(f"{LOOPBACK}:{port}", {}):
            pass
