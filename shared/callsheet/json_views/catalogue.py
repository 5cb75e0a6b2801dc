"""Pools, queues, series and product templates: their manifests, and how they stand."""

from callsheet.json_views.nodes import manifest_fields
from callsheet.json_views.values import Json, utc
from callsheet.manifest import to_document
from callsheet.manifest.writing import write_amounts
from callsheet.model.launch import ProductTemplate
from callsheet.model.queue import QueueStatus
from callsheet.model.series import SeriesStatus
from callsheet.model.status import PoolStatus
from callsheet.model.units import from_milli


def pool_json(status: PoolStatus) -> Json:
    return manifest_fields(status.pool) | {
        "nodes": status.nodes,
        "reachableNodes": status.reachable_nodes,
        "usableCapacity": from_milli(status.usable_capacity_milli),
        "reservedCapacity": from_milli(status.reserved_capacity_milli),
        "gpus": status.cards,
        "reservedGpus": from_milli(status.reserved_cards_milli),
        "waiting": status.waiting,
    }


def template_json(template: ProductTemplate) -> Json:
    return to_document(template)


def queue_json(status: QueueStatus) -> Json:
    return manifest_fields(status.queue) | {
        "usage": write_amounts(dict.fromkeys(status.queue.quota, 0) | status.usage),
        "borrowed": write_amounts(dict.fromkeys(status.queue.quota, 0) | status.borrowed),
        "lendable": write_amounts(status.lendable),
        "admitted": status.admitted,
        "pending": status.pending,
    }


def series_json(status: SeriesStatus) -> Json:
    return manifest_fields(status.series) | {"nextStart": utc(status.next_start_ms), "occurrences": status.phases}
