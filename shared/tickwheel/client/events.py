"""Iterating over live events. A stream that breaks is opened again where it left off."""

from __future__ import annotations

import asyncio
import random
import time
from collections.abc import AsyncGenerator, Generator, Iterator, Mapping
from typing import Any, Self
from urllib.parse import urlencode

import httpx
import orjson

from tickwheel.client.lazy import replies
from tickwheel.client.planner import Planner, given
from tickwheel.client.refusals import error_of_response
from tickwheel.errors import TickwheelError, Unauthorized, Unavailable

# The planner sends a ping every 15 s.
_SILENCE_SECONDS = 45
_FIRST_PAUSE_SECONDS = 0.05
_LONGEST_PAUSE_SECONDS = 2.0


class Subscription:
    """All that the two kinds of stream share. It does no I/O of its own."""

    def __init__(self, planner: Planner, last_event_id: str | None, **filters: str | None) -> None:
        self.last_event_id = last_event_id
        self._planner = planner
        self._path = f"/events?{urlencode(given(**filters), errors='surrogatepass')}"
        self._unread = b""
        self._give_up_at: float | None = None
        self._pause = _FIRST_PAUSE_SECONDS

    def request(self) -> httpx.Request:
        self._unread, request = b"", self._planner.stream_request(self._path, _SILENCE_SECONDS)
        if self.last_event_id:
            request.headers["Last-Event-ID"] = self.last_event_id
        return request

    def refusal(self, response: httpx.Response) -> TickwheelError:
        return error_of_response(response, self._planner.address.url)

    def read(self, chunk: bytes) -> Iterator[replies.LiveEvent | None]:
        """Yield the events that a chunk completes, with None for a ping."""
        *blocks, self._unread = (self._unread + chunk).split(b"\n\n")
        for block in blocks:
            try:
                fields = dict(line.split(": ", 1) for line in block.decode().split("\n"))
                event = replies.LiveEvent(id=fields["id"], **orjson.loads(fields["data"]))
            except (ValueError, KeyError, TypeError):
                raise TickwheelError(f"{self._planner.address.url} did not answer with Tickwheel's events") from None
            if event.type == "error":
                raise Unauthorized(event.data["message"])
            self.last_event_id, self._give_up_at, self._pause = event.id, None, _FIRST_PAUSE_SECONDS
            yield None if event.type == "ping" else event

    def pause_after(self, cause: Exception | None) -> float:
        """Return the seconds to wait before the next try, or raise once the client's `retry_seconds` have passed."""
        self._give_up_at = self._give_up_at or time.monotonic() + self._planner.retry_seconds
        if time.monotonic() >= self._give_up_at:
            if isinstance(cause, Unavailable):
                raise cause
            raise Unavailable(f"no events from Tickwheel at {self._planner.address.url}: {cause or 'the stream ended'}")
        pause, self._pause = self._pause, min(self._pause * 2, _LONGEST_PAUSE_SECONDS)
        return pause * random.uniform(0.5, 1)


class EventStream:
    """It is open as soon as it is made, so it misses nothing that happens later."""

    def __init__(self, subscription: Subscription, http_options: Mapping[str, Any]) -> None:
        self._events = _follow(subscription, http_options)
        self._first = next(self._events)

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> replies.LiveEvent:
        event, self._first = self._first, None
        return event or next(filter(None, self._events))

    def close(self) -> None:
        self._events.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class AsyncEventStream:
    """It is opened by `async with`, or else by the first step of `async for`."""

    def __init__(self, subscription: Subscription, http_options: Mapping[str, Any]) -> None:
        self._events = _follow_async(subscription, http_options)
        self._first: replies.LiveEvent | None = None

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> replies.LiveEvent:
        event, self._first = self._first, None
        while event is None:
            event = await anext(self._events)
        return event

    async def close(self) -> None:
        await self._events.aclose()

    async def __aenter__(self) -> Self:
        self._first = await anext(self._events)
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()


def _follow(
    subscription: Subscription, http_options: Mapping[str, Any]
) -> Generator[replies.LiveEvent | None, None, None]:
    """A stream has a connection of its own, so that it takes none from the client's requests."""
    with httpx.Client(**http_options) as http:
        while True:
            cause = None
            try:
                response = http.send(subscription.request(), stream=True)
                try:
                    if not response.is_success:
                        response.read()
                        raise subscription.refusal(response)
                    for chunk in response.iter_bytes():
                        yield from subscription.read(chunk)
                finally:
                    response.close()
            except (httpx.RequestError, Unavailable) as error:
                cause = error
            time.sleep(subscription.pause_after(cause))


async def _follow_async(
    subscription: Subscription, http_options: Mapping[str, Any]
) -> AsyncGenerator[replies.LiveEvent | None, None]:
    async with httpx.AsyncClient(**http_options) as http:
        while True:
            cause = None
            try:
                response = await http.send(subscription.request(), stream=True)
                try:
                    if not response.is_success:
                        await response.aread()
                        raise subscription.refusal(response)
                    async for chunk in response.aiter_bytes():
                        for event in subscription.read(chunk):
                            yield event
                finally:
                    await response.aclose()
            except (httpx.RequestError, Unavailable) as error:
                cause = error
            await asyncio.sleep(subscription.pause_after(cause))
