import pytest

from callsheet.manifest import load_node
from callsheet.model.node import Capability, Gpu, Node
from callsheet.model.problems import InvalidDocuments

L4 = Gpu(index=0, model="L4")
QSV = Capability(name="qsv")
DISCOVERED = Node(
    node_id="host",
    labels={"os": "linux", "rack": "r1"},
    capacity_milli=4000,
    cores=4,
    core_ids=(2, 3, 6, 7),
    gpus=(L4,),
    capabilities=(QSV,),
)


@pytest.fixture
def overlay(tmp_path):
    def read(text):
        (tmp_path / "node.yaml").write_text(f"kind: Node\n{text}\n")
        return load_node(tmp_path / "node.yaml", DISCOVERED)

    return read


CHANGES = {
    "": {},
    "nodeId: edge\ntotalCapacity: 2": {"node_id": "edge", "capacity_milli": 2000},
    "labels: {rack: r4}": {"labels": {"os": "linux", "rack": "r4"}},
    "capabilities: [{name: sdi}]": {"capabilities": (QSV, Capability(name="sdi"))},
    "gpus: [{index: 1}, {index: 0, totalCapacity: 24}]": {"gpus": (L4.replace(capacity_milli=24_000), Gpu(index=1))},
    "totalCores: 3": {"cores": 3, "core_ids": (2, 3, 6)},
    "totalCores: 0": {"cores": 0, "core_ids": ()},
    "coreIds: [6, 7]": {"cores": 2, "core_ids": (6, 7)},
}


@pytest.mark.parametrize(("text", "changes"), CHANGES.items())
def test_the_file_changes_only_what_it_names(overlay, text, changes):
    assert overlay(text) == DISCOVERED.replace(**changes)


MISTAKES = {
    "totalCores: 5": r":2: Node: totalCores: .* only 4",
    "coreIds: [0]": "cannot use CPU 0",
    "gpus: [{index: 0}, {index: 0}]": r"gpus\[1\].index",
    "capabilities: [{name: sdi, count: 2, ids: [a]}]": r"capabilities\[0\].ids",
    "---\nkind: Node": "holds 2 nodes",
    "---\nkind: Pool": "not one of Node",
}


@pytest.mark.parametrize(("text", "said"), MISTAKES.items())
def test_a_mistake_in_the_file_is_named(overlay, text, said):
    with pytest.raises(InvalidDocuments, match=said):
        overlay(text)
