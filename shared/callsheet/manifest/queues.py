"""The kind Queue."""

import math
from typing import Any

from callsheet.manifest import values
from callsheet.manifest.shapes import Key, Scope, Shape, as_mapping
from callsheet.model.capabilities import NVIDIA_GPU
from callsheet.model.findings import nearest
from callsheet.model.queue import CAPACITY, CORES, GPU, MEMORY, Queue

_BUILT_IN = (GPU, CAPACITY, CORES, MEMORY)
_total_memory = values.memory(math.floor)


def _resource(key: str, scope: Scope) -> str:
    if key in _BUILT_IN or key == NVIDIA_GPU:
        return GPU if key == NVIDIA_GPU else key
    # A slip would leave the resource that was meant unlimited.
    if meant := nearest(key, _BUILT_IN, cutoff=0.65):
        scope.warn(f"{key[:80]!r} is read as a capability's name", f"did you mean {meant}?")
        return values.filled_text(key, scope)
    return values.capability_name(key, scope)


def _amounts(value: Any, scope: Scope) -> dict[str, int]:
    amounts: dict[str, int] = {}
    for key, raw in as_mapping(value, scope, "write it like {gpu: 8, capacity: 200}").items():
        if not (resource := scope.read(key, _resource, key)):
            continue
        if resource in amounts:
            scope.report("the resource is given twice, in two spellings", "keep one", key)
        elif resource != key:
            scope.spellings[scope.path(resource)] = scope.path(key)
        amounts[resource] = scope.read(key, _total_memory if resource == MEMORY else values.total_amount, raw) or 0
    return amounts


read_queue = Shape(
    {
        "name": Key("name", values.name, "sport", values.UNNAMED),
        "cohort": Key("cohort", values.name, stand_in=values.UNNAMED),
        "quota": Key("quota", _amounts),
        "borrowingLimit": Key("borrowing_limit", _amounts),
        "lendingLimit": Key("lending_limit", _amounts),
        "slack": Key("slack", values.flag),
    },
    ignored=("kind",),
).into(Queue)
