"""A job's launch, and the kind ProductTemplate."""

from typing import Any

from callsheet.manifest import times, values
from callsheet.manifest.shapes import Invalid, Key, Scope, Shape, as_mapping, is_absent, list_of
from callsheet.model.launch import (
    Launch,
    LaunchKind,
    Parameter,
    ParameterType,
    ProductTemplate,
    ReadyCheck,
    Restart,
    TemplateRef,
)
from callsheet.model.launch_rules import RESERVED_TAG_PREFIX

_STOP_TAG = "__stopDateTime"
_KIND_BY_FIELD = {
    "ref": LaunchKind.PRODUCT_TEMPLATE,
    "image": LaunchKind.CONTAINER,
    "command": LaunchKind.COMMAND,
    "parameters": LaunchKind.PRODUCT_TEMPLATE,
    "args": LaunchKind.CONTAINER,
    "volumes": LaunchKind.CONTAINER,
    "ports": LaunchKind.CONTAINER,
}
_STAND_IN_WORDS = (values.UNNAMED,)
_texts = list_of(values.text)
_port = values.whole(1, 65_535)


def _words(value: Any, scope: Scope) -> tuple[str, ...]:
    if isinstance(value, str) and len(value.split()) > 1:
        hint = "no shell splits it: write [ffmpeg, -i, in.ts], or [sh, -c, '...'] for a shell"
        raise Invalid("it must be a list of words, and is one text", hint)
    return _texts(value, scope)


_READY_CHECK = Shape(
    dict.fromkeys(("tcp", "port", "tcpPort"), Key("port", _port, stand_in=1))
    | dict.fromkeys(("http", "path", "httpPath"), Key("http_path", values.text))
    | {"command": Key("command", _words, stand_in=_STAND_IN_WORDS)}
)
_REF_KEYS = {
    "name": Key("name", values.name, "abr-ladder", values.UNNAMED),
    "version": Key("version", values.name, "1", values.UNNAMED),
}
_REF = Shape(_REF_KEYS)


def _ready_check(value: Any, scope: Scope) -> ReadyCheck:
    if isinstance(value, str) and value.isdigit():
        return ReadyCheck(port=_port(value, scope))
    return ReadyCheck(**_READY_CHECK.fields(value, scope))


def _ref(value: Any, scope: Scope) -> TemplateRef:
    if isinstance(value, str) and "@" in value:
        name, _, version = value.partition("@")
        return TemplateRef(name=values.name(name, scope), version=values.name(version, scope))
    return TemplateRef(**_REF.fields(value, scope))


_LAUNCH = Shape(
    {
        "kind": Key("kind", values.choice(LaunchKind)),
        "command": Key("command", _words, stand_in=_STAND_IN_WORDS),
        "image": Key("image", values.filled_text, stand_in=values.UNNAMED),
        "args": Key("args", _words),
        "volumes": Key("volumes", _texts),
        "ports": Key("ports", _texts),
        "ref": Key("ref", _ref, stand_in=TemplateRef(name=values.UNNAMED, version=values.UNNAMED)),
        "parameters": Key("parameters", values.text_mapping),
        "env": Key("env", values.text_mapping),
        "tags": Key("tags", values.text_mapping),
        "restart": Key("restart", values.choice(Restart)),
        "stopGrace": Key("stop_grace_ms", times.duration),
        "readyCheck": Key("ready_check", _ready_check),
        "startDateTime": Key("start", times.moment),
        "stopDateTime": Key("stop", times.moment),
    }
)


def read_launch(value: Any, scope: Scope) -> Launch:
    """The launch still has its reserved tags: what they mean depends on the rest of the bundle."""
    fields = _LAUNCH.fields(value, scope)
    if "kind" not in fields:
        meant = (field for field in _KIND_BY_FIELD if field in fields or scope.path(field) in scope.unread)
        fields["kind"] = next(map(_KIND_BY_FIELD.get, meant), LaunchKind.HOLD)
    return Launch(**fields)


def has_reserved_tags(launch: Launch | None) -> bool:
    return launch is not None and any(tag.startswith(RESERVED_TAG_PREFIX) for tag in launch.tags)


def without_reserved_tags(launch: Launch, scope: Scope, steps: tuple[str | int, ...], *, takes_stop: bool) -> Launch:
    """`steps` lead to the launch. With `takes_stop`, `__stopDateTime` becomes its stop if it has none."""
    tags, stop = {}, launch.stop
    scope.steps += steps
    for tag, value in launch.tags.items():
        if not tag.startswith(RESERVED_TAG_PREFIX):
            tags[tag] = value
        elif tag != _STOP_TAG:
            scope.warn("tags that begin with __ are reserved, so it is dropped", "rename it to keep it", "tags", tag)
        elif stop or not takes_stop:
            scope.warn("it is dropped: it counts only on a job with no other stop time", "remove it", "tags", tag)
        else:
            scope.spellings[scope.path("stopDateTime")] = scope.path("tags", tag)
            stop = scope.read(f"tags.{tag}", times.moment, value)
    del scope.steps[-len(steps) :]
    return launch.replace(tags=tags, stop=stop)


_parameter_type = values.choice(
    ParameterType,
    str=ParameterType.STRING,
    int=ParameterType.INTEGER,
    float=ParameterType.NUMBER,
    bool=ParameterType.BOOLEAN,
)
_PARAMETER_KEYS = {"type": Key("type", _parameter_type), "default": Key("default", values.text)}
_KEYED_PARAMETER = Shape(_PARAMETER_KEYS)
_listed_parameters = list_of(
    Shape({"name": Key("name", values.name, "bitrate", values.UNNAMED)} | _PARAMETER_KEYS).into(Parameter),
    stand_in=Parameter(name=values.UNNAMED),
)


def _parameters(value: Any, scope: Scope) -> tuple[Parameter, ...]:
    if not isinstance(value, dict):
        return _listed_parameters(value, scope)
    parameters = []
    for position, (key, raw) in enumerate(as_mapping(value, scope, "").items()):
        scope.spellings[scope.path(position)] = scope.path(key)
        name = scope.read(key, values.name, key) or values.UNNAMED
        fields = None if is_absent(raw) else scope.read(key, _KEYED_PARAMETER.fields, raw)
        parameters.append(Parameter(name=name, **fields or {}))
    return tuple(parameters)


_TEMPLATE = Shape(
    _REF_KEYS
    | {
        "parameters": Key("parameters", _parameters),
        "launch": Key("launch", read_launch, "{command: [encode, '${bitrate}']}", Launch(kind=LaunchKind.HOLD)),
    },
    ignored=("kind",),
)


def read_template(document: Any, scope: Scope) -> ProductTemplate:
    scope.zone = None
    fields = _TEMPLATE.fields(document, scope)
    fields["launch"] = without_reserved_tags(fields["launch"], scope, ("launch",), takes_stop=False)
    return ProductTemplate(**fields)
