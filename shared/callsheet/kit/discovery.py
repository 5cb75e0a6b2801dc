"""Finds services, ours and other people's alike, in the entry-point group `callsheet.services`."""

from importlib.metadata import entry_points
from typing import TYPE_CHECKING, cast

from callsheet.errors import InvalidInput

if TYPE_CHECKING:
    from callsheet.kit.agent_program import AgentProgram
    from callsheet.kit.service import Service

_GROUP = "callsheet.services"
_AGENT = "agent"


def service_names() -> list[str]:
    return sorted(entry_points(group=_GROUP).names - {_AGENT})


def load_service(name: str) -> "Service":
    from callsheet.kit.service import Service

    if name not in service_names():
        raise InvalidInput(f"there is no service {name!r}; the installed ones are {', '.join(service_names())}")
    service = entry_points(group=_GROUP)[name].load()
    if not isinstance(service, Service) or service.name != name:
        raise InvalidInput(f"the entry point {name!r} must be a Service of that name")
    return service


def load_agent() -> "AgentProgram":
    return cast("AgentProgram", entry_points(group=_GROUP)[_AGENT].load())
