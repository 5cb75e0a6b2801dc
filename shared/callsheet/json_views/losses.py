"""What the loss of nodes would do."""

from callsheet.json_views.bundles import reasons_json
from callsheet.json_views.values import Json, utc
from callsheet.model.units import format_duration
from callsheet.model.whatif import FailureDomain, Impact, Scenario, WhatIf


def loss_json(answer: WhatIf) -> Json:
    return {"at": utc(answer.at_ms)} | _scenario_json(answer.scenarios[0])


def each_json(answer: WhatIf, domain: FailureDomain) -> Json:
    return {
        "at": utc(answer.at_ms),
        "each": domain.value,
        "singlePointsOfFailure": [str(each.lost[0]) for each in answer.scenarios if each.dark],
        "scenarios": [_scenario_json(each) for each in answer.scenarios],
    }


def _scenario_json(scenario: Scenario) -> Json:
    return {
        "lose": [str(loss) for loss in scenario.lost],
        "nodes": scenario.nodes,
        "bundles": [_impact_json(each) for each in scenario.bundles],
    }


def _impact_json(impact: Impact) -> Json:
    return {
        "bundleId": impact.bundle_id,
        "outcome": impact.outcome.value,
        "band": impact.band.value,
        "from": utc(impact.at_ms),
        "movedTo": list(impact.moved_to),
        "fenceWait": format_duration(impact.fence_wait_ms) if impact.fence_wait_ms else None,
        "displacedBy": impact.displaced_by,
        "reasons": reasons_json(impact.reasons),
    }
