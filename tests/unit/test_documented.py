"""The docs name every phase, reason and public name, and none that does not exist."""

import re
from pathlib import Path

import pytest

import callsheet
from callsheet.telemetry.metrics import Metric

ROOT = Path(__file__).parents[2]


def first_column(page, heading):
    section = (ROOT / "docs" / page).read_text().partition(f"\n## {heading}\n")[2].partition("\n## ")[0]
    return sorted(name for cell in re.findall(r"^\| (.*?) \|", section, re.M) for name in re.findall("`(.*?)`", cell))


@pytest.mark.parametrize(("heading", "members"), [("Phases", callsheet.Phase), ("Reasons", callsheet.ReasonCode)])
def test_the_table_in_concepts_is_complete(heading, members):
    assert first_column("concepts.md", heading) == sorted(members)


def test_the_docs_list_every_metric_and_the_alerts_use_no_other():
    names = sorted(metric.exported_name for metric in Metric)
    assert first_column("operations.md", "Metrics") == names
    alerts = (ROOT / "deploy" / "prometheus" / "alerts.yaml").read_text()
    assert {name.removesuffix("_bucket") for name in re.findall(r"callsheet_\w+", alerts)} <= set(names)


def test_every_public_name_is_documented_and_can_be_imported():
    assert first_column("python.md", "Names") == sorted(callsheet.__all__)
    assert all(getattr(callsheet, name) for name in callsheet.__all__)
    assert not hasattr(callsheet, "Worker")
