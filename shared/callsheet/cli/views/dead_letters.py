"""Dead letters."""

from callsheet.cli.output import Json
from callsheet.cli.views.times import local, utc
from callsheet.model.failures import DeadLetter

HEADERS = ("DEAD LETTER", "FAILED", "ERROR")


def letter_json(letter: DeadLetter) -> Json:
    return {
        "id": letter.key,
        "service": letter.service,
        "kind": letter.kind.value,
        "name": letter.name,
        "event": letter.event and letter.event.type.value,
        "time": utc(letter.at_ms),
        "error": letter.error,
    }


def letter_row(letter: DeadLetter) -> list[str]:
    return [letter.key, local(letter.at_ms), letter.error]
