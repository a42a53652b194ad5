"""Relaying the outbox to the audit topic. An event leaves Redis only once Kafka has it."""

import asyncio

from tickwheel.kafka.names import events_topic
from tickwheel.kafka.producer import ConfirmingProducer
from tickwheel.kafka.topics import EVENTS_RETENTION_MS
from tickwheel.service.ownership import Ownership
from tickwheel.store import Store
from tickwheel_dispatcher import metrics
from tickwheel_dispatcher.audit_records import audit_record
from tickwheel_dispatcher.outcome_metrics import count_outcomes
from tickwheel_dispatcher.totals import Totals

_PASS_SECONDS = 0.5
# Enough shards to fill the wait for Kafka, and few enough to keep no due job waiting long.
_AT_ONCE = 2
# The events of a burst are safe in the outbox, so they are spread out to leave the CPU to its jobs,
# unless the outbox has filled past this share.
_PACED_EVENTS_PER_SECOND = 8000
_HURRY_SHARE = 0.1


class Relay:
    def __init__(self, store: Store, ownership: Ownership, producer: ConfirmingProducer) -> None:
        self._store = store
        self._ownership = ownership
        self._producer = producer
        self._topic = events_topic(store.settings.namespace)

    async def run_once(self) -> float:
        await self._producer.prepare(self._topic, EVENTS_RETENTION_MS)
        backlog = self._ownership.unrelayed_events
        fullest = sorted((shard for shard, events in backlog.items() if events > 0), key=backlog.__getitem__)[
            -_AT_ONCE:
        ]
        outcomes = await asyncio.gather(*map(self._relay, fullest), return_exceptions=True)
        for shard, relayed in zip(fullest, outcomes, strict=True):
            backlog[shard] = backlog[shard] - relayed if isinstance(relayed, int) and relayed else 0
        for outcome in outcomes:
            if isinstance(outcome, BaseException):
                raise outcome
        if not any(events > 0 for events in backlog.values()):
            return _PASS_SECONDS
        settings = self._store.settings
        is_filling = max(backlog.values()) > settings.max_unrelayed_events / settings.shards * _HURRY_SHARE
        return 0 if is_filling else sum(each for each in outcomes if isinstance(each, int)) / _PACED_EVENTS_PER_SECOND

    async def _relay(self, shard: int) -> int:
        unrelayed = await self._store.outbox.read(shard)
        if unrelayed.events:
            await asyncio.sleep(0)  # due jobs come first
            await self._producer.send(self._topic, EVENTS_RETENTION_MS, list(map(audit_record, unrelayed.events)))
            totals = Totals(unrelayed.events)
            if await self._store.outbox.confirm(shard, unrelayed, totals.tallies):
                count_outcomes(totals)
            metrics.EVENTS_RELAYED.inc(len(unrelayed.events))
        return len(unrelayed.events)
