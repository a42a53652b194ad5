"""Holding a request until its job or workflow has ended.

The script that ends it publishes its id, so Kafka has no part in this. That hint may be lost, so a waiter also looks
now and then.
"""

import asyncio
import re
import time
from collections import defaultdict
from collections.abc import Awaitable, Callable
from typing import TypeVar

from fastapi import Request, Response

from tickwheel.internal.runtime.loops import Alarm
from tickwheel.internal.store import Store
from tickwheel.replies import JobInfo, WorkflowInfo

Info = TypeVar("Info", JobInfo, WorkflowInfo)

_PREFERENCE = re.compile(r"(?:^|,)\s*wait\s*=\s*(\d{1,9}(?:\.\d{1,9})?)\s*(?:$|[,;])", re.ASCII | re.IGNORECASE)
_ENDED = ("completed", "deadletter", "failed", "cancelled", "skipped")
_LONGEST_SECONDS = 30
_LOOK_SECONDS = 2
_POLL_SECONDS = 0.25
_AWAITED_MS = 10_000


class Endings:
    def __init__(self, store: Store, stopping: asyncio.Event) -> None:
        self._store = store
        self._stopping = stopping
        self._alarms: defaultdict[bytes, set[Alarm]] = defaultdict(set)

    async def listen(self) -> None:
        await self._store.shards.listen_for_text("ended", self._wake)

    def wake_all(self) -> None:
        for id in self._alarms:
            self._wake(id)

    async def read(self, request: Request, response: Response, read: Callable[[], Awaitable[Info]]) -> Info:
        """Read at once, unless the request has the header `Prefer: wait=SECONDS`."""
        info, asked = await read(), _PREFERENCE.search(request.headers.get("prefer", ""))
        # The services of format 1 publish no endings.
        if not asked or info.status in _ENDED or not await self._store.format.has_switched():
            return info
        seconds, alarm, id = min(float(asked[1]), _LONGEST_SECONDS), Alarm(), info.id.encode()
        give_up_at = time.monotonic() + seconds
        self._alarms[id].add(alarm)
        was_open = True
        try:
            while info.status not in _ENDED and time.monotonic() < give_up_at and not self._stopping.is_set():
                if is_open := await self._store.feeds.await_ending(info.id, _AWAITED_MS):
                    await alarm.sleep(min(_LOOK_SECONDS, give_up_at - time.monotonic()))
                elif not was_open:
                    # A workflow whose retry is due is stored as ended and shown as pending, and gives no hint.
                    await alarm.sleep(min(_POLL_SECONDS, give_up_at - time.monotonic()))
                info, was_open = await read(), is_open
        finally:
            self._alarms[id].discard(alarm)
            if not self._alarms[id]:
                del self._alarms[id]
        if not self._stopping.is_set():
            response.headers["Preference-Applied"] = f"wait={seconds:g}"
        return info

    def _wake(self, id: bytes) -> None:
        for alarm in self._alarms.get(id, ()):
            alarm.ring()
