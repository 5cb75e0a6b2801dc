"""The report of `check`, the figures of `top`, and the auditor's open findings."""

from collections.abc import Sequence

from callsheet.check.snapshot import Amounts, QueueFigures, Snapshot
from callsheet.check.totals import gpu_totals, quota_totals
from callsheet.check.usage import Usage
from callsheet.json_views.values import Json, utc
from callsheet.model.audit import AuditFinding, OpenFinding
from callsheet.model.units import from_milli


def figure(milli: int | None) -> int | float | None:
    return None if milli is None else from_milli(milli)


def report_json(snapshot: Snapshot, findings: Sequence[AuditFinding]) -> Json:
    return {
        "summary": totals_json(snapshot),
        "queues": [queue_figures_json(queue) for queue in snapshot.queues if not queue.slack],
        "findings": list(map(finding_json, findings)),
    }


def finding_json(finding: AuditFinding) -> Json:
    code = finding.code
    return {"code": code.value, "severity": code.severity.value, "object": finding.object, "message": finding.message}


def totals_json(snapshot: Snapshot) -> Json:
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


def queue_figures_json(queue: QueueFigures) -> Json:
    return {
        "name": queue.name,
        "gpuQuota": figure(queue.quota_milli),
        "gpuUsage": figure(queue.usage_milli),
        "admitted": queue.admitted,
        "pending": queue.pending,
    }


def open_finding_json(opened: OpenFinding) -> Json:
    return finding_json(opened.finding) | {"since": utc(opened.opened_ms)}


def usage_json(usage: Usage) -> Json:
    columns = {"request": figures_of(usage.request), "limit": figures_of(usage.limit), "total": figures_of(usage.total)}
    return {
        "nodeCount": None if usage.total is None else len(usage.idle),
        **{
            resource: {name: numbers[position] for name, numbers in columns.items()}
            for position, resource in enumerate(("gpu", "cpu", "memory"))
        },
        "nodes": [
            {"name": node.name, **dict(zip(("idleGpu", "idleCpu", "freeMemory"), figures_of(idle), strict=True))}
            for node, idle in usage.idle
        ],
    }


def figures_of(amounts: Amounts | None) -> list[int | float | None]:
    if amounts is None:
        return [None] * 3
    return [from_milli(amounts.gpu_milli), from_milli(amounts.cpu_milli), amounts.memory_bytes]
