"""Telling listeners what has happened: emptying the shards' feeds into Kafka and into webhooks' deliveries."""

import asyncio
import math
import time
from collections import defaultdict
from collections.abc import Callable, Collection
from dataclasses import replace
from functools import partial

from tickwheel.errors import TickwheelError
from tickwheel.internal.kafka.producer import ConfirmingProducer
from tickwheel.internal.kafka.topics import LIVE_RETENTION_MS
from tickwheel.internal.model.topic_names import live_topic
from tickwheel.internal.runtime.lifecycle import Lifecycle
from tickwheel.internal.runtime.loops import RETRY_SECONDS, Complaints, on_beat, repeat
from tickwheel.internal.store import Store
from tickwheel_dispatcher.webhook_sender import WebhookSender, allow_many_sockets

# A hint wakes a feed sooner.
_PASS_SECONDS = 3.0
# A busy feed is left to fill for this long, since a call costs much the same however little it carries.
_GATHER_SECONDS = 0.1
_BACKLOG_BYTES = 100_000
_COPY_SECONDS = 30


class Notifier:
    """Each feed that has work gets a task, so that an absent Kafka holds up no webhook, and no shard another."""

    def __init__(self, store: Store, id: str, owned: Callable[[], Collection[int]], lifecycle: Lifecycle) -> None:
        self._store = store
        self._owned = owned
        self._lifecycle = lifecycle
        self._sender = WebhookSender(store, id, owned)
        self._woken: set[tuple[int, str]] = set()
        self._served: set[tuple[int, str]] = set()
        self._complaints = {"live": Complaints("sending live events"), "webhooks": Complaints("making deliveries")}
        self._producer: ConfirmingProducer | None = None
        self._copied_at = -math.inf
        self._were_any = False

    def start(self) -> None:
        """None of this is a condition of readiness, because jobs run without it."""
        allow_many_sockets()
        spawn, shards, sender = self._lifecycle.spawn, self._store.shards, self._sender
        spawn("feeds", repeat("looking at feeds", self.run_once))
        for feed in self._complaints:
            spawn("feed hints", shards.listen(f"feed:{feed}", partial(self._wake, feed=feed)))
        spawn("webhooks", repeat("sending webhooks", sender.run_once, alarm=sender.alarm))
        spawn("webhook hints", shards.listen_for_text("priority", sender.on_hint))

    async def close(self) -> None:
        await self._sender.close()
        if self._producer is not None:
            self._producer.close()

    async def run_once(self) -> float:
        if not self._owned():
            return on_beat(1)
        for shard, feed in await self._store.feeds.survey(self._owned()):
            self._wake(shard, feed)
        # A shard may have been away when a webhook was made, and a planner may have died half way.
        if time.monotonic() > self._copied_at + _COPY_SECONDS:
            if (are_any := bool(await self._store.webhooks.all())) or self._were_any:
                await self._store.webhooks.copy_to_shards()
            self._copied_at, self._were_any = time.monotonic(), are_any
        return on_beat(_PASS_SECONDS)

    def _wake(self, shard: int, feed: str) -> None:
        if shard in self._owned():
            self._woken.add(place := (shard, feed))
            if place not in self._served:
                self._served.add(place)
                self._lifecycle.spawn("feed", self._serve(shard, feed))

    async def _serve(self, shard: int, feed: str) -> None:
        while (shard, feed) in self._woken and shard in self._owned():
            self._woken.discard((shard, feed))
            try:
                await (self._send_live(shard) if feed == "live" else self._store.deliveries.make_owed(shard))
            except TickwheelError as error:
                self._complaints[feed].note(error)
                self._woken.add((shard, feed))
                await asyncio.sleep(RETRY_SECONDS)
            else:
                self._complaints[feed].clear()
        self._served.discard((shard, feed))

    async def _send_live(self, shard: int) -> None:
        """Batches go as Redis holds them, in one record for each tenant, so a job costs nothing here."""
        # With one partition, an event's place is a single number.
        self._producer = self._producer or ConfirmingProducer(replace(self._store.settings, partitions=1))
        topic = live_topic(self._store.settings.namespace)
        async for entries in self._store.feeds.drain(shard, "live"):
            if shard not in self._owned():
                return
            batches = defaultdict(list)
            for entry in entries:
                batches[entry.tenant].append(entry.batch)
            records = [(tenant.encode(), b"".join(each)) for tenant, each in batches.items()]
            await self._producer.send(topic, LIVE_RETENTION_MS, records, hash_key=lambda _: 0)
            if sum(len(value) for _, value in records) < _BACKLOG_BYTES:
                await asyncio.sleep(_GATHER_SECONDS)
