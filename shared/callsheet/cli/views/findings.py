"""The auditor's open findings."""

from callsheet.cli.views.times import local
from callsheet.model.audit import OpenFinding

HEADERS = ("CODE", "SEVERITY", "OBJECT", "SINCE", "MESSAGE")


def open_finding_row(opened: OpenFinding) -> list[str]:
    finding = opened.finding
    return [finding.code.value, finding.code.severity.value, finding.object, local(opened.opened_ms), finding.message]
