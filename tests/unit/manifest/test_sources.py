import io
import json
import subprocess
import sys

import pytest
import yaml

from callsheet.manifest import limits, load, parse
from callsheet.model.problems import InvalidDocuments
from tests.support.manifests import bundle_text, node_text, only_problem, problems_in

NODE = node_text("labels: {ville: Montréal, 都市: 東京}")
CLEAN = f"{NODE}---\n{bundle_text(top='onNodeLost: fence')}"
DOCUMENTS = list(yaml.safe_load_all(CLEAN))
LINES = "".join(json.dumps(each) + "\n" for each in DOCUMENTS)

AS_SAVED = {
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "joined files with marks": "\ufeff" + CLEAN.replace("---", "\ufeff---"),
    "UTF-16": CLEAN.replace("\n", "\r\n").encode("utf-16"),
    "UTF-16 without a mark": CLEAN.encode("utf-16-be"),
    "CR": CLEAN.replace("\n", "\r"),
    "empty documents": f"---\n---\n# Note.\n---\n{CLEAN}...\n---\n",
    "directive": f"%YAML 1.1\n---\n{CLEAN}",
    "letter case": CLEAN.replace("Bundle", "BUNDLE").replace("Node\n", "node\n").replace("fence", "Fence"),
    "comments": CLEAN.replace("\n", "  # 注釈\n# Ещё\n"),
    "anchors": CLEAN.replace("jobName: main", "<<: &job {jobName: main}"),
    "snake case": CLEAN.replace("bundleId", "bundle_id").replace("requiredCapacity", "required_capacity"),
    "YAML list": yaml.safe_dump(DOCUMENTS),
    "flow style": yaml.safe_dump_all(DOCUMENTS, default_flow_style=True),
    "JSON list": json.dumps(DOCUMENTS, indent="\t"),
    "JSON Lines": LINES,
    "JSON Lines from PowerShell": f"\n{LINES}\n".replace("\n", "\r\n").encode("utf-16"),
    "JSON objects in a row": "".join(json.dumps(each, indent=2) for each in DOCUMENTS),
    "JSON between markers": LINES.replace("\n", "\n---\n"),
}


@pytest.mark.parametrize("content", AS_SAVED.values(), ids=list(AS_SAVED))
def test_a_file_reads_the_same_however_it_was_saved(content):
    assert parse(content) == parse(CLEAN)


def test_own_keys_win_over_merged_ones_and_earlier_over_later():
    gpus = "gpus: [&a {model: A}, &b {model: B, totalCapacity: 2}, {<<: [*a, *b]}, {model: C, <<: *b}]"
    (node,) = parse(node_text(gpus)).nodes
    assert [(card.model, card.capacity_milli) for card in node.gpus[2:]] == [("A", 2000), ("C", 2000)]


def test_a_folder_is_read_in_order_and_each_file_once(tmp_path):
    for path in ("b.yml", "a/z.JSON", "c.jsonl", "a.yaml", ".hidden.yaml", ".git/x.yaml", "notes.txt"):
        (tmp_path / path).parent.mkdir(exist_ok=True)
        (tmp_path / path).write_text(json.dumps({"kind": "Pool", "name": path.replace("/", "-")}))
    names = [pool.name for pool in load([tmp_path, str(tmp_path / "b.yml")]).pools]
    assert names == ["a-z.JSON", "a.yaml", "b.yml", "c.jsonl"]


def test_a_dash_is_standard_input(monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(CLEAN.encode())))
    assert load(["-"]) == parse(CLEAN)


def test_a_missing_file_and_an_id_in_two_files_are_reported_together(tmp_path):
    for name in ("a.yaml", "b.yaml"):
        (tmp_path / name).write_text(node_text())
    with pytest.raises(InvalidDocuments) as raised:
        load([tmp_path / "gone.yaml", tmp_path])
    missing, repeated = raised.value.problems
    assert (missing.file, repeated.file) == (str(tmp_path / "gone.yaml"), str(tmp_path / "b.yaml"))
    assert "a.yaml:2" in repeated.message


def test_an_empty_folder_has_no_documents(tmp_path):
    with pytest.raises(InvalidDocuments, match="no documents"):
        load([tmp_path])


def test_json_is_read_without_importing_yaml():
    script = f"import sys, callsheet.manifest as m; m.parse({LINES!r}); print('yaml' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "False"


def laughs():
    return "a0: &a0 [ha]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 9}]\n" for n in range(20))


PAST_LIMITS = {
    "size": (lambda: b" " * (limits.MAX_FILE_BYTES + 1), "larger than 64 MiB"),
    "lines": (lambda: "a: 1\n" * (limits.MAX_LINES + 1), "more than 4,000,000 lines"),
    "values": (lambda: "[" + "1," * limits.MAX_VALUE_MARKS, "more than 4,000,000 commas"),
    "documents": (lambda: "\n---\n~" * (limits.MAX_DOCUMENTS + 1), "more than 500,000 documents"),
    "one YAML list": (lambda: "a: [" + "1," * 1_000_000, "over 500,000 values"),
    "one JSON list": (lambda: json.dumps(DOCUMENTS[0] | {"coreIds": [1] * 1_000_000}), ":1: Node edge: coreIds"),
    "flow nesting": (lambda: "a: " + "[" * 1_000_000, "nested more than"),
    "block nesting": (lambda: "- " * 1_000_000, "nested more than"),
    "JSON nesting": (lambda: '{"a":' * 1_000_000, "nested more than"),
    "aliases": (lambda: f"{laughs()}---\n{laughs()}", "aliases expand"),
    "text": (lambda: node_text("az: " + "a" * (limits.MAX_TEXT_LENGTH + 1)), "limit is 131072"),
    "jobs": (lambda: "{kind: Bundle, bundleId: b, jobs: [" + "{}," * 257 + "]}", "limit is 256"),
    "instances": (lambda: bundle_text(job="instances: 1000000000"), "0 to 2048"),
}


@pytest.mark.parametrize(("content", "said"), PAST_LIMITS.values(), ids=list(PAST_LIMITS))
def test_input_past_a_limit_is_refused(content, said):
    assert said in str(only_problem(content()))


def test_a_problem_far_into_a_long_list_has_its_line():
    nodes = [{"kind": "Node", "nodeId": f"n{number}", "totalCapacity": 1} for number in range(15_000)]
    nodes[-1]["totalCapacity"] = "many"
    assert only_problem(json.dumps(nodes, indent=0)).line == 5 * len(nodes)


def test_problems_are_bounded_too():
    problems = problems_in("{}\n" * (limits.MAX_PROBLEMS + 5))
    assert len(problems) == limits.MAX_PROBLEMS + 1
    assert "reading stopped" in problems[-1].message
