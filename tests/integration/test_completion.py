"""A shell completes ids from the fleet."""

import asyncio

from click.shell_completion import BashComplete

from callsheet.cli.app import root
from callsheet.cli.invocation import Invocation
from callsheet.cli.local.servers import LOOPBACK, free_port
from callsheet.cli.output import Output
from tests.support.builders import a_bundle, a_node, read
from tests.support.hosted import services_running


async def offered(url, typed):
    *words, begun = typed.split(" ")
    completer = BashComplete(root, {"obj": Invocation(Output(as_json=False))}, "callsheet", "")
    return [
        each.value for each in await asyncio.to_thread(completer.get_completions, ["--nats-url", url, *words], begun)
    ]


async def test_ids_come_from_the_fleet_and_none_without_one(settings, monkeypatch):
    monkeypatch.setattr("callsheet.cli.completing._PATIENCE_S", 60)
    async with services_running(settings, nodes=[a_node("edge-1")]) as client:
        await client.apply(read(*map(a_bundle, ("news", "news-late", "final"))).bundles)
        assert await offered(settings.nats_url, "explain ne") == ["news", "news-late"]
        for typed in ("cordon ", "describe node ", "get nodes e"):
            assert await offered(settings.nats_url, typed) == ["edge-1"]
        assert await offered(settings.nats_url, "delete pool ") == []
    assert await offered(f"nats://{LOOPBACK}:{free_port()}", "explain ") == []
