"""Saying so, in the log, in health and in gauges, when Redis is full, may evict, or goes on without a replica."""

import logging
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric

from tickwheel.errors import TickwheelError
from tickwheel.internal.runtime.loops import on_beat
from tickwheel.internal.store.redis.replicas import live_replicas
from tickwheel.internal.store.redis.shards import Shards

log = logging.getLogger(__name__)

_PASS_SECONDS = 5.0
# From this share of `maxmemory`, dispatchers delete finished jobs early.
NEARLY_FULL = 0.85
# Memory moves with every call, so a Redis that refuses writes can read as just under its limit.
FULL = 0.99


class RedisWatch:
    def __init__(self, shards: Shards) -> None:
        self._shards = shards
        self._troubles: list[str] = []

    def warnings(self) -> list[str]:
        """Return what is wrong with Redis although the service goes on. Any thread may ask."""
        missing = [f"Redis at {name} has no replica in sync, so a failover would lose writes" for name in self._alone()]
        return missing + self._troubles

    async def run_once(self) -> float:
        with suppress(TickwheelError):  # other duties report an outage
            servers = await self._shards.server_info("memory", partial=True)
            troubles = [f"Redis at {name} {what}" for name, info in servers.items() for what in _troubles(info)]
            for trouble in troubles:
                if trouble not in self._troubles:
                    log.warning("%s", trouble)
            if self._troubles and not troubles:
                log.info("Redis has room and evicts nothing")
            self._troubles = troubles
        return on_beat(_PASS_SECONDS)

    async def read_gauges(self) -> list[Metric]:
        servers, alone = await self._shards.server_info("memory", "stats", "replication", partial=True), self._alone()
        gauges: list[Metric] = []
        for name, meaning, read in (
            ("memory_used_bytes", "Memory that counts against maxmemory.", _used),
            ("memory_limit_bytes", "Its maxmemory, or 0 if it has none.", lambda info: info.get("maxmemory", 0)),
            ("may_evict", "1 if its maxmemory-policy is not noeviction.", _may_evict),
            ("replicas", "Replicas that are in sync.", live_replicas),
        ):
            gauges.append(_gauge(name, meaning, {primary: read(info) for primary, info in servers.items()}))
        evicted = CounterMetricFamily("tickwheel_redis_evicted_keys", "Keys that it has evicted.", labels=["primary"])
        for primary, info in servers.items():
            evicted.add_metric([primary], info.get("evicted_keys", 0))
        meaning = "1 while writes are acknowledged without the replica that it should have."
        return [
            *gauges,
            evicted,
            _gauge("replica_missing", meaning, {primary: primary in alone for primary in servers}),
        ]

    def _alone(self) -> list[str]:
        primaries = list(self._shards.routes.primaries.values())
        return [primary.address for primary in primaries if primary.replicas.state == "missing"]


def _gauge(name: str, meaning: str, values: Mapping[str, float]) -> Metric:
    gauge = GaugeMetricFamily(f"tickwheel_redis_{name}", meaning, labels=["primary"])
    for primary, value in values.items():
        gauge.add_metric([primary], value)
    return gauge


def _used(info: Mapping[str, Any]) -> int:
    return int(info.get("used_memory", 0) - info.get("mem_not_counted_for_evict", 0))


def memory_share(info: Mapping[str, Any]) -> float:
    return _used(info) / limit if (limit := info.get("maxmemory")) else 0.0


def _may_evict(info: Mapping[str, Any]) -> bool:
    return bool(info.get("maxmemory_policy", "noeviction") != "noeviction")


def _troubles(info: Mapping[str, Any]) -> Iterator[str]:
    if _may_evict(info):
        yield f"has maxmemory-policy {info['maxmemory_policy']}, which deletes jobs when memory is short"
    share = memory_share(info)
    if share >= FULL:
        yield "is full (maxmemory), so new jobs are refused"
    elif share >= NEARLY_FULL:
        yield f"is over {NEARLY_FULL:.0%} of maxmemory, so finished jobs are deleted early"
