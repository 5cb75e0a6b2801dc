"""Dead letters."""

from callsheet.json_views.values import Json, utc
from callsheet.model.failures import DeadLetter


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
