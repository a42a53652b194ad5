"""A bound on the bytes of the requests and replies that a planner holds at once."""

import asyncio
from contextlib import suppress

from starlette.types import ASGIApp, Message, Receive, Scope, Send

from tickwheel.errors import Unavailable
from tickwheel.internal.model.settings import Settings

# Up to this size, a request or reply is not counted, so nothing can keep it waiting.
SMALL_BYTES = 64 * 1024
# Up to this size, which covers any one job, it may use half as much room again. Large ones cannot take that.
MEDIUM_BYTES = 1024 * 1024
_SCOPE_KEY = "tickwheel.share"


class InFlight:
    def __init__(self, settings: Settings) -> None:
        self.most = settings.max_bytes_in_flight
        self.wait_seconds = settings.http_timeout_seconds / 6
        self.used = 0
        self.freed = asyncio.Event()


class Share:
    """The bytes that one request holds."""

    def __init__(self, all: InFlight) -> None:
        self._all = all
        self._size = 0

    async def grow_to(self, size: int) -> None:
        """Wait a while for room, or raise `Unavailable`."""
        if not self._fits(size):
            with suppress(TimeoutError):
                async with asyncio.timeout(self._all.wait_seconds):
                    while not self._fits(size):
                        self._all.freed.clear()
                        await self._all.freed.wait()
        self.grow_now(size)

    def grow_now(self, size: int) -> None:
        if not self._fits(size):
            raise Unavailable(
                f"the planner holds {self._all.used:,} bytes of other requests and replies, and has no room for this "
                "one (TICKWHEEL_MAX_BYTES_IN_FLIGHT); try again"
            )
        if size > max(self._size, SMALL_BYTES):
            self.set(size)

    def set(self, size: int) -> None:
        if size < self._size:
            self._all.freed.set()
        self._all.used += size - self._size
        self._size = size

    def _fits(self, size: int) -> bool:
        others, most = self._all.used - self._size, self._all.most
        if size <= max(self._size, SMALL_BYTES) or not others:
            return True
        return others + size <= (most if size > MEDIUM_BYTES else most * 1.5)


def share_of(scope: Scope) -> Share:
    share: Share = scope[_SCOPE_KEY]
    return share


def count_bytes_in_flight(app: ASGIApp, in_flight: InFlight) -> ASGIApp:
    """Give each request a share, which lasts until its reply has left."""

    async def serve(scope: Scope, receive: Receive, send: Send) -> None:
        share = scope[_SCOPE_KEY] = Share(in_flight)

        async def send_counted(message: Message) -> None:
            if len(body := message.get("body", b"")) > SMALL_BYTES:
                share.set(len(body))
                if not message.get("more_body"):
                    # uvicorn takes a body of any size at once, and waits for the client only before the next message.
                    await send({**message, "more_body": True})
                    message = {"type": "http.response.body"}
            await send(message)

        try:
            await app(scope, receive, send_counted)
        finally:
            share.set(0)

    return serve
