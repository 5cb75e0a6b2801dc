"""Audits the fleet at intervals. Between rounds it keeps the findings and the totals, and nothing of the fleet."""

import asyncio
import logging
from collections import Counter
from collections.abc import Iterator

from callsheet.check.fleet import LOST, read_fleet
from callsheet.check.rules import audit
from callsheet.check.totals import GpuTotals, QuotaTotals, gpu_totals, quota_totals
from callsheet.client import Client
from callsheet.errors import CallsheetError
from callsheet.kit.view import Surroundings, View
from callsheet.model.audit import AuditFinding, FindingCode, OpenFinding
from callsheet.model.base import Record
from callsheet.model.events import ObjectKind
from callsheet.store.interface import Work
from callsheet.telemetry.metrics import Metric, Sample
from callsheet_auditor.pacing import Pacer

log = logging.getLogger(__name__)

SHARD = "audit"
"""The only one: the replica that leases it makes the rounds."""


class Rounds(View):
    def __init__(self, surroundings: Surroundings) -> None:
        super().__init__(surroundings)
        self.open: dict[str, AuditFinding] = {}
        self.unsettled: dict[str, AuditFinding | None] = {}
        """What the latest round found, where the store says otherwise."""
        self.cards: GpuTotals | None = None
        self.quota: QuotaTotals | None = None
        self.finished_ms: int | None = None
        self._client = Client(surroundings.bus, surroundings.settings)

    @property
    def on_duty(self) -> bool:
        return SHARD in self.surroundings.held_shards()

    def apply(self, old: Record | None, new: Record | None) -> None:
        if isinstance(new, OpenFinding):
            self.open[new.key] = new.finding
        elif isinstance(old, OpenFinding):
            self.open.pop(old.key, None)

    def due(self) -> Iterator[Work]:
        if not self.on_duty:
            self.unsettled.clear()
        return (Work(SHARD, ObjectKind.FINDING, key) for key in list(self.unsettled))

    def next_due_ms(self) -> int | None:
        return 0 if self.unsettled else None

    def samples(self) -> Iterator[Sample]:
        if not self.on_duty:
            return
        counts = Counter(finding.code for finding in self.open.values())
        for code in FindingCode:
            yield Sample(Metric.OPEN_FINDINGS, counts[code], {"code": code.value, "severity": code.severity.value})
        if self.cards and self.quota and self.finished_ms:
            totals = {
                "total": self.cards.total_milli,
                "schedulable": self.cards.schedulable_milli,
                "quota": self.quota.current_milli,
            }
            yield from (Sample(Metric.AUDITED_GPUS, milli / 1000, {"count": name}) for name, milli in totals.items())
            yield Sample(Metric.LAST_AUDIT_TIMESTAMP_SECONDS, self.finished_ms / 1000)

    async def run(self) -> None:
        settings = self.surroundings.settings
        # After a restart of everything, nodes need this long to be heard or lost.
        await asyncio.sleep(min(settings.audit_interval_ms, 2 * settings.node_timeout_ms) / 1000)
        while True:
            try:
                if self.on_duty:
                    await self._make_round()
            except CallsheetError as error:
                log.warning("no audit this time, so the findings stand: %s", error)
            except Exception:
                log.exception("the audit failed")
            await asyncio.sleep(settings.audit_interval_ms / 1000)

    async def _make_round(self) -> None:
        clock = self.surroundings.clock
        pacer = Pacer(self._client, clock, self.surroundings.settings.audit_interval_ms)
        await pacer.rest()
        snapshot = await read_fleet(self._client, pacer.rest)
        found = {finding.key: finding for finding in audit(snapshot)}
        # An aggregator that has just started knows no clock yet, which does not make any of them right.
        unmeasured = {each.name for each in snapshot.nodes if each.clock_skew_ms is None and LOST not in each.blockers}
        closed = (
            key
            for key, finding in self.open.items()
            if key not in found and not (finding.code is FindingCode.CLOCK_SKEW and finding.object in unmeasured)
        )
        self.unsettled = dict.fromkeys(closed) | {key: new for key, new in found.items() if new != self.open.get(key)}
        self.cards, self.quota, self.finished_ms = gpu_totals(snapshot), quota_totals(snapshot), clock.now_ms()
        self.surroundings.wake()
