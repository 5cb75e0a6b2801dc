"""Queues, with their use of quota now."""

from collections.abc import Mapping

from callsheet.cli.text import NOTHING, Tinted, listed
from callsheet.model.queue import QueueStatus, show_amount

HEADERS = ("QUEUE", "COHORT", "QUOTA", "USAGE", "BORROWED", "ADMITTED", "PENDING")


def queue_row(status: QueueStatus) -> list[str]:
    queue = status.queue
    is_over = any(status.usage.get(resource, 0) > quota for resource, quota in queue.quota.items())
    return [
        queue.name,
        (queue.cohort or NOTHING) + " (slack)" * queue.slack,
        _amounts(queue.quota) if queue.quota else "unlimited",
        Tinted(_amounts(dict.fromkeys(queue.quota, 0) | status.usage), "yellow" if is_over else None),
        _amounts({resource: amount for resource, amount in status.borrowed.items() if amount}),
        str(status.admitted),
        str(status.pending),
    ]


def _amounts(amounts: Mapping[str, int]) -> str:
    return listed(f"{resource}={show_amount(resource, amount)}" for resource, amount in sorted(amounts.items()))
