"""Gauges that describe the whole cluster, read during a scrape and at no other time.

Planners and dispatchers both export them, so that each can report the other's absence. Every copy gives the same
numbers: aggregate them with `max`. What cannot be read is left out rather than repeated from an earlier scrape.
"""

import asyncio
from collections.abc import Awaitable, Callable, Iterable, Iterator
from contextlib import contextmanager, suppress

from prometheus_client.core import GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from tickwheel.errors import TickwheelError
from tickwheel.internal.kafka.lag import Lags, LagWatch, total_lag
from tickwheel.internal.model.queue_ids import split_queue_id
from tickwheel.internal.model.topic_names import intake_topic, jobs_topic
from tickwheel.internal.runtime.metrics import CLUSTER_REGISTRY
from tickwheel.internal.runtime.redis_watch import RedisWatch
from tickwheel.internal.store import Store
from tickwheel.internal.store.cluster.shard_status import ShardStatus, read_shard_statuses
from tickwheel.internal.store.cluster.tables import Row
from tickwheel.internal.store.queries.listing import INDEXES_OF_STATUS, Counts

_QUEUE_LABELS = ("tenant", "queue")
_REDIS_SECONDS = 2.0
# This is long enough for a reading to fail, so that even the first scrape shows whether Kafka is reachable.
_KAFKA_SECONDS = 2.5
# This is well within Prometheus's default timeout, so that the process's own metrics arrive even if its loop is
# blocked.
_SCRAPE_SECONDS = 4.0

ReadGauge = Callable[[Store], Awaitable[Metric]]


@contextmanager
def export_cluster_gauges(store: Store, lag: LagWatch, *others: ReadGauge) -> Iterator[None]:
    """Export the gauges during the block. Enter it on the store's loop, and answer scrapes on another thread."""
    CLUSTER_REGISTRY.register(collector := _ClusterGauges(store, lag, others))
    try:
        yield
    finally:
        CLUSTER_REGISTRY.unregister(collector)


class _ClusterGauges(Collector):
    def __init__(self, store: Store, lag: LagWatch, others: Iterable[ReadGauge]) -> None:
        self._store = store
        self._lag = lag
        self._others = (*others, _read_data_loss)
        self._loop = asyncio.get_running_loop()

    def describe(self) -> list[Metric]:
        return []  # without this method, registering would collect on the loop's own thread

    def collect(self) -> list[Metric]:
        reading = asyncio.run_coroutine_threadsafe(self._read(), self._loop)
        try:
            return reading.result(_SCRAPE_SECONDS)
        except TimeoutError:
            reading.cancel()
            return []

    async def _read(self) -> list[Metric]:
        (statuses, queues, counts), lags, others, servers = await asyncio.gather(
            self._read_redis(), self._lag.latest(_KAFKA_SECONDS), self._read_others(), self._read_servers()
        )
        reachable = [(("redis",), len(statuses) == self._store.shards.count), (("kafka",), lags is not None)]
        return [
            _gauge("reachable", "1 if this process could read from the server.", ("server",), reachable),
            *_shard_gauges(list(statuses.values())),
            *_queue_gauges(queues, counts),
            *_lag_gauges(self._store.settings.namespace, queues, lags or {}),
            *others,
            *servers,
        ]

    async def _read_servers(self) -> list[Metric]:
        with suppress(TickwheelError, TimeoutError):
            async with asyncio.timeout(_REDIS_SECONDS):
                return await RedisWatch(self._store.shards).read_gauges()
        return []

    async def _read_others(self) -> list[Metric]:
        with suppress(TickwheelError, TimeoutError):
            async with asyncio.timeout(_REDIS_SECONDS):
                return [await read(self._store) for read in self._others]
        return []

    async def _read_redis(self) -> tuple[dict[int, ShardStatus], dict[str, Row], dict[str, Counts]]:
        statuses, queues, counts = dict[int, ShardStatus](), dict[str, Row](), dict[str, Counts]()
        with suppress(TickwheelError, TimeoutError):
            async with asyncio.timeout(_REDIS_SECONDS):
                statuses = await read_shard_statuses(self._store.shards)
                queues = await self._store.queues.of_tenant(None)
                counts = await self._store.listing.count(list(queues))
        return statuses, queues, counts


