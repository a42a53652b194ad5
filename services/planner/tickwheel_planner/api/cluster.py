"""The services that are running, and who owns each shard."""

from tickwheel import __version__
from tickwheel.models.fields import as_datetime
from tickwheel.replies import ClusterInfo, ServiceInfo, ShardInfo
from tickwheel_planner.api.routing import Call, Routes

route = Routes("Cluster")


@route("GET", "/cluster", "admin")
async def get_cluster(call: Call) -> ClusterInfo:
    members, shards = call.store.members, call.store.shards.all
    services = [
        ServiceInfo(
            id=id,
            role=role,
            hostname=info["hostname"],
            clock_skew_ms=info["clock_skew_ms"],
            last_heartbeat=as_datetime(info["seen_ms"]),
        )
        for role in ("planner", "dispatcher", "executor")
        for id, info in sorted((await members.alive(role)).items())
    ]
    planners, dispatchers = [await members.own(role, shards, None, None) for role in ("planner", "dispatcher")]
    standings = [
        ShardInfo(
            shard=shard,
            planner=planners[shard].owner if shard in planners else None,
            dispatcher=dispatchers[shard].owner if shard in dispatchers else None,
            unrelayed_events=dispatchers[shard].unrelayed_events if shard in dispatchers else 0,
        )
        for shard in shards
    ]
    return ClusterInfo(
        namespace=call.store.settings.namespace, version=__version__, services=services, shards=standings
    )
