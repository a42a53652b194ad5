"""Reading all that the checks judge, within a time limit. A reading that fails is noted, and stops no other."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from tickwheel.errors import TickwheelError
from tickwheel.insights import LostService
from tickwheel.internal.model.queue_ids import split_queue_id
from tickwheel.internal.model.settings import Settings
from tickwheel.internal.store import Store
from tickwheel.internal.store.cluster.data_loss import Notice
from tickwheel.internal.store.cluster.members import ROLES, workers_of
from tickwheel.internal.store.cluster.shard_status import ShardStatus, read_members, read_shard_statuses
from tickwheel.internal.store.cluster.tables import Row
from tickwheel.internal.store.events.counters import EVERY_TENANT, MissedSla, recent_sla_misses
from tickwheel.internal.store.journal.gate import BehindJournal
from tickwheel.internal.store.journal.journal import Status as JournalStatus
from tickwheel.internal.store.queries.hold_ups import HoldUps, read_hold_ups
from tickwheel.internal.store.queries.listing import Counts
from tickwheel_planner.attention.lost_services import find_lost_services, serves

AskKafka = Callable[[], Awaitable[str | None]]
Members = dict[str, dict[str, Any]]

# This is longer than Kafka is given, and shorter than a call to a Redis that hangs.
_READING_SECONDS = 2.5
_DAMAGED_PER_SHARD = 100
_QUEUES_AT_ONCE = 25
# Counting a busy queue costs Redis up to half a millisecond, so this pace keeps it to about 2% of Redis's time.
_RECOUNT_MS_PER_QUEUE, _LONGEST_RECOUNT_MS = 25, 30_000


class QueueReading(NamedTuple):
    counts: dict[str, Counts]
    hold_ups: dict[str, HoldUps]
    good_until_ms: float


@dataclass
class Survey:
    """What was read. `tenant` is None for the admin, who is told of every tenant and of servers' addresses."""

    tenant: str | None
    settings: Settings
    now_ms: int = 0
    # This says why readings from Redis failed. Their fields below stay empty.
    failures: list[str] = field(default_factory=list)
    # A reading was refused by a shard that must be rebuilt.
    was_refused: bool = False
    kafka_trouble: str | None = None
    # These have the INFO of each primary that answered, the state of its replicas, and the primaries that are silent.
    servers: dict[str, dict[str, Any]] = field(default_factory=dict)
    replica_states: dict[str, str] = field(default_factory=dict)
    silent_servers: list[str] = field(default_factory=list)
    shards: dict[int, ShardStatus] = field(default_factory=dict)
    oldest_event_ms: int | None = None
    data_loss: Notice | None = None
    journals: dict[int, JournalStatus] = field(default_factory=dict)
    # This has the living members of each role, and the HTTP workers of each tenant. It is None if they are unknown.
    members: dict[str, Members] | None = None
    lost: list[LostService] = field(default_factory=list)
    tenants: dict[str, Row] = field(default_factory=dict)
    queues: dict[str, Row] = field(default_factory=dict)
    counts: dict[str, Counts] = field(default_factory=dict)
    hold_ups: dict[str, HoldUps] = field(default_factory=dict)
    # The counts and hold-ups come from this, which a later survey may use again.
    queue_reading: QueueReading | None = None
    sla_misses: list[MissedSla] = field(default_factory=list)

    @property
    def shards_behind(self) -> list[int]:
        return [shard for shard, status in self.journals.items() if status.state == "behind"]

    def workers(self, tenant: str) -> list[dict[str, Any]]:
        """Return the executors and HTTP workers that take a tenant's jobs."""
        members = self.members or {}
        executors = [info for info in members.get("executor", {}).values() if serves(info, tenant)]
        workers = [*executors, *members.get(workers_of(tenant), {}).values()]
        return [info for info in workers if info["status"] not in ("draining", "offline")]

    def workers_of_queue(self, queue_id: str) -> list[dict[str, Any]]:
        tenant, name = split_queue_id(queue_id)
        return [info for info in self.workers(tenant) if name in info["queues"]]


