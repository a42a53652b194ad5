"""Faults of a Redis that has replicas, under Sentinel or in a Cluster."""

import logging
import signal
from collections.abc import Iterator
from contextlib import contextmanager

from loadtest.chaos.deployment import Deployment
from loadtest.chaos.topologies import Servers
from loadtest.chaos.waiting import GaveUp, wait_for
from tickwheel_cli.local import RedisSentinel, RedisServer

log = logging.getLogger(__name__)

_STALL_SECONDS = 1
# After a failover, clients have this long in which to go on writing to the old primary.
_TWO_PRIMARIES_SECONDS = 5
# This is more than the slots between two of 16 shards, so that one of them moves.
_MOVED_SLOTS = 1400
# A message on the Cluster's bus has its sender's id here.
_SENDER = slice(40, 80)


def kill_primary_ahead_of_replica(deployment: Deployment) -> None:
    """Kill a primary. Replication is stalled first, since on loopback a replica is otherwise never behind."""
    primary, replica = _pick_pair(deployment)
    proxy = deployment.servers.proxy_of(primary)
    proxy.black_hole_where(_is_from_replica)
    deployment.sleep(_STALL_SECONDS)
    primary.kill()
    proxy.heal()
    _wait_for_promotion(deployment, replica)
    primary.start()


def hang_primary(deployment: Deployment) -> None:
    """Freeze a primary until a failover. It wakes as if still the primary, with its clients' requests waiting."""
    primary, replica = _pick_pair(deployment)
    primary.child.signal(signal.SIGSTOP)
    try:
        _wait_for_promotion(deployment, replica)
    finally:
        primary.child.signal(signal.SIGCONT)


def partition_primary(deployment: Deployment) -> None:
    """Cut a primary off from the other servers, but not from its clients, until after its replica is promoted."""
    primary, replica = _pick_pair(deployment)
    # An executor that still talks to the old primary is, in effect, out of reach of Redis.
    with deployment.cut_off(deployment.services.of("executor")), _partitioned(deployment.servers, primary):
        _wait_for_promotion(deployment, replica)
        deployment.sleep(_TWO_PRIMARIES_SECONDS)


def lose_replica(deployment: Deployment) -> None:
    """Kill a replica, and keep it away until new jobs run on every shard without it."""
    _, replica = _pick_pair(deployment)
    replica.kill()
    deployment.sleep(deployment.timers.failover_seconds)
    try:
        deployment.probe()
    finally:
        replica.start()


def reshard(deployment: Deployment) -> None:
    """Move slots by atomic migration, from the primary that has the longest range."""
    servers = deployment.servers
    _wait_until_replicated(servers)
    primaries = {servers.proxy_of(server).port: server for server in servers.redis_primaries()}
    first, last, source = max(_slot_ranges(servers.redis_servers[0]), key=lambda each: each[1] - each[0])
    port = deployment.rng.choice([port for port in primaries if port != source])
    primaries[port].command("CLUSTER", "MIGRATION", "IMPORT", first, min(last - 1, first + _MOVED_SLOTS))

    def has_moved() -> bool:
        return any(low <= first <= high and owner == port for low, high, owner in _slot_ranges(primaries[port]))

    wait_for(has_moved, "slots to move")


@contextmanager
def _partitioned(servers: Servers, primary: RedisServer) -> Iterator[None]:
    """Clients and servers use the same address, so the proxies tell them apart by how a connection opens."""
    servers.proxy_of(primary).black_hole_where(lambda opening: _is_from_replica(opening) or b"sentinel-" in opening)
    if servers.topology == "cluster":
        id = primary.command("CLUSTER", "MYID").encode()
        for server in servers.redis_servers:
            servers.bus_proxy_of(server).black_hole_where(lambda opening: opening[_SENDER] == id)
        servers.bus_proxy_of(primary).black_hole()
    try:
        yield
    finally:
        for proxy in servers.redis_proxies.values():
            proxy.heal()


def _is_from_replica(opening: bytes) -> bool:
    return b"REPLCONF" in opening


def _slot_ranges(server: RedisServer) -> list[tuple[int, int, int]]:
    """Return the first and last slot of each range, and the port that its primary announces."""
    return [(first, last, primary[1]) for first, last, primary, *_ in server.ask("CLUSTER", "SLOTS") or []]


def _wait_until_replicated(servers: Servers) -> None:
    wait_for(lambda: len(servers.redis_primaries()) * 2 == len(servers.redis_servers), "a replica for each primary")
    servers.redis.wait_until_ready()


def _pick_pair(deployment: Deployment) -> tuple[RedisServer, RedisServer]:
    servers = deployment.servers
    _wait_until_replicated(servers)
    primary = deployment.rng.choice(servers.redis_primaries())
    port = servers.proxy_of(primary).port
    deployment.begin_fault()
    return primary, next(server for server in servers.redis_servers if server.info().get("master_port") == port)


def _wait_for_promotion(deployment: Deployment, replica: RedisServer) -> None:
    def is_promoted() -> bool:
        deployment.sleep(0.2)
        return replica.info().get("role") == "master"

    try:
        wait_for(is_promoted, "the replica to be promoted")
    except GaveUp:
        if not isinstance(redis := deployment.servers.redis, RedisSentinel):
            raise
        # After a tied vote, stock sentinels wait six minutes before they vote again.
        log.warning("the sentinels have not failed over, so one is told to")
        redis.sentinels[0].ask("SENTINEL", "FAILOVER", redis.service)
        wait_for(is_promoted, "the replica to be promoted")
