"""Faults of Redis."""

import signal
import time

from loadtest.chaos.scene import Scene
from loadtest.chaos.waiting import wait_for
from tickwheel_cli.local import RedisServer

CUT_SECONDS = 1
# This is more than the slots between two of 16 shards, so that one of them moves.
_MOVED_SLOTS = 1400


def kill(scene: Scene) -> None:
    scene.servers.redis.kill()
    scene.hold()
    scene.servers.redis.start()


def flush_scripts(scene: Scene) -> None:
    for server in scene.servers.redis_servers:
        server.command("SCRIPT", "FLUSH")


def fill_memory(scene: Scene) -> None:
    primaries = scene.servers.redis_primaries()
    for server in primaries:
        server.command("CONFIG", "SET", "maxmemory", server.info()["used_memory"] // 2)
    scene.hold()
    for server in primaries:
        server.command("CONFIG", "SET", "maxmemory", 0)


def kill_primary_ahead_of_replica(scene: Scene) -> None:
    """Kill a primary. Replication is cut first, since on loopback a replica is otherwise never behind."""
    primary, replica = _pick_pair(scene)
    # A password that the primary refuses keeps the replica from connecting again.
    replica.command("CONFIG", "SET", "masterauth", "cut")
    primary.command("CLIENT", "KILL", "TYPE", "replica")
    time.sleep(CUT_SECONDS)
    primary.kill()
    replica.command("CONFIG", "SET", "masterauth", "")
    _wait_for_promotion(replica)
    primary.start()


def freeze_primary(scene: Scene) -> None:
    """Freeze a primary until a failover. It wakes as if still the primary, with its clients' requests waiting."""
    primary, replica = _pick_pair(scene)
    primary.child.signal(signal.SIGSTOP)
    try:
        _wait_for_promotion(replica)
    finally:
        primary.child.signal(signal.SIGCONT)


def reshard(scene: Scene) -> None:
    """Move slots by atomic migration, from the primary that has the longest range."""
    scene.servers.redis.wait_until_ready()
    primaries = scene.servers.redis_primaries()
    first, last, port = max(_slot_ranges(primaries[0]), key=lambda each: each[1] - each[0])
    last = min(last - 1, first + _MOVED_SLOTS)
    target = scene.rng.choice([server for server in primaries if server.port != port])
    target.command("CLUSTER", "MIGRATION", "IMPORT", first, last)

    def has_moved() -> bool:
        return any(low <= first <= high and owner == target.port for low, high, owner in _slot_ranges(target))

    wait_for(has_moved, "slots to move")


def _slot_ranges(server: RedisServer) -> list[tuple[int, int, int]]:
    """Return the first and last slot of each range, and the port of its primary."""
    return [(first, last, primary[1]) for first, last, primary, *_ in server.ask("CLUSTER", "SLOTS") or []]


def _pick_pair(scene: Scene) -> tuple[RedisServer, RedisServer]:
    servers = scene.servers.redis_servers
    wait_for(lambda: len(scene.servers.redis_primaries()) * 2 == len(servers), "each primary to have a replica")
    scene.servers.redis.wait_until_ready()
    primary = scene.rng.choice(scene.servers.redis_primaries())
    return primary, next(server for server in servers if server.info().get("master_port") == primary.port)


def _wait_for_promotion(replica: RedisServer) -> None:
    wait_for(lambda: replica.info().get("role") == "master", "the replica to be promoted")
