"""The ids of all bundles, in order. The services list bundles as they last changed, and the API lists them by id."""

import bisect
import secrets
import time

from callsheet.client import Client

_KEPT_S = 60


class Roster:
    """A cursor is the last id, and a name for its walk through the pages, which may have begun on another replica."""

    def __init__(self) -> None:
        self._ids: list[str] = []
        self._read_s = -float("inf")
        self._walks: dict[str, float] = {}
        """When each first came here. Ids that were read before that may lack a bundle that is older than the walk."""

    async def page(self, client: Client, cursor: str, limit: int) -> tuple[list[str], str | None]:
        """The ids, and the next cursor."""
        last_id, _, walk = cursor.partition("~")
        ids, walk = self._ids, walk or secrets.token_hex(8)
        now_s = time.monotonic()
        self._walks = {each: since_s for each, since_s in self._walks.items() if now_s - since_s < _KEPT_S}
        if self._read_s < self._walks.setdefault(walk, now_s):
            ids = await client.pages.bundle_ids()
            if now_s > self._read_s:
                self._ids, self._read_s = ids, now_s
        start = bisect.bisect_right(ids, last_id)
        shown = ids[start : start + limit]
        return shown, f"{shown[-1]}~{walk}" if start + limit < len(ids) else None
