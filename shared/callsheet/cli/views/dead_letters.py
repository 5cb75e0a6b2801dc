"""Dead letters."""

from callsheet.cli.views.times import local
from callsheet.model.failures import DeadLetter

HEADERS = ("DEAD LETTER", "FAILED", "ERROR")


def letter_row(letter: DeadLetter) -> list[str]:
    return [letter.key, local(letter.at_ms), letter.error]
