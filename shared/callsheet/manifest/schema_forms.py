"""The forms of values, in JSON Schema. Each admits what the reader takes, and offers an editor only the usual spelling.

Editors read YAML with types, so text may arrive as a number or a flag.
"""

from collections.abc import Iterable
from typing import Any

from callsheet.manifest.shapes import snake_case
from callsheet.model.base import NAME_PATTERN

Schema = dict[str, Any]

_NUMBER = r"^\s*\+?[0-9.]"
TEXT: Schema = {"type": ["string", "number", "boolean"]}
NAME: Schema = TEXT | {"pattern": NAME_PATTERN}
AMOUNT: Schema = {"type": ["number", "string"], "minimum": 0, "pattern": _NUMBER + r"[0-9.eE+-]*\s*$"}
WHOLE: Schema = AMOUNT | {"type": ["integer", "string"]}
MEMORY: Schema = AMOUNT | {"pattern": _NUMBER + r"[0-9.eE+-]*([KMGTPE]i|[numkMGTP])?\s*$", "examples": ["4Gi"]}
DURATION: Schema = {
    "type": ["string", "integer"],
    "maximum": 0,
    "pattern": r"^(0|\s*([0-9.]+ ?(ms|[wdhms]) ?)+\s*)$",
    "examples": ["90s", "1h30m"],
}
TIME: Schema = {"type": "string", "pattern": r"^\s*(\+|[0-9]{4}[-/]|[nN][oO][wW]\s*$)", "examples": ["+10m"]}
TEXTS: Schema = {"type": "object", "additionalProperties": {"type": [*TEXT["type"], "null"]}}


def spellings_of(words: Iterable[str]) -> Schema:
    """In any letter case, with any `-` and `_`."""
    forms = ("[-_]*".join(f"[{letter.lower()}{letter.upper()}]" for letter in word) for word in words)
    return {"type": "string", "pattern": rf"^\s*({'|'.join(forms)})\s*$"}


def choice(words: Iterable[str], *also: str) -> Schema:
    offered = list(map(str, words))
    return either({"enum": offered}, spellings_of([*offered, *also]))


def either(*forms: Schema) -> Schema:
    return {"anyOf": list(forms)}


def list_of(item: Schema) -> Schema:
    """One value may stand for a list of one."""
    return either({"type": "array", "items": item}, item | {"not": {"type": "object"}})


def mappings(item: Schema) -> Schema:
    return {"type": "array", "items": item}


def ref(name: str) -> Schema:
    return {"$ref": f"#/definitions/{name}"}


def mapping(*required: str, **keys: tuple[Schema, str]) -> Schema:
    """Each key has its form and its meaning. One that is not required may be null, and any may be in snake_case."""
    forms = {
        name: either(form, *[{"type": "null"}] * (name not in required)) | {"description": meaning}
        for name, (form, meaning) in ((name.removesuffix("_"), each) for name, each in keys.items())
    }
    needed = [{"if": {"required": [snake_case(name)]}, "else": {"required": [name]}} for name in required]
    return {
        "type": "object",
        "properties": forms,
        "patternProperties": {f"^{snake_case(name)}$": form for name, form in forms.items() if not name.islower()},
        "additionalProperties": False,
    } | ({"allOf": needed} if needed else {})


FLAG = either({"type": "boolean"}, spellings_of(["true", "false", "yes", "no", "on", "off"]))
