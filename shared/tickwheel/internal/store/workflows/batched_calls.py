"""Sharing a script call among callers. What arrives during one call goes in the next, so a lone caller never waits."""

import asyncio
import contextvars
from collections.abc import Awaitable, Callable
from typing import Any

_MOST_IN_A_CALL = 500


class BatchedCalls:
    """`call` takes a shard and requests. It may answer only the first few, and is then asked again for the rest."""

    def __init__(self, call: Callable[[int, list[Any]], Awaitable[list[Any]]]) -> None:
        self._call = call
        self._waiting: dict[int, list[tuple[Any, asyncio.Future[Any]]]] = {}
        self._tasks: set[asyncio.Task[None]] = set()

    def ask(self, shard: int, request: Any) -> asyncio.Future[Any]:
        loop = asyncio.get_running_loop()
        if shard not in self._waiting:
            self._waiting[shard] = []
            # The call serves many jobs, so it takes no caller's context.
            self._tasks.add(task := asyncio.Task(self._serve(shard), loop=loop, context=contextvars.Context()))
            task.add_done_callback(self._tasks.discard)
        self._waiting[shard].append((request, answer := loop.create_future()))
        return answer

    async def _serve(self, shard: int) -> None:
        waiting = self._waiting[shard]
        try:
            while waiting:
                answers = await self._call(shard, [request for request, _ in waiting[:_MOST_IN_A_CALL]])
                for (_, future), answer in zip(waiting, answers, strict=False):
                    if not future.done():
                        future.set_result(answer)
                del waiting[: len(answers)]
        except Exception as error:
            for _, future in waiting:
                if not future.done():
                    future.set_exception(error)
        finally:
            del self._waiting[shard]