async def _read_data_loss(store: Store) -> Metric:
    notice = await store.data_loss.notice()
    meaning = "Shards that have lost acknowledged writes, until the notice is cleared."
    return GaugeMetricFamily("tickwheel_data_loss_shards", meaning, len(notice.shards) if notice else 0)


def _shard_gauges(shards: list[ShardStatus]) -> Iterator[Metric]:
    if not shards:
        return
    unowned = [
        (("planner",), sum(not shard.has_planner for shard in shards)),
        (("dispatcher",), sum(not shard.has_dispatcher for shard in shards)),
    ]
    yield _gauge("shards_unowned", "Shards that no service of the role owns.", ("role",), unowned)
    yield GaugeMetricFamily(
        "tickwheel_events_unrelayed",
        "Events in Redis that Kafka has yet to confirm.",
        sum(shard.unrelayed_events for shard in shards),
    )
    yield GaugeMetricFamily(
        "tickwheel_planning_overdue_seconds",
        "The longest that a schedule has been waiting for a planner to make its next job.",
        max(shard.planning_overdue_ms for shard in shards) / 1000,
    )
    yield GaugeMetricFamily(
        "tickwheel_dispatch_overdue_seconds",
        "The longest that a due job has been waiting for a dispatcher to take it from the wheel.",
        max(shard.dispatch_overdue_ms for shard in shards) / 1000,
    )
    yield GaugeMetricFamily(
        "tickwheel_schedules_damaged",
        "Stored schedules that cannot be read, and so make no jobs.",
        sum(shard.damaged_count for shard in shards),
    )


def _queue_gauges(queues: dict[str, Row], counts: dict[str, Counts]) -> Iterator[Metric]:
    jobs = (
        ((*split_queue_id(queue_id), status), getattr(count, status))
        for queue_id, count in counts.items()
        for status in INDEXES_OF_STATUS
    )
    ages = ((split_queue_id(queue_id), count.oldest_pending_ms / 1000) for queue_id, count in counts.items())
    paused = ((split_queue_id(queue_id), "paused_ms" in row) for queue_id, row in queues.items())
    yield _gauge("jobs", "Stored jobs.", (*_QUEUE_LABELS, "status"), jobs)
    yield _gauge("oldest_pending_age_seconds", "How long the oldest pending job has been due.", _QUEUE_LABELS, ages)
    ready = ((split_queue_id(queue_id), count.oldest_ready_ms / 1000) for queue_id, count in counts.items())
    yield _gauge("oldest_ready_age_seconds", "The same, of jobs that wait only for an executor.", _QUEUE_LABELS, ready)
    moved = ((split_queue_id(queue_id), count.moved) for queue_id, count in counts.items())
    yield _gauge("moved_dead_letters", "Dead letters that have moved from Redis to Kafka.", _QUEUE_LABELS, moved)
    yield _gauge("queue_paused", "1 while the queue is paused.", _QUEUE_LABELS, paused)


def _lag_gauges(namespace: str, queue_ids: Iterable[str], lags: Lags) -> Iterator[Metric]:
    of_queues = (
        (split_queue_id(queue_id), total_lag(lags.get(jobs_topic(namespace, queue_id)))) for queue_id in queue_ids
    )
    of_intake = [((), total_lag(lags.get(intake_topic(namespace))))]
    yield _gauge("consumer_lag", "Job records that executors have not dealt with.", _QUEUE_LABELS, of_queues)
    yield _gauge("intake_lag", "Intake records that planners have not dealt with.", (), of_intake)


def _gauge(
    name: str, meaning: str, labels: tuple[str, ...], samples: Iterable[tuple[tuple[str, ...], float | None]]
) -> Metric:
    gauge = GaugeMetricFamily(f"tickwheel_{name}", meaning, labels=labels)
    for values, number in samples:
        if number is not None:
            gauge.add_metric(values, number)
    return gauge
