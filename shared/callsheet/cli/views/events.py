"""Events."""

from collections.abc import Iterable

from callsheet.cli.text import Line, Table, section
from callsheet.cli.views.times import local
from callsheet.model.events import Event

HEADERS = ("TIME", "EVENT", "NAME", "MESSAGE")


def event_row(event: Event) -> list[str]:
    return [local(event.at_ms), event.type.value, event.name, event.message]


def history_lines(events: Iterable[Event]) -> list[Line]:
    """Of one object, whose name is therefore left out."""
    return section("Events", Table().lines((local(each.at_ms), each.type.value, each.message) for each in events))
