"""Quota against the GPUs that there are."""

from callsheet.check.rules.wording import Findings, gpus
from callsheet.check.snapshot import Snapshot
from callsheet.check.totals import gpu_totals, quota_totals
from callsheet.model.audit import FindingCode
from callsheet.model.units import from_milli


def findings(snapshot: Snapshot) -> Findings:
    cards, quota = gpu_totals(snapshot), quota_totals(snapshot)
    if cards is None or quota is None:
        return
    whole = "cluster" if snapshot.kubernetes else "fleet"
    schedulable = f"the {from_milli(cards.schedulable_milli)} schedulable"
    if quota.nominal_milli > cards.schedulable_milli:
        fact = f"nominal quota is {gpus(quota.nominal_milli)}, more than {schedulable}"
        advice = "Work within its quota may find no GPU. Bring nodes back, or lower the queues' quota."
        yield FindingCode.QUOTA_OVER_SCHEDULABLE, whole, fact, advice
    elif quota.current_milli > cards.schedulable_milli:
        fact = f"with what the slack queue lends, quota is {gpus(quota.current_milli)}, more than {schedulable}"
        advice = f"Lower the slack queue's lending limit by {from_milli(quota.current_milli - cards.schedulable_milli)}"
        advice += ", and check the operator that should adjust it." if snapshot.kubernetes else "."
        yield FindingCode.SLACK_STALE, whole, fact, advice
    excess_milli = quota.nominal_milli + quota.max_slack_milli - cards.total_milli
    fact = f"nominal and slack quota add up to {gpus(cards.total_milli + excess_milli)}"
    fact += f", and the nodes have {from_milli(cards.total_milli)}"
    if excess_milli > 0:
        advice = f"Take {gpus(excess_milli)} from the slack queue's quota, or from another queue's."
        yield FindingCode.QUOTA_OVER_TOTAL, whole, fact, advice
    elif excess_milli < 0 and _quota_binds(snapshot):
        advice = f"No queue can use the rest. Add {gpus(-excess_milli)} to the slack queue's quota, or to another's."
        yield FindingCode.QUOTA_UNDER_TOTAL, whole, fact, advice


def _quota_binds(snapshot: Snapshot) -> bool:
    """Callsheet needs no queues, and a queue there may leave GPUs unlimited."""
    limited = [queue.quota_milli is not None for queue in snapshot.queues]
    return snapshot.kubernetes or (bool(limited) and all(limited))
