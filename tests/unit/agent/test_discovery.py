import os

import pynvml
import pytest

from callsheet.model.node import Gpu
from callsheet_agent.machine import discovery, main
from tests.support.agent_plane import NODE, eventually


@pytest.fixture
def cards(monkeypatch):
    """The names that a fake driver gives. None is a card that has failed."""
    names = []

    def name_of(index):
        if names[index] is None:
            raise pynvml.NVMLError(pynvml.NVML_ERROR_GPU_IS_LOST)
        return names[index]

    def start_driver():
        if not names:
            raise pynvml.NVMLError(pynvml.NVML_ERROR_DRIVER_NOT_LOADED)

    monkeypatch.setattr(pynvml, "nvmlInit", start_driver)
    monkeypatch.setattr(pynvml, "nvmlShutdown", lambda: None)
    monkeypatch.setattr(pynvml, "nvmlDeviceGetCount", names.__len__)
    monkeypatch.setattr(pynvml, "nvmlDeviceGetHandleByIndex", lambda index: index)
    monkeypatch.setattr(pynvml, "nvmlDeviceGetName", name_of)
    return names


async def test_cards_that_come_or_fail_are_registered_again(host, cards, monkeypatch):
    monkeypatch.setattr(main, "REDISCOVER_EVERY_S", 0.02)
    registrations = (await host.start()).registrations
    cards[:] = ["NVIDIA L4", "Tesla T4"]
    await eventually(lambda: len(registrations) == 2)
    cards[0] = None
    await eventually(lambda: len(registrations) == 3)
    l4, t4 = Gpu(index=0, model="L4"), Gpu(index=1, model="T4")
    assert [each.node.gpus for each in registrations] == [(), (l4, t4), (t4,)]


async def test_an_edited_node_file_is_taken_up_and_a_broken_one_is_not(host, monkeypatch, caplog):
    monkeypatch.setattr(main, "REDISCOVER_EVERY_S", 0.02)
    registrations = (await host.start()).registrations
    host.node_file.write_text("kind: Node\nnonsense: 1\n")
    await eventually(lambda: "keeping the last inventory" in caplog.text)
    host.node_file.write_text("kind: Node\nnodeId: renamed\naz: lon-a\n")
    await eventually(lambda: len(registrations) == 2)
    assert (registrations[1].node.node_id, registrations[1].node.az) == (NODE, "lon-a")


def test_cpus_follow_the_affinity_and_amounts_the_tightest_cgroup(tmp_path, monkeypatch):
    (tmp_path / "outer" / "inner").mkdir(parents=True)
    (tmp_path / "own").write_text("0::/outer/inner\n")
    (tmp_path / "outer" / "memory.max").write_text("1048576\n")
    (tmp_path / "outer" / "cpu.max").write_text("max 100000\n")
    (tmp_path / "outer" / "inner" / "cpu.max").write_text("150000 100000\n")
    monkeypatch.setattr(discovery, "_CGROUPS", tmp_path)
    monkeypatch.setattr(discovery, "_OWN_CGROUP", tmp_path / "own")
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: {6, 2, 4})
    node = discovery.discover()
    assert (node.cores, node.core_ids, node.capacity_milli, node.memory_bytes) == (3, (2, 4, 6), 1500, 1048576)


@pytest.mark.parametrize(
    ("host_name", "node_id"),
    [("edge-1.lon", "edge-1.lon"), ("Jo's box", "Jo-s-box"), ("x" * 80, "x" * 63), ("", "node")],
)
def test_any_host_name_makes_a_node_id(host_name, node_id):
    assert discovery.node_id_of(host_name) == node_id
