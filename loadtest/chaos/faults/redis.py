"""Faults of Redis as a whole."""

import signal

from loadtest.chaos.deployment import Deployment


def kill(deployment: Deployment) -> None:
    deployment.servers.redis.kill()
    deployment.pause()
    deployment.servers.redis.start()


def outage(deployment: Deployment) -> None:
    """Kill a lone Redis. A replicated one keeps little on disk, so all its servers and sentinels are frozen instead."""
    redis, seconds = deployment.servers.redis, deployment.timers.outage_seconds
    if deployment.servers.topology != "single":
        return _freeze(deployment, seconds)
    redis.kill()
    deployment.sleep(seconds)
    redis.start()


def freeze_for_a_failover(deployment: Deployment) -> None:
    _freeze(deployment, deployment.timers.failover_seconds)


def flush_scripts(deployment: Deployment) -> None:
    for server in deployment.servers.redis_servers:
        # A replica that is loading its data refuses, and has no scripts.
        server.ask("SCRIPT", "FLUSH")


def fill_memory(deployment: Deployment) -> None:
    primaries = deployment.servers.redis_primaries()
    for server in primaries:
        server.command("CONFIG", "SET", "maxmemory", server.info()["used_memory"] // 2)
    deployment.pause()
    for server in primaries:
        server.command("CONFIG", "SET", "maxmemory", 0)
        # Sentinel may have saved the limit meanwhile, on making an old primary a replica.
        server.ask("CONFIG", "REWRITE")


def _freeze(deployment: Deployment, seconds: float) -> None:
    children = deployment.servers.redis.children
    for child in children:
        child.signal(signal.SIGSTOP)
    try:
        deployment.sleep(seconds)
    finally:
        for child in children:
            child.signal(signal.SIGCONT)
