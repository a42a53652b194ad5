"""Connections kept for each event loop, because a socket that one loop opened cannot be used by another."""

import asyncio
import os
from collections.abc import AsyncGenerator, Callable
from concurrent.futures import Future
from contextlib import suppress
from typing import Generic, NamedTuple, Protocol, TypeVar

# Another thread's loop may be blocked, perhaps on the very call that is closing.
_OTHER_LOOP_SECONDS = 5


class Closable(Protocol):
    async def close(self) -> None:
        """This may be called again."""


Connections = TypeVar("Connections", bound=Closable)


class _Kept(NamedTuple, Generic[Connections]):
    connections: Connections
    keeper: AsyncGenerator[None, None]
    pid: int


class PerLoop(Generic[Connections]):
    """One set of connections for each event loop.

    Threads may share it, because each adds only its own loop's entry, and a single step on a dict is atomic.
    """

    def __init__(self) -> None:
        self._kept: dict[asyncio.AbstractEventLoop, _Kept[Connections]] = {}

    async def get(self, make: Callable[[], Connections]) -> Connections:
        """Return the running loop's connections. They close when the loop shuts down, as `asyncio.run` ends."""
        loop = asyncio.get_running_loop()
        if (kept := self._kept.get(loop)) is None:
            self._forget_closed_loops()
            connections = make()
            kept = self._kept[loop] = _Kept(connections, _keep(connections), os.getpid())
            await anext(kept.keeper)
        return kept.connections

    async def close(self) -> None:
        """Close each loop's connections on that loop. A loop that is not running closes them when it next runs."""
        self._forget_closed_loops()
        for loop, kept in self._kept.copy().items():
            if loop is asyncio.get_running_loop():
                await kept.connections.close()
            elif kept.pid == os.getpid():  # after a fork, the others are the parent's
                await _close_on(loop, kept.connections)

    def _forget_closed_loops(self) -> None:
        """Drop closed loops. If one was never shut down, only the garbage collector can now close its sockets."""
        for loop in self._kept.copy():
            if loop.is_closed():
                self._kept.pop(loop, None)


async def _keep(connections: Closable) -> AsyncGenerator[None, None]:
    """Close the connections when the loop ends. A loop's only notice of that is to close its async generators."""
    try:
        yield
    finally:
        await connections.close()


async def _close_on(loop: asyncio.AbstractEventLoop, connections: Closable) -> None:
    closed: Future[None] = Future()
    closed.set_running_or_notify_cancel()  # a timeout below must not cancel this future

    # The coroutine is made on the other loop. If it were made here and never run, Python would warn that it was not
    # awaited.
    def start() -> None:
        loop.create_task(connections.close()).add_done_callback(lambda _: closed.set_result(None))

    with suppress(RuntimeError, TimeoutError):  # a closed loop raises RuntimeError
        loop.call_soon_threadsafe(start)
        if loop.is_running():
            await asyncio.wait_for(asyncio.wrap_future(closed), _OTHER_LOOP_SECONDS)
