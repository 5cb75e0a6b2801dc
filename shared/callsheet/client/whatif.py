"""Asks the placer a what-if question, and collects the scenarios as they are worked out."""

import asyncio
from collections.abc import Callable

from callsheet.client.asking import Asker
from callsheet.model.whatif import AskWhatIf, WhatIf
from callsheet.wire import routes

_FIRST_PAUSE_S = 0.005
_LONGEST_PAUSE_S = 0.25


async def collect(asker: Asker, question: AskWhatIf, on_progress: Callable[[int, int], None] | None) -> WhatIf:
    answer, pause_s = await asker.ask(routes.WHATIF, question), _FIRST_PAUSE_S
    while len(answer.scenarios) < answer.total:
        await asyncio.sleep(pause_s)
        pause_s = min(2 * pause_s, _LONGEST_PAUSE_S)
        page = await asker.ask(routes.WHATIF, question.replace(skip=len(answer.scenarios)))
        if page.at_ms == answer.at_ms:
            answer = page.replace(scenarios=(*answer.scenarios, *page.scenarios))
        else:  # Another placer has taken over, and begun again on a copy of its own.
            answer = page.replace(scenarios=())
        if on_progress:
            on_progress(len(answer.scenarios), answer.total)
    return answer