async def take_survey(
    store: Store, ask_kafka: AskKafka, tenant: str | None, earlier: QueueReading | None = None
) -> Survey:
    survey = Survey(tenant, store.settings, queue_reading=earlier)

    async def read_from_redis(read: Callable[[Store, Survey], Awaitable[None]]) -> None:
        try:
            async with asyncio.timeout(_READING_SECONDS):
                await read(store, survey)
        except TimeoutError:
            survey.failures.append(f"Redis gave no answer within {_READING_SECONDS:g} s")
        except BehindJournal:
            survey.was_refused = True
        except TickwheelError as error:
            survey.failures.append(error.message)

    async def read_from_kafka() -> None:
        survey.kafka_trouble = f"gave no answer within {_READING_SECONDS:g} s"
        with suppress(TimeoutError):
            survey.kafka_trouble = await asyncio.wait_for(ask_kafka(), _READING_SECONDS)

    await asyncio.gather(read_from_kafka(), *map(read_from_redis, READINGS))
    survey.now_ms = int(store.clock.now())
    for primary in store.shards.routes.primaries.values():
        if primary.is_silent or primary.absence:
            survey.silent_servers.append(primary.address)
        else:
            survey.replica_states[primary.address] = primary.replicas.state
    return survey


async def _read_servers(store: Store, survey: Survey) -> None:
    survey.servers = await store.shards.server_info("memory", "persistence", partial=True)


async def _read_shards(store: Store, survey: Survey) -> None:
    survey.shards = await read_shard_statuses(store.shards, _DAMAGED_PER_SHARD)
    behind = [shard for shard, status in survey.shards.items() if status.unrelayed_events]
    times = await store.shards.sweep("deletions/oldest_event", behind)
    survey.oldest_event_ms = min(filter(None, times.values()), default=None)


async def _read_data_loss(store: Store, survey: Survey) -> None:
    survey.data_loss = await store.data_loss.notice()


async def _read_journals(store: Store, survey: Survey) -> None:
    survey.journals = await store.journal.statuses()


async def _read_members(store: Store, survey: Survey) -> None:
    survey.tenants = (
        {survey.tenant: await store.tenants.get(survey.tenant)} if survey.tenant else await store.tenants.all()
    )
    survey.members = await read_members(store.shards, [*ROLES, *map(workers_of, survey.tenants)])


async def _read_lost_services(store: Store, survey: Survey) -> None:
    survey.lost = await find_lost_services(store, survey.tenant)


async def _read_queues(store: Store, survey: Survey) -> None:
    survey.queues = await store.queues.of_tenant(survey.tenant)
    ids, reading = list(survey.queues), survey.queue_reading
    if reading is None or store.clock.now() >= reading.good_until_ms:
        reading = survey.queue_reading = await _count_queues(store, ids)
    survey.counts = {id: reading.counts[id] for id in ids if id in reading.counts}
    survey.hold_ups = reading.hold_ups


async def _count_queues(store: Store, ids: list[str]) -> QueueReading:
    counts: dict[str, Counts] = {}
    hold_ups: dict[str, HoldUps] = {}
    # Redis starts no job while it counts, so it is given a few queues at a time.
    for first in range(0, len(ids), _QUEUES_AT_ONCE):
        some = ids[first : first + _QUEUES_AT_ONCE]
        counts |= await store.listing.count(some, partial=True)
        hold_ups |= await read_hold_ups(store.shards, some)
    good_ms = min(len(ids) * _RECOUNT_MS_PER_QUEUE, _LONGEST_RECOUNT_MS)
    return QueueReading(counts, hold_ups, store.clock.now() + good_ms)


async def _read_sla_misses(store: Store, survey: Survey) -> None:
    survey.sla_misses = await recent_sla_misses(store.shards, survey.tenant or EVERY_TENANT, int(store.clock.now()))


READINGS = [
    _read_servers,
    _read_shards,
    _read_data_loss,
    _read_journals,
    _read_members,
    _read_lost_services,
    _read_queues,
    _read_sla_misses,
]
