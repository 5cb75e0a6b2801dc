"""Pools and product templates: their manifests, and a line for each."""

from callsheet.cli.output import Json
from callsheet.cli.text import listed
from callsheet.cli.views.nodes import manifest_fields, share
from callsheet.manifest import to_document
from callsheet.model.launch import ProductTemplate
from callsheet.model.status import PoolStatus
from callsheet.model.units import from_milli

POOL_HEADERS = ("POOL", "STRATEGY", "NODES", "CAPACITY", "GPUS", "WAITING")
TEMPLATE_HEADERS = ("TEMPLATE", "VERSION", "LAUNCH", "PARAMETERS")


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


def pool_row(status: PoolStatus) -> list[str]:
    return [
        status.pool.name,
        status.pool.strategy.value,
        f"{status.reachable_nodes}/{status.nodes}",
        share(status.reserved_capacity_milli, status.usable_capacity_milli),
        share(status.reserved_cards_milli, 1000 * status.cards),
        str(status.waiting),
    ]


def template_json(template: ProductTemplate) -> Json:
    return to_document(template)


def template_row(template: ProductTemplate) -> list[str]:
    parameters = (each.name if each.default is None else f"{each.name}={each.default}" for each in template.parameters)
    return [template.name, template.version, template.launch.kind.value, listed(parameters)]
