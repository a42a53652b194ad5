"""The services that are running, who owns each shard, and who reads each topic."""

import asyncio
from typing import Any

from tickwheel import __version__
from tickwheel.internal.kafka.lag import Lags, total_lag
from tickwheel.internal.model.fields import as_datetime
from tickwheel.internal.model.queue_ids import split_queue_id
from tickwheel.internal.model.topic_names import jobs_topic
from tickwheel.internal.store import Store
from tickwheel.replies import ClusterInfo, ServiceInfo, ShardInfo, TopicInfo, TopicReader
from tickwheel_planner.api.routing import Call, Routes
from tickwheel_planner.insight.data_loss import data_loss_info

route = Routes("Cluster")

_ROLES = ("planner", "dispatcher", "executor")
# If Kafka takes longer than this, the answer has the previous reading of the lag, or none.
_KAFKA_WAIT_SECONDS = 0.1


@route("GET", "/cluster", "admin")
async def get_cluster(call: Call) -> ClusterInfo:
    store, namespace = call.store, call.store.settings.namespace
    lags, queue_ids, shards, members = await asyncio.gather(
        call.context.lag.latest(_KAFKA_WAIT_SECONDS), store.queues.of_tenant(None), _shards(store), _members(store)
    )
    services = [
        ServiceInfo(
            id=id,
            role=role,
            hostname=info["hostname"],
            clock_skew_ms=info["clock_skew_ms"],
            last_heartbeat=as_datetime(info["seen_ms"]),
        )
        for role in _ROLES
        for id, info in members[role].items()
    ]
    topics = [_topic(namespace, queue_id, lags or {}, members["executor"]) for queue_id in queue_ids]
    format, data_loss = await asyncio.gather(store.format.status(), data_loss_info(store))
    return ClusterInfo(
        namespace=namespace,
        version=__version__,
        services=services,
        shards=shards,
        topics=topics,
        format=format.version,
        old_services=format.old_members,
        data_loss=data_loss,
    )


async def _members(store: Store) -> dict[str, dict[str, dict[str, Any]]]:
    return {role: dict(sorted((await store.members.alive(role)).items())) for role in _ROLES}


async def _shards(store: Store) -> list[ShardInfo]:
    shards = store.shards.all
    planners, dispatchers = [await store.members.own(role, shards, None, None) for role in ("planner", "dispatcher")]
    return [
        ShardInfo(
            shard=shard,
            reachable=shard in planners and shard in dispatchers,
            planner=planners[shard].owner if shard in planners else None,
            dispatcher=dispatchers[shard].owner if shard in dispatchers else None,
            unrelayed_events=dispatchers[shard].unrelayed_events if shard in dispatchers else 0,
        )
        for shard in shards
    ]


def _topic(namespace: str, queue_id: str, lags: Lags, executors: dict[str, dict[str, Any]]) -> TopicInfo:
    topic, (tenant, queue_name) = jobs_topic(namespace, queue_id), split_queue_id(queue_id)
    return TopicInfo(
        topic=topic,
        tenant=tenant,
        queue_name=queue_name,
        partitions=len(lags[topic]) if topic in lags else None,
        lag=total_lag(lags.get(topic)),
        readers=[
            TopicReader(executor=id, partitions=info["partitions"][queue_id])
            for id, info in executors.items()
            if queue_id in info["partitions"]
        ],
    )
