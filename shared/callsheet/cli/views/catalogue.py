"""Pools and product templates."""

from callsheet.cli.text import listed
from callsheet.cli.views.nodes import share
from callsheet.model.launch import ProductTemplate
from callsheet.model.status import PoolStatus

POOL_HEADERS = ("POOL", "STRATEGY", "NODES", "CAPACITY", "GPUS", "WAITING")
TEMPLATE_HEADERS = ("TEMPLATE", "VERSION", "LAUNCH", "PARAMETERS")


def pool_row(status: PoolStatus) -> list[str]:
    return [
        status.pool.name,
        status.pool.strategy.value,
        f"{status.reachable_nodes}/{status.nodes}",
        share(status.reserved_capacity_milli, status.usable_capacity_milli),
        share(status.reserved_cards_milli, 1000 * status.cards),
        str(status.waiting),
    ]


def template_row(template: ProductTemplate) -> list[str]:
    parameters = (each.name if each.default is None else f"{each.name}={each.default}" for each in template.parameters)
    return [template.name, template.version, template.launch.kind.value, listed(parameters)]
