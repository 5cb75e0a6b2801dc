from fractions import Fraction

import pytest

from callsheet.model.quantity import parse_decimal, parse_quantity

QUANTITIES = {
    "0": 0,
    "1.": 1,
    ".5": Fraction(1, 2),
    "+4": 4,
    "-2Ki": -2048,
    "1.5Gi": 3 << 29,
    "1Ei": 1 << 60,
    "1k": 1000,
    "1E": 10**18,
    "1E3": 1000,
    "1e-3": Fraction(1, 1000),
    "5n": Fraction(5, 10**9),
    "5u": Fraction(5, 10**6),
    "1288490188800m": Fraction(6 << 30, 5),
    "0e999999999": 0,
    "-0.1n": Fraction(-1, 10**9),
    "9Ei": 2**63 - 1,
    "Gi": 0,
}


@pytest.mark.parametrize(("text", "expected"), QUANTITIES.items())
def test_a_quantity_is_exact(text, expected):
    assert parse_quantity(text) == expected


REFUSED = {
    "1K": "Ki for powers of 1024 or k for",
    "4GB": "Gi for powers of 1024 or G for",
    "4 Gi": "no space",
    "4x": "unknown suffix",
    "1e3Ki": "not a quantity",
    "Ei": "not a quantity",
    "": "not a quantity",
    "1_000": "not a quantity",
    "\N{ARABIC-INDIC DIGIT FOUR}": "not a quantity",
    "1,5Gi": "comma",
    ".inf": "not finite",
    "NaN": "not finite",
    "1e999999999": "too large",
}


@pytest.mark.parametrize(("text", "cause"), REFUSED.items())
def test_a_bad_quantity_names_its_cause(text, cause):
    with pytest.raises(ValueError, match=cause):
        parse_quantity(text)


def test_a_forgotten_number_can_be_refused():
    with pytest.raises(ValueError, match="not a quantity"):
        parse_quantity("Gi", needs_digits=True)


def test_a_vanishing_number_stays_above_zero():
    assert 0 < parse_decimal("1e-999999999") < Fraction(1, 10**100)


def test_a_decimal_takes_no_unit():
    with pytest.raises(ValueError, match="without a unit"):
        parse_decimal("500m")
