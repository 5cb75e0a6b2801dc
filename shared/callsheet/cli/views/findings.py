"""The auditor's open findings."""

from callsheet.cli.output import Json
from callsheet.cli.views.report import finding_json
from callsheet.cli.views.times import local, utc
from callsheet.model.audit import OpenFinding

HEADERS = ("CODE", "SEVERITY", "OBJECT", "SINCE", "MESSAGE")


def open_finding_json(opened: OpenFinding) -> Json:
    return finding_json(opened.finding) | {"since": utc(opened.opened_ms)}


def open_finding_row(opened: OpenFinding) -> list[str]:
    finding = opened.finding
    return [finding.code.value, finding.code.severity.value, finding.object, local(opened.opened_ms), finding.message]
