"""The kinds Node and Pool."""

import math
from typing import Any

from callsheet.manifest import times, values
from callsheet.manifest.shapes import Key, Scope, Shape, list_of
from callsheet.model.bundle import Band
from callsheet.model.node import MAX_CARDS, MAX_CORES, MAX_ENTRIES, MAX_SLOTS, Capability, Gpu, Node
from callsheet.model.pool import Pool, Strategy

_MAX_DEVICE_ID = 65_535

_GPU = Shape(
    {
        "index": Key("index", values.whole(0, _MAX_DEVICE_ID)),
        "model": Key("model", values.text),
        "totalCapacity": Key("capacity_milli", values.amount(math.floor, least_milli=1)),
    }
)
_CAPABILITY = Shape(
    {
        "name": Key("name", values.capability_name, "norsk.io/decklink", values.UNNAMED),
        "count": Key("count", values.whole(0, MAX_SLOTS)),
        "attributes": Key("attributes", values.text_mapping),
        "ids": Key("ids", list_of(values.filled_text)),
    }
)
_read_cards = list_of(_GPU.fields, MAX_CARDS)


def _gpus(value: Any, scope: Scope) -> tuple[Gpu, ...]:
    return tuple(Gpu(**{"index": position} | card) for position, card in enumerate(_read_cards(value, scope)))


def _capability(value: Any, scope: Scope) -> Capability:
    fields = _CAPABILITY.fields(value, scope)
    return Capability(**{"count": len(fields.get("ids", ())) or 1} | fields)


NODE_KEYS = {
    "nodeId": Key("node_id", values.name),
    "pool": Key("pool", values.name),
    "az": Key("az", values.optional_text),
    "cloud": Key("cloud", values.optional_text),
    "address": Key("address", values.optional_text),
    "labels": Key("labels", values.text_mapping),
    "totalCapacity": Key("capacity_milli", values.total_amount),
    "utilizationCap": Key("utilization_cap_milli", values.amount(math.floor, most_milli=1000)),
    "totalCores": Key("cores", values.whole(0, MAX_CORES)),
    "coreIds": Key("core_ids", list_of(values.whole(0, _MAX_DEVICE_ID), MAX_CORES)),
    "totalMemory": Key("memory_bytes", values.memory(math.floor)),
    "gpus": Key("gpus", _gpus),
    "capabilities": Key("capabilities", list_of(_capability, MAX_ENTRIES)),
    "cordoned": Key("cordoned", values.flag),
}
"""With every key optional."""

_SIZED_KEYS = NODE_KEYS | {"totalCapacity": Key("capacity_milli", values.total_amount, "32", 0)}
_NODE = Shape(_SIZED_KEYS | {"nodeId": Key("node_id", values.name, "edge-1", values.UNNAMED)}, ignored=("kind",))
_PROFILE = Shape({"name": Key("node_id", values.name)} | _SIZED_KEYS, ignored=("kind",))
_read_profiles = list_of(_PROFILE.fields)


def read_node(document: Any, scope: Scope) -> Node:
    return _node(_NODE.fields(document, scope))


def _node(fields: dict[str, Any]) -> Node:
    return Node(**{"cores": len(fields.get("core_ids", ()))} | fields)


def _profiles(value: Any, scope: Scope) -> tuple[Node, ...]:
    profiles = enumerate(_read_profiles(value, scope), 1)
    return tuple(_node({"node_id": f"profile-{number}"} | fields) for number, fields in profiles)


read_pool = Shape(
    {
        "name": Key("name", values.name, "prod", values.UNNAMED),
        "strategy": Key("strategy", values.choice(Strategy)),
        "preemptibleBands": Key("preemptible_bands", list_of(values.choice(Band))),
        "maxLoad": Key("max_load_milli", values.amount(math.floor, least_milli=1, most_milli=1000)),
        "minRunTime": Key("min_run_ms", times.duration),
        "holdAfter": Key("hold_after_ms", times.duration),
        "nodeProfiles": Key("node_profiles", _profiles),
    },
    ignored=("kind",),
).into(Pool)
