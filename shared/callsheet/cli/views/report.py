"""The report of `check`: queues, totals and findings."""

import textwrap
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import groupby

from callsheet.check.snapshot import QueueFigures, Snapshot
from callsheet.check.totals import gpu_totals, quota_totals
from callsheet.cli.output import Json
from callsheet.cli.text import Line, Table, Tinted, counted, section
from callsheet.model.audit import AuditFinding, Severity
from callsheet.model.units import from_milli

UNKNOWN = "?"
_WIDTH = 100
_COLOURS = {Severity.WARNING: "yellow", Severity.NOTE: "cyan"}
_TOTALS = {
    "totalGpus": ("GPUs on all nodes", ""),
    "unschedulableGpus": ("Unschedulable", "-"),
    "schedulableGpus": ("Schedulable", "="),
    "nominalQuota": ("Nominal quota", ""),
    "maxSlackQuota": ("Slack quota", "+"),
    "slackAdjustment": ("Slack adjustment", "-"),
    "currentQuota": ("Current quota", "="),
    "usedGpus": ("In use by queues", ""),
    "borrowedGpus": ("Of that, borrowed", " "),
}
"""Each figure's label, and its sign in the sum. One without a sign begins a paragraph."""


def figure(milli: int | None) -> int | float | None:
    return None if milli is None else from_milli(milli)


def report_json(snapshot: Snapshot, findings: Sequence[AuditFinding]) -> Json:
    return {
        "summary": _summary(snapshot),
        "queues": [_queue_json(queue) for queue in snapshot.queues if not queue.slack],
        "findings": list(map(finding_json, findings)),
    }


def finding_json(finding: AuditFinding) -> Json:
    code = finding.code
    return {"code": code.value, "severity": code.severity.value, "object": finding.object, "message": finding.message}


def report_lines(snapshot: Snapshot, findings: Sequence[AuditFinding]) -> list[Line]:
    rows = (
        ["unlimited" if value is None else str(value) for value in _queue_json(queue).values()]
        for queue in snapshot.queues
        if not queue.slack
    )
    counts = Counter(finding.code.severity for finding in findings)
    verdict = ", ".join(counted(counts[severity], severity) for severity in Severity if counts[severity])
    return [
        Tinted(f"Check of {snapshot.source}", bold=True),
        *section("Queues", Table("QUEUE", "GPU QUOTA", "GPU USAGE", "ADMITTED", "PENDING").lines(rows)),
        *section("Totals", list(_total_lines(snapshot))[1:]),
        *section("Findings", list(_finding_lines(findings))[1:]),
        "",
        f"{verdict}." if findings else Tinted("Nothing found.", "green"),
    ]


def _summary(snapshot: Snapshot) -> Json:
    cards, quota = gpu_totals(snapshot), quota_totals(snapshot)
    figures = {
        "totalGpus": cards and cards.total_milli,
        "unschedulableGpus": cards and cards.unschedulable_milli,
        "schedulableGpus": cards and cards.schedulable_milli,
        "nominalQuota": quota and quota.nominal_milli,
        "maxSlackQuota": quota and quota.max_slack_milli,
        "slackAdjustment": quota and quota.slack_adjustment_milli,
        "currentQuota": quota and quota.current_milli,
        "usedGpus": quota and quota.used_milli,
        "borrowedGpus": quota and quota.borrowed_milli,
    }
    return {key: figure(milli) for key, milli in figures.items()}


def _queue_json(queue: QueueFigures) -> Json:
    return {
        "name": queue.name,
        "gpuQuota": figure(queue.quota_milli),
        "gpuUsage": figure(queue.usage_milli),
        "admitted": queue.admitted,
        "pending": queue.pending,
    }


def _total_lines(snapshot: Snapshot) -> Iterator[Line]:
    values = {key: UNKNOWN if value is None else str(value) for key, value in _summary(snapshot).items()}
    width = max(map(len, values.values()))
    slack = ", ".join(queue.name for queue in snapshot.queues if queue.slack)
    for key, (label, sign) in _TOTALS.items():
        if key == "nominalQuota" and not snapshot.kubernetes and not snapshot.queues:
            return
        if not sign:
            yield ""
        remark = f"   ({slack})" if slack and key == "maxSlackQuota" else ""
        yield f"{label:<20}{sign:<2}{values[key]:>{width}}{remark}"


def _finding_lines(findings: Sequence[AuditFinding]) -> Iterator[Line]:
    """Findings that share their advice get it once."""
    for code, of_code in groupby(findings, lambda finding: finding.code):
        yield ""
        yield [Tinted(f"{code.severity} {code}", _COLOURS[code.severity], bold=True)]
        for advice, alike in groupby(sorted(of_code, key=lambda each: each.advice), lambda each: each.advice):
            yield from Table().lines((f"  {finding.object}", finding.fact) for finding in alike)
            yield from textwrap.wrap(advice, _WIDTH, initial_indent="  -> ", subsequent_indent="     ")
