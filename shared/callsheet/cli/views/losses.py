"""What the loss of nodes would do."""

from collections import Counter

from callsheet.cli.text import NOTHING, Line, Table, Tinted, counted, listed
from callsheet.cli.views.times import local
from callsheet.model.reasons import ReasonCode
from callsheet.model.units import format_duration
from callsheet.model.whatif import FailureDomain, Impact, LossOutcome, Scenario, WhatIf

_WORST_FIRST = {
    LossOutcome.DARK: "red",
    LossOutcome.DEGRADED: "yellow",
    LossOutcome.RECOVERS: "cyan",
    LossOutcome.UNAFFECTED: "green",
}
_NAMES_SHOWN = 4


def loss_lines(answer: WhatIf) -> list[Line]:
    scenario = answer.scenarios[0]
    rows = [
        [
            each.bundle_id,
            Tinted(outcome.value, colour),
            each.band.value,
            "at once" if each.at_ms == answer.at_ms else local(each.at_ms),
            _detail(each),
        ]
        for outcome, colour in _WORST_FIRST.items()
        for each in scenario.bundles
        if each.outcome is outcome and outcome is not LossOutcome.UNAFFECTED
    ]
    counts = Counter(each.outcome for each in scenario.bundles)
    tally = ", ".join(f"{counts[outcome]} {outcome}" for outcome in _WORST_FIRST if counts[outcome])
    lost = f"{' and '.join(map(str, scenario.lost))} ({counted(scenario.nodes, 'node')})"
    return _above(
        Table("BUNDLE", "OUTCOME", "BAND", "FROM", "DETAIL").lines(rows), f"Without {lost}: {tally or 'no bundles'}."
    )


def each_lines(answer: WhatIf, domain: FailureDomain) -> list[Line]:
    if not answer.scenarios:
        return ["There are no nodes." if domain is FailureDomain.NODE else f"No node names its {domain}."]
    harmful = sorted((each for each in answer.scenarios if each.bundles), key=lambda each: -len(each.dark))
    table = Table(domain.upper(), "NODES", "RECOVERS", "DEGRADED", "DARK", "WOULD GO DARK")
    tried = counted(len(answer.scenarios), "zone" if domain is FailureDomain.AZ else domain.value)
    if points := [each.lost[0].name for each in harmful if each.dark]:
        summary = f"Single points of failure ({len(points)} of {tried}): {listed(points, 2 * _NAMES_SHOWN)}"
    else:
        summary = f"No single point of failure among {tried}."
    return _above(table.lines(map(_scenario_row, harmful)), summary)


def _scenario_row(scenario: Scenario) -> list[str]:
    counts = Counter(each.outcome for each in scenario.bundles)
    return [
        Tinted(scenario.lost[0].name, "red" if scenario.dark else None),
        str(scenario.nodes),
        *(str(counts[outcome]) for outcome in (LossOutcome.RECOVERS, LossOutcome.DEGRADED, LossOutcome.DARK)),
        listed(scenario.dark, _NAMES_SHOWN),
    ]


def _detail(impact: Impact) -> str:
    lost = [each.message for each in impact.reasons if each.code is ReasonCode.NODE_LOST]
    why = [each.message for each in impact.reasons if each.code not in (ReasonCode.NODE_LOST, ReasonCode.DISPLACED)]
    parts = [
        impact.displaced_by and f"makes way for {impact.displaced_by}",
        impact.moved_to and f"moves to {listed(impact.moved_to, _NAMES_SHOWN)}",
        impact.fence_wait_ms and f"starts after a fence of {format_duration(impact.fence_wait_ms)}",
        *([] if impact.displaced_by else lost[:1]),
        *why[:1],
    ]
    return "; ".join(str(part) for part in parts if part) or NOTHING


def _above(table: list[Line], summary: str) -> list[Line]:
    return [*table, "", summary] if table else [summary]
