"""Relaying the outbox to the audit topic. An event leaves Redis only once Kafka has it."""

import asyncio

from tickwheel.internal.kafka.producer import ConfirmingProducer
from tickwheel.internal.kafka.topics import EVENTS_RETENTION_MS
from tickwheel.internal.model.topic_names import events_topic
from tickwheel.internal.runtime.loops import on_beat
from tickwheel.internal.runtime.ownership import Ownership
from tickwheel.internal.store import Store
from tickwheel_dispatcher import metrics
from tickwheel_dispatcher.audit_records import audit_records
from tickwheel_dispatcher.bursts import Bursts
from tickwheel_dispatcher.outcome_metrics import count_outcomes
from tickwheel_dispatcher.totals import Totals

_PASS_SECONDS = 0.5
# Enough shards to fill the wait for Kafka, and few enough to keep no due job waiting long.
_AT_ONCE = 2
# A burst lasts from when a shard falls behind for as long as the outbox grows by this much between readings. Its events
# are safe where they are, so they wait and leave the CPU to its jobs, unless the outbox has filled past this share.
_BURST_EVENTS = 3000
_HURRY_SHARE = 0.1


class Relay:
    def __init__(self, store: Store, ownership: Ownership, producer: ConfirmingProducer, bursts: Bursts) -> None:
        self._store = store
        self._ownership = ownership
        self._producer = producer
        self._topic = events_topic(store.settings.namespace)
        self._backlog: dict[int, int] = {}
        self._is_waiting = False
        self._bursts = bursts
        self._sightings = 0

    async def run_once(self) -> float:
        await self._producer.prepare(self._topic, EVENTS_RETENTION_MS)
        backlog = self._ownership.unrelayed_events
        if self._should_wait(backlog):
            return on_beat(_PASS_SECONDS)
        fullest = sorted((shard for shard, events in backlog.items() if events > 0), key=backlog.__getitem__)[
            -_AT_ONCE:
        ]
        outcomes = await asyncio.gather(*map(self._relay, fullest), return_exceptions=True)
        for shard, relayed in zip(fullest, outcomes, strict=True):
            backlog[shard] = backlog[shard] - relayed if isinstance(relayed, int) and relayed else 0
        for outcome in outcomes:
            if isinstance(outcome, BaseException):
                raise outcome
        return 0 if any(events > 0 for events in backlog.values()) else on_beat(_PASS_SECONDS)

    def _should_wait(self, backlog: dict[int, int]) -> bool:
        if backlog is not self._backlog:
            settings, growth = self._store.settings, sum(backlog.values()) - sum(self._backlog.values())
            has_room = max(backlog.values(), default=0) < settings.max_unrelayed_events / settings.shards * _HURRY_SHARE
            is_burst = self._bursts.sightings > self._sightings or (self._is_waiting and growth > _BURST_EVENTS)
            self._backlog, self._sightings, self._is_waiting = backlog, self._bursts.sightings, is_burst and has_room
        return self._is_waiting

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
