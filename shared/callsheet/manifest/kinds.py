"""The kinds of document. A new kind is a row in `_APPLICABLE`, a field of `Manifests` and a writer."""

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

from callsheet.manifest import times, values
from callsheet.manifest.bundles import read_bundle
from callsheet.manifest.launches import read_template
from callsheet.manifest.nodes import read_node, read_pool
from callsheet.manifest.queues import read_queue
from callsheet.manifest.series import read_series
from callsheet.manifest.shapes import Invalid, Key, Reader, Scope, Shape, as_written, describe, is_absent
from callsheet.model import rules
from callsheet.model.findings import Finding, nearest
from callsheet.model.launch import Moment
from callsheet.model.problems import Problem
from callsheet.model.script import Action, Cue
from callsheet.model.series_rules import series_problems


class Kind(NamedTuple):
    name: str
    collection: str
    """Its field in `Manifests`."""
    id_keys: tuple[tuple[str, str], ...]
    """The key and the attribute of each part of its id."""
    read: Reader[Any]
    rules: Callable[[Any], list[Problem]]

    def id_of(self, model: Any, scope: Scope) -> str | None:
        """None where the kind has no id, or this one could not be read."""
        if not self.id_keys or (scope.unread and any(key in scope.unread for key, _ in self.id_keys)):
            return None
        return "@".join([getattr(model, attribute) for _, attribute in self.id_keys])


def read_document(document: Any, scope: Scope, read_kind: Reader[Kind]) -> tuple[Kind, Any]:
    """The model may hold stand-ins: it is good only if `scope` has no errors."""
    if not isinstance(document, dict):
        raise Invalid(f"a document must be a mapping, and this is {describe(document)}", "start it like kind: Bundle")
    if is_absent(document.get("kind")):
        slip = nearest("kind", (key for key in document if key != "kind"), cutoff=0.75)
        hint = f"write kind for {slip[:40]!r}" if slip else "write it like kind: Bundle"
        scope.report("it is required", hint, "kind")
        raise Invalid
    if not (kind := scope.read("kind", read_kind, document["kind"])):
        raise Invalid
    model = kind.read(document, scope)
    report_rules(kind.rules(model), scope)
    return kind, model


def report_rules(problems: Iterable[Problem], scope: Scope) -> None:
    """Note what the rules found, unless it is about a stand-in."""
    for problem in problems:
        path = as_written(".".join(filter(None, (scope.path(), problem.field))), scope.spellings)
        if not scope.is_unread(path):
            scope.errors.append(Finding(path, problem.message, problem.hint))


def kind_reader(*kinds: Kind) -> Reader[Kind]:
    return values.one_of({kind.name: kind for kind in kinds})


NODE = Kind("Node", "nodes", (("nodeId", "node_id"),), read_node, rules.node_problems)
BUNDLE = Kind("Bundle", "bundles", (("bundleId", "bundle_id"),), read_bundle, rules.bundle_problems)
SERIES = Kind("Series", "series", (("seriesId", "series_id"),), read_series, series_problems)
_APPLICABLE = (
    BUNDLE,
    SERIES,
    NODE,
    Kind("Pool", "pools", (("name", "name"),), read_pool, rules.pool_problems),
    Kind("Queue", "queues", (("name", "name"),), read_queue, rules.queue_problems),
    Kind(
        "ProductTemplate",
        "templates",
        (("name", "name"), ("version", "version")),
        read_template,
        rules.template_problems,
    ),
)
_applicable_kind = kind_reader(*_APPLICABLE)


def _applied(value: Any, scope: Scope) -> Any:
    zone = scope.zone
    try:
        return read_document(value, scope, _applicable_kind)[1]
    finally:
        scope.zone = zone


_OPERANDS = {
    "nodeId": Key("node_id", values.name),
    "bundleId": Key("bundle_id", values.name),
    "by": Key("by_ms", times.positive_duration),
    "force": Key("force", values.flag),
    "manifest": Key("manifest", _applied),
}
_OPTIONAL_OPERANDS = {"force"}
_OPERANDS_OF = {
    Action.NODE_DOWN: ("nodeId",),
    Action.NODE_UP: ("nodeId",),
    Action.CORDON: ("nodeId",),
    Action.UNCORDON: ("nodeId",),
    Action.DRAIN: ("nodeId", "force"),
    Action.EXTEND: ("bundleId", "by"),
    Action.DELETE: ("bundleId",),
    Action.APPLY: ("manifest",),
}
_EVENT = Shape(
    {
        "at": Key("at", times.moment, "+10m", Moment(ms=0)),
        "action": Key("action", values.choice(Action), "cordon"),
        **_OPERANDS,
    },
    ignored=("kind", "timeZone"),
)


def _read_event(document: dict[str, Any], scope: Scope) -> Cue:
    times.enter_zone(document, scope)
    fields = _EVENT.fields(document, scope)
    if action := fields["action"]:
        wanted = _OPERANDS_OF[action]
        needed = set(wanted) - _OPTIONAL_OPERANDS
        for name, key in _OPERANDS.items():
            if name not in wanted and key.attribute in fields:
                scope.report(f"it does not belong to the action {action}", f"give {' and '.join(wanted)} only", name)
            elif name in needed and key.attribute not in fields and not scope.is_unread(scope.path(name)):
                scope.report(f"the action {action} needs it", f"add {name}", name)
    return Cue(**fields)


KINDS = (*_APPLICABLE, Kind("Event", "cues", (), _read_event, lambda cue: []))
