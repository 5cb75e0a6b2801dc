"""What the rules share."""

from collections.abc import Iterator

from callsheet.model.audit import FindingCode
from callsheet.model.units import from_milli

Findings = Iterator[tuple[FindingCode, str, str, str]]
"""Code, object, fact and advice."""


def is_exempt(namespace: str) -> bool:
    return namespace.startswith("openshift-")


def amount(milli: int, noun: str) -> str:
    return f"{from_milli(milli)} {noun}{'s' * (milli != 1000)}"


def gpus(milli: int) -> str:
    return amount(milli, "GPU")


def first_few(items: list[str], separator: str = ", ", limit: int = 3) -> str:
    return separator.join(items[:limit]) + (f" and {len(items) - limit} more" if len(items) > limit else "")
