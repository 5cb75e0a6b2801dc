"""Crashes under a steady load. `Load.running` checks after each that nothing is lost, overbooked or restarted."""

import asyncio
import shutil
import signal
import time

import nats
import pytest
import pytest_asyncio

from callsheet.bus.event_stream import STREAM
from callsheet.model.status import Phase
from tests.support.live import a_bundle
from tests.support.load import Load
from tests.support.site import LEASE_S, SERVICES, a_site, until

pytestmark = pytest.mark.asyncio(loop_scope="module")

SERVERS = ("nats", "redis")


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def load(tmp_path_factory):
    with a_site(tmp_path_factory.mktemp("site")) as site:
        site.add_single_servers()
        site.add_callsheet()
        await site.start(*SERVERS)
        await site.start(*SERVICES, "agent", "fleet")
        load = Load(site)
        await load.go_on_air()
        yield load


@pytest.fixture
def site(load):
    return load.site


@pytest.mark.parametrize("service", SERVICES)
async def test_a_killed_service_takes_up_where_it_was(load, site, service):
    async with load.running():
        site.kill(service)
        await site.start(service)


@pytest.mark.parametrize(("server", "complaint"), [("nats", "NATS"), ("redis", "Redis")])
async def test_services_ride_out_a_killed_server_alive_and_unready(load, site, server, complaint):
    async with load.running():
        assert site.probe("placer", "/readyz") == (200, "ready\n")
        site.kill(server)
        for name in SERVICES:
            await until(lambda name=name: site.probe(name, "/readyz") == (503, f"{complaint} cannot be reached\n"))
            assert site.probe(name, "/healthz") == (200, "alive\n")
        await site.start(server)
        await until(lambda: all(site.probe(name, "/readyz")[0] == 200 for name in SERVICES))
    if server == "redis":
        assert all("reloading" in site.log(name) for name in SERVICES)


async def test_wiping_the_data_of_nats_brings_a_new_stream(load, site):
    async with load.running():
        site.kill("nats")
        shutil.rmtree(site.folder / "nats" / "jetstream")
        await site.start("nats")
    async with await nats.connect(site.settings().nats_url) as connection:
        assert (await connection.jetstream().stream_info(STREAM)).state.messages > 0


async def test_everything_is_killed_at_once(load, site):
    async with load.running():
        site.kill(*SERVERS, *SERVICES, "agent")
        site.spawn("agent")
        await site.start(*SERVERS)
        await site.start(*SERVICES)
        await site.ready("agent")


async def test_a_placer_that_is_paused_past_its_lease_is_replaced_and_does_no_harm(load, site):
    await site.start("placer-2")
    await until(lambda: site.shards("placer") and site.shards("placer-2"))
    paused, other = sorted(("placer", "placer-2"), key=lambda name: "default" not in site.shards(name))
    async with load.running() as client:
        site.processes[paused].send_signal(signal.SIGSTOP)
        try:
            await until(lambda: site.shards(other) == ["default", "real"])
            await load.submit(client, a_bundle("while-paused", duration="1s"))
            await load.reaches(client, "while-paused", Phase.COMPLETED)
            await asyncio.sleep(LEASE_S)
        finally:
            site.processes[paused].send_signal(signal.SIGCONT)

    async with load.running():
        assert await site.stop("placer-2") == 0
        assert site.shards("placer-2") == [], "it gives up its leases, so that nobody waits them out"
        await until(lambda: site.shards("placer") == ["default", "real"])


async def test_a_booked_show_airs_on_time_with_servers_and_services_dead(load, site):
    marks = site.folder / "marks"
    script = f"date +%s.%N > {marks}; trap 'date +%s.%N >> {marks}; exit' TERM; ({load.until_over}) & wait"
    async with await site.connect() as client:
        await load.submit(client, load.real_job("show", script, startDateTime="+5s", duration="2s"))
        await until(lambda: '"show"' in next((site.folder / "data").rglob("node-edge-1/state.json")).read_text())
        (booking,) = (await client.bundle("show")).bookings
        site.kill(*SERVERS, *SERVICES)
        assert time.time() * 1000 < booking.from_ms, "the machine is too slow for this test to mean anything"

        await until(lambda: marks.exists() and len(marks.read_text().split()) == 2)
        started_ms, stopped_ms = (float(mark) * 1000 for mark in marks.read_text().split())
        assert -50 < started_ms - booking.from_ms < 1500
        assert -50 < stopped_ms - booking.to_ms < 1500

        await site.start(*SERVERS)
        await site.start(*SERVICES)
        await load.reaches(client, "show", Phase.COMPLETED)
        await load.check(client)


async def test_a_restore_takes_the_running_site_back_to_its_backup(load, site):
    file = site.folder / "site.backup"
    async with await site.connect() as client:
        await load.submit(client, a_bundle("deleted-since"))
        await load.reaches(client, "deleted-since", Phase.RUNNING)
        saved = await site.run("backup", file, "-o", "json")
        assert (saved.code, saved.json["bundles"], saved.json["nodes"]) == (0, len(await client.bundles()), 6)
        assert file.stat().st_mode & 0o777 == 0o600

        await client.delete("deleted-since")
        await client.wait("deleted-since", Phase.DELETED)
        stopped = site.folder / "stopped"
        script = f"trap 'touch {stopped}; exit' TERM; ({load.until_over}) & wait"
        await load.submit(client, load.real_job("added-since", script))
        await load.reaches(client, "added-since", Phase.RUNNING)
        generation = (await client.bundle("added-since")).generation

        refused = await site.run("restore", file)
        assert (refused.code, "--force" in refused.err) == (2, True)
        assert (await site.run("restore", file, "--force")).code == 0

        assert "added-since" not in [each.bundle_id for each in await client.bundles()]
        await until(stopped.exists)
        assert await client.delete("deleted-since")
        await asyncio.wait_for(client.wait("deleted-since", Phase.DELETED), 90)
        await load.submit(client, load.real_job("afterwards"))
        await load.reaches(client, "afterwards", Phase.COMPLETED)
        assert (await client.bundle("afterwards")).generation > generation
        assert load.starts()["on-air"] == 1
        site.assert_nothing_crashed()
