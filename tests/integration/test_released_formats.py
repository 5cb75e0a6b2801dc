"""What a release has stored opens whole in every later one. The files in tests/released/ are never made again."""

import contextlib
import json
from pathlib import Path

import pytest

from callsheet import Phase, Result, load
from callsheet.kit.discovery import load_service
from callsheet.store.backup import restore_snapshot
from callsheet.store.redis_link import RedisLink
from callsheet.store.snapshot import parse_snapshot
from callsheet.wire.codec import decode, to_proto
from callsheet_agent.machine import saved
from tests.support.hosted import services_running
from tests.support.site import SERVICES

pytestmark = pytest.mark.parametrize("folder", sorted((Path(__file__).parents[1] / "released").iterdir()))


def snapshot_in(folder):
    return parse_snapshot((folder / "store.backup").read_bytes(), "store.backup")


def test_every_record_is_read_without_loss(folder):
    kinds = {kind.__name__: kind for name in SERVICES for kind in load_service(name).owns}
    for name, records in snapshot_in(folder).records.items():
        for key, (_, data) in records.items():
            record = decode(kinds[name], data)
            message = to_proto(record)
            assert (record.key, message) == (key, type(message).FromString(data))


async def test_services_carry_on_with_the_same_bookings(folder, settings):
    async with contextlib.aclosing(RedisLink(settings)) as link:
        await restore_snapshot(link, snapshot_in(folder), force=False)
    # The nodes have no agents here, and must not be lost meanwhile.
    async with services_running(settings.model_copy(update={"node_timeout_ms": 600_000})) as client:
        outcome = await client.apply(load([str(folder / "manifests.yaml")]).applicable)
    results = {each.result for each in outcome.bundles} | {result for _, _, result in outcome.others}
    statuses = [each.status for each in outcome.bundles]
    assert results == {Result.UNCHANGED}
    assert {each.bundle_id: (each.phase, [one.node_id for one in each.bookings]) for each in statuses} == {
        "channel": (Phase.RUNNING, ["a", "b"]),
        "final": (Phase.BOOKED, ["a"]),
        "process": (Phase.RUNNING, ["real"]),
        "too-large": (Phase.PENDING, []),
    }


def test_the_agent_finds_its_job(folder):
    path = folder / "agent-state.json"
    (job,) = (each.restore() for each in saved.load(path).jobs)
    assert (job.assignment.launch.command, job.state.phase) == (("sleep", "1000"), "running")
    assert job.state.step == json.loads(path.read_text())["jobs"][0]["state"]["step"]
