"""Relaying the outbox to the audit topic. An event leaves Redis only once Kafka has it."""

import asyncio
from heapq import nlargest

from tickwheel.internal.kafka.producer import ConfirmingProducer
from tickwheel.internal.kafka.topics import EVENTS_RETENTION_MS
from tickwheel.internal.model.topic_names import events_topic
from tickwheel.internal.runtime.loops import on_beat
from tickwheel.internal.runtime.ownership import Ownership
from tickwheel.internal.store import Store
from tickwheel_dispatcher import metrics
from tickwheel_dispatcher.audit_records import audit_records
from tickwheel_dispatcher.outcome_metrics import count_outcomes
from tickwheel_dispatcher.totals import Totals

_PASS_SECONDS = 0.5
# These are enough shards to fill the wait for Kafka, and few enough to keep no due job waiting long.
_AT_ONCE = 2


class Relay:
    def __init__(self, store: Store, ownership: Ownership, producer: ConfirmingProducer) -> None:
        self._store = store
        self._ownership = ownership
        self._producer = producer
        self._topic = events_topic(store.settings.namespace)

    async def run_once(self) -> float:
        await self._producer.prepare(self._topic, EVENTS_RETENTION_MS)
        backlog = self._ownership.unrelayed_events
        fullest = nlargest(_AT_ONCE, (shard for shard, events in backlog.items() if events > 0), backlog.__getitem__)
        outcomes = await asyncio.gather(*map(self._relay, fullest), return_exceptions=True)
        for shard, relayed in zip(fullest, outcomes, strict=True):
            backlog[shard] = backlog[shard] - relayed if isinstance(relayed, int) and relayed else 0
        for outcome in outcomes:
            if isinstance(outcome, BaseException):
                raise outcome
        return 0 if any(events > 0 for events in backlog.values()) else on_beat(_PASS_SECONDS)

    async def _relay(self, shard: int) -> int:
        unrelayed = await self._store.outbox.read(shard)
        if unrelayed.events:
            await asyncio.sleep(0)  # due jobs come first
            await self._producer.send(self._topic, EVENTS_RETENTION_MS, audit_records(unrelayed.events))
            totals = Totals(unrelayed.events)
            if await self._store.outbox.confirm(shard, unrelayed, totals.counters):
                count_outcomes(totals)
            metrics.EVENTS_RELAYED.inc(len(unrelayed.events))
        return len(unrelayed.events)
