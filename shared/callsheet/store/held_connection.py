"""One connection that is kept for scripts. The pool's and the client's bookkeeping costs more than a small script."""

import asyncio
from typing import Any

from redis.asyncio import ConnectionPool
from redis.commands.core import AsyncScript
from redis.exceptions import NoScriptError
from redis.exceptions import TimeoutError as RedisTimeout


class HeldConnection:
    def __init__(self, pool: ConnectionPool, timeout_s: float) -> None:
        self.is_free = True
        self._pool = pool
        self._timeout_s = timeout_s
        # With a timeout of its own, it would start a task for every write.
        options: dict[str, Any] = {**pool.connection_kwargs, "socket_timeout": None}
        self._connection = pool.connection_class(**options)

    async def run(self, script: AsyncScript, argument: bytes) -> Any:
        """Only while it is free. A call that is cut short hangs up, so no later one gets its reply."""
        self.is_free = False
        try:
            async with asyncio.timeout(self._timeout_s):
                await self._pool.ensure_connection(self._connection)
                try:
                    return await self._ask("EVALSHA", script.sha, 0, argument)
                except NoScriptError:
                    return await self._ask("EVAL", script.script, 0, argument)
        except TimeoutError:
            await self._connection.disconnect(nowait=True)
            raise RedisTimeout("Timeout waiting for its answer") from None
        finally:
            self.is_free = True

    async def hang_up(self) -> None:
        """The next call connects again."""
        await self._connection.disconnect(nowait=True)

    async def _ask(self, *command: object) -> Any:
        await self._connection.send_command(*command)
        return await self._connection.read_response()
