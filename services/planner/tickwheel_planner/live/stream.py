"""One client's stream of events, whether it travels as server-sent events or over a WebSocket."""

import asyncio
import re
import time
from collections.abc import AsyncGenerator, Awaitable, Callable, Iterator, Sequence
from contextlib import suppress

from tickwheel.errors import InvalidInput, Unauthorized, Unavailable
from tickwheel.internal.model.fields import format_utc
from tickwheel.internal.runtime.loops import RETRY_SECONDS, on_beat
from tickwheel.internal.store.cluster.tenants import REMEMBER_KEY_SECONDS
from tickwheel.internal.store.feeds.feeds import RESET_MESSAGE
from tickwheel_planner.api.auth import Caller
from tickwheel_planner.api.context import Context
from tickwheel_planner.live.events import MOST_IN_A_RUN, Run, Subscription, decode, notice
from tickwheel_planner.live.hub import Follower
from tickwheel_planner.live.topic_reader import Gone, Record

# An id is the topic, the second at which its tenant was last listened for, and the place of the next event.
_EVENT_ID = re.compile(r"([0-9a-f]{6})-(\d{1,12})-(\d{1,18})-(\d{1,9})", re.ASCII)
_PING_SECONDS = 15
# This is five minutes, and the age that a client's last id may have had when it left. It is within `hub.LISTEN_MS`.
_RESUME_MS = 330_000


class Stream:
    def __init__(
        self,
        context: Context,
        caller: Caller,
        identify: Callable[[], Awaitable[Caller]],
        subscriptions: list[Subscription],
    ) -> None:
        self.follower = Follower(caller.tenant, subscriptions)
        # Earlier changes are left out. At first these are those of a deleted tenant of the same name.
        self.since_ms = caller.generation
        self._context = context
        self._hub = context.hub
        self._identify = identify
        self._notices: list[Run] = []
        self._notices_sent = asyncio.Event()
        self._topic = ""
        self._renewed_ms = 0

    async def open(self, last_event_id: str | None) -> None:
        if not (match := _EVENT_ID.fullmatch((last_event_id or "").strip())) and last_event_id:
            raise InvalidInput("Last-Event-ID: is not the id of an event; leave it out to start from now")
        hub, follower = self._hub, self.follower
        await hub.prepare(follower.tenant)
        self._topic, follower.offset, self._renewed_ms = hub.topic, hub.end, hub.renewed_ms[follower.tenant]
        if match:
            is_recent = self._context.store.clock.now() <= int(match[2]) * 1000 + _RESUME_MS
            if match[1] == hub.topic and is_recent and await hub.holds(int(match[3])):
                follower.offset, follower.place = int(match[3]), int(match[4])
            else:
                self.add_notice(notice("reset", message=RESET_MESSAGE))
        self.ping()

    def add_notice(self, run: Run) -> None:
        self._notices.append(run)
        self._notices_sent.clear()
        self.follower.alarm.ring()

    async def wait_for_notices(self) -> None:
        """Wait until the notices have gone out, so that they cannot pile up for a client that does not read."""
        await self._notices_sent.wait()

    def ping(self) -> None:
        self.add_notice(notice("ping", timestamp=format_utc(int(self._context.store.clock.now()))))

    def ids_of(self, run: Run) -> tuple[str, Sequence[int]]:
        """Return the ids of a run's events, as their common start and each one's last number."""
        self._renewed_ms = self._hub.renewed_ms.get(self.follower.tenant, self._renewed_ms)
        start = f"{self._topic}-{self._renewed_ms // 1000}"
        if run.place is None:
            return f"{start}-{self.follower.offset}-", [self.follower.place]
        return f"{start}-{run.offset}-", range(run.place + 1, run.place + 1 + len(run.job_ids))

    async def chunks(self, cost_of_event: int = 1) -> AsyncGenerator[list[Run], None]:
        """Yield events as they come, until the planner stops or the caller's key is no longer good."""
        hub, follower = self._hub, self.follower
        checked_at = pinged_at = time.monotonic()
        with hub.following(follower), suppress(Gone):
            chunks: Iterator[list[Run]] = iter(())
            while not self._context.stopping.is_set() and hub.topic == self._topic:
                if (now := time.monotonic()) > checked_at + REMEMBER_KEY_SECONDS / 2:
                    checked_at = now
                    if refusal := await self._refusal():
                        yield [notice("error", code=refusal.code, message=refusal.message)]
                        return
                if now > pinged_at + _PING_SECONDS:
                    pinged_at = now
                    self.ping()
                if self._notices:
                    notices, self._notices = self._notices, []
                    yield notices
                    self._notices_sent.set()
                elif chunk := next(chunks, None):
                    yield chunk
                    await hub.pace(cost_of_event * sum(len(run.job_ids) for run in chunk))
                elif follower.offset < hub.end:
                    chunks = self._chunks_in(await self._read())
                else:
                    await follower.alarm.sleep(on_beat(REMEMBER_KEY_SECONDS))

    async def _refusal(self) -> Unauthorized | None:
        try:
            with suppress(Unavailable):  # an outage is no reason to think that the key was revoked
                await self._identify()
        except Unauthorized as refusal:
            return refusal
        return None

    async def _read(self) -> list[Record]:
        try:
            await asyncio.sleep(0)
            return await self._hub.read(self.follower.offset)
        except Unavailable:
            await asyncio.sleep(RETRY_SECONDS)
            return []

    def _chunks_in(self, records: list[Record]) -> Iterator[list[Run]]:
        """The stream's place moves only as a chunk is given out, so that a ping's id never passes an unsent event."""
        follower, chunk, size = self.follower, list[Run](), 0
        first_place = follower.place
        for record in records:
            if record.tenant == follower.tenant:
                for run in decode(record).runs(follower.subscriptions, first_place, self.since_ms):
                    chunk.append(run)
                    if (size := size + len(run.job_ids)) >= MOST_IN_A_RUN:
                        follower.offset, follower.place = record.offset, (run.place or 0) + len(run.job_ids)
                        yield chunk
                        chunk, size = [], 0
            first_place = 0
        if records:
            follower.offset, follower.place = records[-1].offset + 1, 0
        if chunk:
            yield chunk
