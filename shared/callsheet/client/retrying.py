"""Dead letters: listing them, and waiting for what comes of a retry."""

import asyncio
from collections.abc import Sequence
from enum import StrEnum

from callsheet.client.asking import Asker
from callsheet.model.failures import DeadLetter, ListDeadLetters, Retry
from callsheet.wire import routes

_POLL_S = 0.2


class Retried(StrEnum):
    SUCCEEDED = "succeeded"
    FAILED = "failed"
    WAITING = "waiting"
    """The work is due, and its service has not come to it yet."""
    DISCARDED = "discarded"


async def dead_letters(asker: Asker) -> dict[str, DeadLetter]:
    pages = asker.pages(routes.DEAD_LETTERS, ListDeadLetters())
    found = {letter.key: letter async for page in pages for letter in page.letters}
    return dict(sorted(found.items()))


async def retry(asker: Asker, letters: Sequence[DeadLetter], *, discard: bool) -> list[tuple[DeadLetter, Retried]]:
    for letter in letters:
        await asker.ask(routes.RETRY, Retry(service=letter.service, key=letter.key, discard=discard))
    if discard:
        return [(letter, Retried.DISCARDED) for letter in letters]
    deadline_ms = asker.clock.monotonic_ms() + asker.timeout_ms
    while True:
        left = await dead_letters(asker)
        results = [(left.get(letter.key, letter), _result(letter, left.get(letter.key))) for letter in letters]
        if all(result is not Retried.WAITING for _, result in results) or asker.clock.monotonic_ms() >= deadline_ms:
            return results
        await asyncio.sleep(_POLL_S)


def _result(before: DeadLetter, after: DeadLetter | None) -> Retried:
    if after is None:
        return Retried.SUCCEEDED
    return Retried.WAITING if after.at_ms == before.at_ms else Retried.FAILED
