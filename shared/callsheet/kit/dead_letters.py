"""Keeps dead letters few, lists them, and tries their work again."""

from collections.abc import Awaitable, Callable, Mapping
from typing import cast

from callsheet.model.events import Event
from callsheet.model.failures import DeadLetter, DeadLetterPage, ListDeadLetters, Retry
from callsheet.model.requests import Done
from callsheet.store.interface import Ref, Store, Unit, Work

MAX_PER_SERVICE = 1000


def crowded_out(letters: Mapping[str, DeadLetter], new: DeadLetter) -> list[Ref]:
    """The service's oldest letters, as far as they must go to make room."""
    own = [each for key, each in letters.items() if each.service == new.service and key != new.key]
    own.sort(key=lambda each: (each.at_ms, each.key), reverse=True)
    return [(DeadLetter, each.key) for each in own[MAX_PER_SERVICE - 1 :]]


async def list_dead_letters(store: Store, request: ListDeadLetters) -> DeadLetterPage:
    page = await store.read(follow={DeadLetter: request.cursor})
    letters = [each.record for _, each in page.changed if isinstance(each.record, DeadLetter)]
    return DeadLetterPage(
        letters=tuple(each.replace(event=each.event and each.event.replace(status=None)) for each in letters),
        next_cursor=page.cursors[DeadLetter] if page.more else None,
    )


async def retry(attempt: Callable[[Event], Awaitable[str | None]] | None, store: Store, request: Retry) -> Done:
    """An event is handled here and now. An object is made due, for whichever replica holds its shard."""
    ref = (DeadLetter, request.key)
    letter = cast("DeadLetter | None", (await store.read([ref])).records[ref].record)
    if letter is None or letter.service != request.service:
        return Done(changed=False)
    if letter.event is None and not request.discard:
        await store.note(letter.service, [Work(letter.shard, letter.kind, letter.name)])
        return Done(changed=True)
    error = await attempt(letter.event) if attempt and letter.event and not request.discard else None
    stamp = (await store.read()).stamp
    left = letter.replace(error=error, at_ms=max(stamp.now_ms, letter.at_ms + 1)) if error else None
    await store.commit(letter.service, stamp, [Unit(writes={ref: left})])
    return Done(changed=True)
