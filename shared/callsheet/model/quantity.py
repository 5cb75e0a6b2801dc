"""Decimal numbers and Kubernetes quantities, read exactly."""

import math
import re
from fractions import Fraction

_MAX_LENGTH = 100
_MAX_EXPONENT = 200
_NUMBER = re.compile(r"([+-]?(?:[0-9]+\.?[0-9]*|\.[0-9]+))(?:[eE]([+-]?[0-9]+)|( ?[A-Za-z]*))")
_NO_DIGITS = re.compile(r"[+-]?\.?(?:[numkMGTPE]|[KMGT]i|[eE](?:\+?[0-9]{1,9}|-0{0,9}[0-9]))?")
_NANO = 10**9
_MAX_BINARY = 2**63 - 1
_SUFFIXES = {suffix: Fraction(1000) ** power for power, suffix in enumerate([*"num", "", *"kMGTPE"], -3)} | {
    f"{letter}i": Fraction(1024) ** power for power, letter in enumerate("KMGTPE", 1)
}


def parse_decimal(text: str) -> Fraction:
    """Read `4`, `0.25` or `1e-3`. Raises ValueError with the cause."""
    number, suffix = _split(text, "a number", "4 or 0.25")
    if suffix:
        raise ValueError(f"{text!r} is not a plain number; write it without a unit, like 4 or 0.25")
    return number


def parse_quantity(text: str, *, needs_digits: bool = False) -> Fraction:
    """Read `4Gi`, `500m` or `1e9` as the Kubernetes API does. Raises ValueError with the cause.

    The API takes most spellings that lack a number, such as `Gi`, for zero. `needs_digits` refuses them.
    """
    if not needs_digits and text.strip() and _NO_DIGITS.fullmatch(text.strip()):
        return Fraction(0)
    number, suffix = _split(text, "a quantity", "512Mi, 1.5Gi or 1e9")
    if suffix in _SUFFIXES:
        size = Fraction(math.ceil(abs(number) * _SUFFIXES[suffix] * _NANO), _NANO)
        if suffix.endswith("i"):
            size = min(size, Fraction(_MAX_BINARY))
        return size if number >= 0 else -size
    letter = suffix.strip()[:1].upper()
    if f"{letter}i" in _SUFFIXES:
        advice = f"write {letter}i for powers of 1024 or {letter.replace('K', 'k')} for powers of 1000, with no space"
    else:
        advice = "use Ki, Mi, Gi or Ti, or k, M, G or T, or none"
    raise ValueError(f"{text!r} has an unknown suffix; {advice}")


def _split(text: str, what: str, examples: str) -> tuple[Fraction, str]:
    found = _NUMBER.fullmatch(text.strip()) if len(text) <= _MAX_LENGTH else None
    if not found:
        raise ValueError(_why_not(text[:40], what, examples))
    number, exponent = Fraction(found[1]), int(found[2] or 0)
    if number and exponent > _MAX_EXPONENT:
        raise ValueError(f"{text!r} is too large; write it like {examples}")
    # A number that is smaller still rounds the same way, and its power of ten would take minutes to work out.
    scale = Fraction(10) ** max(-_MAX_EXPONENT, min(exponent, _MAX_EXPONENT))
    return number * scale, found[3] or ""


def _why_not(text: str, what: str, examples: str) -> str:
    if re.match(r"\s*[+-]?[0-9.]*,[0-9]", text):
        return (
            f"the comma in {text!r} could mark decimals or thousands; "
            "write a point for decimals, and nothing between thousands"
        )
    if text.lower().lstrip("+-.") in ("inf", "infinity", "nan"):
        return f"{text!r} is not finite; write it like {examples}"
    return f"{text!r} is not {what}; write it like {examples}"
