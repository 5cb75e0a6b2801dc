"""`up`."""

import asyncio
import contextlib
import shlex
from collections.abc import Sequence
from pathlib import Path
from urllib.parse import quote

import click

from callsheet.cli import reading
from callsheet.cli.declare import command, fleet_option
from callsheet.cli.invocation import Invocation
from callsheet.cli.local import programs, servers
from callsheet.cli.local.addresses import settle_addresses
from callsheet.cli.local.data_dir import locked
from callsheet.cli.local.packages import require_programs
from callsheet.cli.local.supervisor import START_TIMEOUT_S, Supervisor
from callsheet.cli.output import Output
from callsheet.cli.stopping import stop_on_signals
from callsheet.cli.text import counted
from callsheet.client import Client
from callsheet.errors import Unreachable
from callsheet.kit.discovery import service_names
from callsheet.manifest import Manifests
from callsheet.settings import Settings, default_data_dir

_POLL_S = 0.05


@command(redis=True)
@fleet_option
@click.option("--agent", "with_agent", is_flag=True, help="Add this machine as a real node. Its jobs stop with `up`.")
@click.option(
    "--node",
    "node_file",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    metavar="FILE",
    help="A Node document that adds to what the agent discovers. Implies --agent.",
)
@click.option("-v", "--verbose", is_flag=True, help="Send every part's log to standard error, not to files.")
async def up(
    invocation: Invocation, fleet_files: Sequence[str], with_agent: bool, node_file: Path | None, verbose: bool
) -> None:
    """Run NATS, Redis and every service on this machine, until interrupted.

    Prints a line that starts with `ready` once all is usable, and a link that signs in to the console. Other commands
    find the servers through the file `env` in the data folder. Data, ports and credentials are kept between runs.
    """
    settings, output = invocation.settings(), invocation.output
    fleet = reading.read_fleet(fleet_files, output) if fleet_files else None
    with_agent = with_agent or node_file is not None
    require_programs()
    stop = stop_on_signals()
    with locked(settings.data_dir):
        settings = await settle_addresses(settings)
        nodes = [programs.virtual_fleet(fleet.nodes, settings)] if fleet else []
        if with_agent:
            nodes.append(programs.machine_agent(node_file, settings))
        async with Supervisor(output, None if verbose else settings.data_dir / "logs") as supervisor:

            async def start() -> None:
                await supervisor.start(programs.servers(settings))
                await supervisor.start([programs.service(name, settings) for name in service_names()])
                async with await Client.connect(settings) as client:
                    if fleet and fleet.setup:
                        with reading.located(fleet):
                            await client.apply(fleet.setup)
                    await supervisor.start(nodes)
                    _announce(settings, await _usable_nodes(client, fleet, with_agent), output)

            async with asyncio.TaskGroup() as group:
                starting = group.create_task(start())
                await stop.wait()
                starting.cancel()
            output.note("stopping")


async def _usable_nodes(client: Client, fleet: Manifests | None, with_agent: bool) -> int:
    """How many nodes the placer can book on, once the fleet's and the agent's are among them."""
    awaited = {node.node_id for node in fleet.nodes} if fleet else set()
    with contextlib.suppress(TimeoutError):
        async with asyncio.timeout(START_TIMEOUT_S):
            while True:
                usable = {each.inventory.node.node_id for each in await client.nodes() if each.reachable}
                if awaited <= usable and len(usable) >= len(awaited) + with_agent:
                    return len(usable)
                await asyncio.sleep(_POLL_S)
    raise Unreachable(f"the placer has not seen every node within {START_TIMEOUT_S}s")


def _announce(settings: Settings, node_count: int, output: Output) -> None:
    nats, redis = (f"{servers.LOOPBACK}:{servers.port_of(url)}" for url in (settings.nats_url, settings.redis_url))
    line = f"ready: {counted(node_count, 'node')}, NATS on {nats}, Redis on {redis}, data in {settings.data_dir}"
    document = {"ready": line.removeprefix("ready: "), "dataDir": str(settings.data_dir), "nodes": node_count}
    # A browser keeps what follows the # to itself, so the token reaches no log on the way.
    link = f"{(settings.http_url or '').rstrip('/')}/#token={quote(settings.http_token or '', safe='')}"
    output.answer(
        lambda: document | {"nats": nats, "redis": redis, "console": link}, lambda: [line, f"console: {link}"]
    )
    if settings.data_dir != default_data_dir():
        output.note(f"In other terminals: export CALLSHEET_DATA_DIR={shlex.quote(str(settings.data_dir))}")
