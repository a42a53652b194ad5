"""Letting a refusal reach a client that is still sending.

Closing a socket with unread data resets the connection, and a client that writes its whole request before it reads then
sees a broken pipe instead of the 413 or 401. On a connection that stays open, uvicorn discards the rest by itself.
"""

import asyncio
from contextlib import suppress

from starlette.types import ASGIApp, Message, Receive, Scope, Send

_LINGER_SECONDS = 10


def linger_before_closing(app: ASGIApp) -> ASGIApp:
    async def serve(scope: Scope, receive: Receive, send: Send) -> None:
        if _will_close(scope):
            exchange = _Exchange(receive, send)
            receive, send = exchange.receive, exchange.send
        await app(scope, receive, send)

    return serve


def _will_close(scope: Scope) -> bool:
    return scope["http_version"] == "1.0" or any(
        name == b"connection" and b"close" in value.lower() for name, value in scope["headers"]
    )


class _Exchange:
    def __init__(self, receive: Receive, send: Send) -> None:
        self._receive = receive
        self._send = send
        self._has_more = True

    async def receive(self) -> Message:
        message = await self._receive()
        self._has_more = message.get("more_body", False)
        return message

    async def send(self, message: Message) -> None:
        if self._has_more and message["type"] == "http.response.body" and not message.get("more_body"):
            # The whole reply goes out at once; only the closing waits.
            await self._send({**message, "more_body": True})
            with suppress(TimeoutError):
                async with asyncio.timeout(_LINGER_SECONDS):
                    while self._has_more:
                        await self.receive()
            message = {"type": "http.response.body"}
        await self._send(message)
