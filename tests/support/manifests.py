"""Small manifests with good defaults, and what the reader makes of them."""

import re
from pathlib import Path

import pytest

from callsheet.manifest import parse
from callsheet.model.problems import InvalidDocuments

REFERENCE = Path(__file__).parents[2] / "docs" / "manifests.md"


def bundle_text(top="", job="", needs="requiredCapacity: 1"):
    """A bundle of one job. `top` is line 3, `needs` is on line 6, and `job` is line 7."""
    return f"kind: Bundle\nbundleId: show\n{top}\njobs:\n  - jobName: main\n    requirements: {{{needs}}}\n    {job}\n"


def node_text(extra=""):
    """`extra` is line 4."""
    return f"kind: Node\nnodeId: edge\ntotalCapacity: 8\n{extra}\n"


def read_bundle(**parts):
    (bundle,) = parse(bundle_text(**parts)).bundles
    return bundle


def problems_in(text, name="<text>", **options):
    with pytest.raises(InvalidDocuments) as raised:
        parse(text, name, **options)
    return raised.value.problems


def only_problem(text, name="<text>", **options):
    (problem,) = problems_in(text, name, **options)
    return problem


def reference_examples():
    return re.findall(r"```(?:yaml|json)\n(.*?)```", REFERENCE.read_text(encoding="utf-8"), re.DOTALL)
