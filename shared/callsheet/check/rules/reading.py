"""What could not be read."""

from callsheet.check.rules.wording import Findings, first_few, is_exempt
from callsheet.check.snapshot import Gap, Snapshot
from callsheet.model.audit import FindingCode


def findings(snapshot: Snapshot) -> Findings:
    for listed, gap in snapshot.gaps.items():
        if gap.unread is None or not all(map(is_exempt, gap.unread)):
            yield FindingCode.UNREADABLE, listed.value, describe_gap(gap), gap.advice
    if snapshot.config_problem:
        advice = "Autopilot's usual health labels are assumed. If there is a slack queue, name it with --slack-queue."
        yield FindingCode.CONFIG_UNREADABLE, "cluster", snapshot.config_problem, advice


def describe_gap(gap: Gap) -> str:
    if not gap.read:
        return gap.cause
    if gap.unread is None:
        return f"{gap.cause}, and were read only in {first_few(sorted(gap.read))}"
    return f"{gap.cause} in {first_few(sorted(gap.unread))}"
