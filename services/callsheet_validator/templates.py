"""Lists the stored product templates."""

from callsheet.errors import NotFound
from callsheet.model.launch import ProductTemplate
from callsheet.model.requests import Lookup, TemplateList
from callsheet.store.interface import Store, pages


async def list_templates(store: Store, request: Lookup) -> TemplateList:
    stored = {template.key: template async for page in pages(store, ProductTemplate) for template in page}
    found = tuple(each for key, each in sorted(stored.items()) if request.name in (None, key, each.name))
    if request.name and not found:
        raise NotFound(f"there is no template {request.name!r}")
    return TemplateList(templates=found)
