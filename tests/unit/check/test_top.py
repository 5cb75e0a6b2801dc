import pytest

from tests.support.kube import Kueue, container, node, pod

GIB = 1 << 30
SIDECAR, SETUP = container("side", sidecar=True, cpu=2), container("setup", cpu=4)
ONLY_LIMIT = {"name": "main", "resources": {"limits": {"cpu": "3"}}}
ONLY_REQUEST = {"name": "main", "resources": {"requests": {"cpu": "3"}}}

CPU = {
    "containers add up": ({"containers": [container(cpu=1), container("b", cpu="500m")]}, 1.5, 1.5),
    "an init container does not": ({"initContainers": [SETUP]}, 4, 4),
    "a sidecar does": ({"initContainers": [SIDECAR]}, 3, 3),
    "a sidecar before an init container": ({"initContainers": [SIDECAR, SETUP]}, 6, 6),
    "a sidecar after one": ({"initContainers": [SETUP, SIDECAR]}, 4, 4),
    "a missing request takes the limit": ({"containers": [ONLY_LIMIT]}, 3, 3),
    "the pod's own figures": ({"resources": {"requests": {"cpu": "5"}, "limits": {"cpu": "7"}}}, 5, 7),
    "the pod's limit alone": ({"resources": {"limits": {"cpu": "7"}}}, 1, 7),
    "the pod's limit, and bare containers": ({"containers": [container()], "resources": {"limits": {"cpu": 7}}}, 7, 7),
    "overhead comes last": ({"resources": {"requests": {"cpu": "5"}}, "overhead": {"cpu": "250m"}}, 5.25, 1.25),
    "overhead makes no limit": ({"containers": [ONLY_REQUEST], "overhead": {"cpu": "1"}}, 4, 0),
}


@pytest.mark.parametrize(("spec", "request_", "limit"), CPU.values(), ids=list(CPU))
def test_a_pod_is_counted_as_the_scheduler_counts_it(on_dump, spec, request_, limit):
    assert on_dump("top", [node(), pod(cpu=1, spec=spec)])["cpu"] == {"request": request_, "limit": limit, "total": 80}


def test_pod_level_figures_leave_gpus_alone(on_dump):
    assert on_dump("top", [pod(gpu=2, spec={"resources": {"requests": {"cpu": "1"}}})])["gpu"]["request"] == 2


def test_pending_pods_count_on_no_node_and_finished_ones_nowhere(on_dump):
    top = on_dump("top", Kueue().troubled())
    assert (top["nodeCount"], top["gpu"]) == (5, {"request": 15, "limit": 15, "total": 27})
    assert top["nodes"][1] == {"name": "gpu-1", "idleGpu": 4, "idleCpu": 47.5, "freeMemory": 398.5 * GIB}


def test_a_fraction_of_a_byte_is_requested_whole(on_dump):
    assert on_dump("top", [pod(memory="1288490188800m")])["memory"]["request"] == 1_288_490_189
