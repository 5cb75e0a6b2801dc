"""Nodes, with what is reserved on them now."""

from callsheet.json_views.bundles import booking_json
from callsheet.json_views.values import Json, utc
from callsheet.manifest import to_document
from callsheet.model.inventory import Inventory
from callsheet.model.node import Gpu
from callsheet.model.script import Document
from callsheet.model.status import NodeStatus
from callsheet.model.units import from_milli


def node_json(status: NodeStatus) -> Json:
    inventory, node = status.inventory, status.inventory.node
    described = manifest_fields(node)
    return described | {
        "gpus": [
            card_fields | _card_usage(card, inventory)
            for card_fields, card in zip(described["gpus"], node.gpus, strict=True)
        ],
        "reachable": status.reachable,
        "draining": status.draining,
        "drained": status.drained,
        "setAside": status.set_aside,
        "lastSeen": utc(status.last_seen_ms),
        "reservedCapacity": from_milli(inventory.reserved_capacity_milli),
        "reservedCores": len(inventory.reserved_cores),
        "reservedCoreIds": inventory.reserved_cores,
        "reservedMemory": inventory.reserved_memory_bytes,
        "reservedCapabilities": [
            {"entry": position, "name": entry.name, "count": count, "attributes": entry.attributes}
            for position, entry in enumerate(node.capabilities)
            if (count := inventory.reserved_slots(position))
        ],
        "assignedJobs": [{"bundleId": job.bundle_id} | booking_json(job.booking) for job in inventory.jobs],
    }


def manifest_fields(model: Document) -> Json:
    return {key: value for key, value in to_document(model).items() if key != "kind"}


def _card_usage(card: Gpu, inventory: Inventory) -> Json:
    return {
        "reservedCapacity": from_milli(inventory.reserved_on_card_milli(card)),
        "exclusivelyReserved": inventory.held_whole(card),
    }
