"""The ids of all bundles, in order. The services list bundles as they last changed, and the API lists them by id."""

import bisect
import time

from callsheet.client import Client

_KEPT_S = 60


class Roster:
    def __init__(self) -> None:
        self._ids: list[str] = []
        self._read_s = -float("inf")

    async def after(self, client: Client, cursor: str, count: int) -> list[str]:
        """A first page reads the ids afresh, and the pages that follow it reuse them."""
        began_s, ids = time.monotonic(), self._ids
        if not cursor or began_s - self._read_s > _KEPT_S:
            ids = await client.pages.bundle_ids()
            if began_s > self._read_s:
                self._ids, self._read_s = ids, began_s
        start = bisect.bisect_right(ids, cursor)
        return ids[start : start + count]
