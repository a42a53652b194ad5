"""A pool of connections for `AsyncClient`.

httpx's own pool polls every connection and walks every waiting request several times a request, so it gets slower as
more tasks use it. Here each connection has an httpx client to itself.
"""

import asyncio
from typing import Any

import httpx

_MOST_CONNECTIONS = 100


class AsyncPool:
    def __init__(self, **http_options: Any) -> None:
        self._closed = False
        self._http_options = http_options
        self._turns = asyncio.Semaphore(_MOST_CONNECTIONS)
        self._idle: list[httpx.AsyncClient] = []

    async def send(self, request: httpx.Request) -> httpx.Response:
        async with self._turns:
            http = self._idle.pop() if self._idle else httpx.AsyncClient(**self._http_options)
            try:
                return await http.send(request)
            finally:
                self._idle.append(http)
                if self._closed:
                    await self.close()

    async def close(self) -> None:
        """Close the idle connections now, and each of the others once its request has ended."""
        self._closed = True
        while self._idle:
            await self._idle.pop().aclose()
