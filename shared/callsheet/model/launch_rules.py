"""Self-contradictions in a launch."""

import re
from collections.abc import Iterator

from callsheet.model.findings import Finding, child_path, under
from callsheet.model.launch import Launch, LaunchKind, ReadyCheck
from callsheet.model.ports import published_ports
from callsheet.model.templates import has_broken_secret, parameter_slots

RESERVED_TAG_PREFIX = "__"

_RUNNING = (LaunchKind.COMMAND, LaunchKind.CONTAINER, LaunchKind.PRODUCT_TEMPLATE)
_KINDS_THAT_TAKE: dict[tuple[str, str], tuple[LaunchKind, ...]] = {
    ("command", "command"): (LaunchKind.COMMAND,),
    ("image", "image"): (LaunchKind.CONTAINER,),
    ("args", "args"): (LaunchKind.CONTAINER,),
    ("volumes", "volumes"): (LaunchKind.CONTAINER,),
    ("ports", "ports"): (LaunchKind.CONTAINER,),
    ("ref", "ref"): (LaunchKind.PRODUCT_TEMPLATE,),
    ("parameters", "parameters"): (LaunchKind.PRODUCT_TEMPLATE,),
    ("env", "env"): _RUNNING,
    ("restart", "restart"): _RUNNING,
    ("stop_grace_ms", "stopGrace"): _RUNNING,
    ("ready_check", "readyCheck"): _RUNNING,
}
_INSTEAD = {
    (LaunchKind.COMMAND, "args"): "put the arguments in command, after the program",
    (LaunchKind.COMMAND, "ports"): "list a command's ports in requirements.requiredPorts",
    (LaunchKind.CONTAINER, "command"): "use args: they follow the image",
}
_NEEDS = {
    LaunchKind.COMMAND: ("command", "list the program and its arguments, like [ffmpeg, -i, in.ts, out.ts]"),
    LaunchKind.CONTAINER: ("image", "name an image, like registry.example/encoder:1.4"),
    LaunchKind.PRODUCT_TEMPLATE: ("ref", "name a template, like {name: abr-ladder, version: 3}"),
}
_ENV_NAME = re.compile(r"[^\W\d][\w.-]*")


def launch_findings(launch: Launch, *, in_template: bool = False) -> Iterator[Finding]:
    yield from _kind_findings(launch)
    yield from _text_findings(launch)
    if launch.command and not launch.command[0].strip():
        yield Finding("command[0]", "the program's name is empty", "start the list with the program")
    if launch.image and re.search(r"^-|\s", launch.image):
        yield Finding("image", f"{launch.image[:40]!r} is not an image", "give only its name, and the rest in args")
    for position, volume in enumerate(launch.volumes):
        if not volume.strip():
            yield Finding(f"volumes[{position}]", "it is empty", "write it like /srv/media:/media:ro")
    for position, mapping in enumerate(launch.ports):
        if not (in_template and parameter_slots(mapping)):
            yield from _mapping_findings(f"ports[{position}]", mapping)
    if launch.ready_check:
        yield from under("readyCheck", _ready_check_findings(launch.ready_check, in_template))


def slot_texts(launch: Launch) -> Iterator[tuple[str, str]]:
    """Every text that may hold a `${...}` slot, after its path."""
    check = launch.ready_check or ReadyCheck()
    for path, text in (("image", launch.image), ("readyCheck.http", check.http_path)):
        if text:
            yield path, text
    lists = {"command": launch.command, "args": launch.args, "volumes": launch.volumes, "ports": launch.ports}
    for path, texts in (*lists.items(), ("readyCheck.command", check.command)):
        for position, text in enumerate(texts):
            yield child_path(path, position), text
    for path, mapping in (("env", launch.env), ("tags", launch.tags)):
        for key, text in mapping.items():
            yield child_path(path, key), text


def _kind_findings(launch: Launch) -> Iterator[Finding]:
    for (attribute, key), kinds in _KINDS_THAT_TAKE.items():
        if launch.kind not in kinds and getattr(launch, attribute) not in (None, (), {}):
            hint = _INSTEAD.get((launch.kind, key), f"remove it, or use kind: {' or '.join(kinds)}")
            what = "a launch that runs nothing" if launch.kind is LaunchKind.HOLD else f"a {launch.kind} launch"
            yield Finding(key, f"it does not belong to {what}", hint)
    if launch.kind in _NEEDS:
        key, hint = _NEEDS[launch.kind]
        if not getattr(launch, key):
            yield Finding(key, f"a {launch.kind} launch needs it", hint)


def _text_findings(launch: Launch) -> Iterator[Finding]:
    # Values are not quoted in these messages: a mistyped slot may sit beside something private.
    for path, text in slot_texts(launch):
        if "\0" in text:
            yield Finding(path, "it holds a NUL character", "remove it: no process can be given one")
        if has_broken_secret(text):
            hint = "write ${secret:NAME}, with letters, digits, -, _ and . in NAME; $${ is a literal ${"
            yield Finding(path, "a ${secret:...} slot has no valid name", hint)
    for name, text in launch.parameters.items():
        if "\0" in text:
            yield Finding(child_path("parameters", name), "it holds a NUL character", "remove it")
    for name in launch.env:
        if not _ENV_NAME.fullmatch(name):
            hint = "start with a letter or _, and go on with letters, digits, _, . and -"
            yield Finding(child_path("env", name), "it is not a variable's name", hint)
    for name in launch.tags:
        if name.startswith(RESERVED_TAG_PREFIX):
            hint = "rename it; for a stop time, set the launch's own"
            yield Finding(child_path("tags", name), "tags that begin with __ are reserved", hint)


def _mapping_findings(path: str, mapping: str) -> Iterator[Finding]:
    try:
        published_ports(mapping)
    except ValueError as error:
        yield Finding.of(path, error, "write it like 8080, 8080:80 or 9000-9003:9000-9003/udp")


def _ready_check_findings(check: ReadyCheck, in_template: bool) -> Iterator[Finding]:
    forms = "write one of {tcp: 9000}, {http: /health, port: 8080} and {command: [...]}"
    if check.command:
        if check.port or check.http_path is not None:
            yield Finding("", "it has both a command and a port or path", forms)
    elif check.port is None:
        yield Finding("port", "a ready check needs a port or a command", forms)
    starts = ("/", "${") if in_template else ("/",)
    path = check.http_path
    if path is not None and (not path.startswith(starts) or re.search(r"\s", path)):
        yield Finding("http", f"{path[:40]!r} is not an HTTP path", "write it like /health, with no host or spaces")
