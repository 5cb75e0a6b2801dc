"""`init`, `schema` and `completion`."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.in_process import cli

__all__ = ["cli"]


def test_the_first_manifest_airs_and_is_never_overwritten(cli, tmp_path):
    file = tmp_path / "show.yaml"
    assert [cli("init", file).code for _ in range(2)] == [0, 0]
    assert file.read_text() == cli("init").out == cli("init", "-o", "json").json["manifest"]
    assert [each["phase"] for each in cli("simulate", "-f", file, "-o", "json").json["bundles"]] == ["completed"]
    file.write_text("mine")
    refused = cli("init", file)
    assert (refused.code, "File exists" in refused.err, file.read_text()) == (2, True, "mine")


def test_what_it_has_commented_out_works_too(cli, tmp_path):
    text, count = re.subn(r"^( *)# (\w+: )", r"\1\2", cli("init").out, flags=re.MULTILINE)
    second_node = text.partition("---")[2].replace("virtual-1", "virtual-2").replace("london", "leeds")
    text = text.replace("instances: 2", "instances: 1")  # Each holds the port.
    (tmp_path / "show.yaml").write_text(f"{text}---{second_node}")
    [bundle] = cli("simulate", "-f", tmp_path, "-o", "json").json["bundles"]
    assert (count, bundle["phase"], len(bundle["bookings"])) == (10, "completed", 2)


def test_the_schema_is_the_same_in_both_formats(cli):
    assert json.loads(cli("schema").out) == cli("schema", "-o", "json").json


@pytest.mark.parametrize(
    ("typed", "offered"), [("ex", "extend explain"), ("wait x --for de", "degraded deleting deleted")]
)
def test_bash_completes(cli, typed, offered):
    words = f"callsheet {typed}"
    script = f"""{cli("completion", "bash").out}
    COMP_WORDS=({words}) COMP_CWORD={words.count(" ")}; _callsheet_completion callsheet; echo "${{COMPREPLY[@]}}"
    """
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    done = subprocess.run(["bash", "-c", script], env=os.environ | {"PATH": path}, capture_output=True, text=True)
    assert done.stdout.split() == offered.split(), done.stderr
