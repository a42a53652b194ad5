"""Servers that take no stall of a busy machine for a death. The embedded ones are set to fail over in seconds."""

from contextlib import contextmanager

from tickwheel_cli.local import RedisSentinel

# It also makes any topic that a client asks about, as a stock broker does.
STEADY_KAFKA = {"broker.session.timeout.ms": "60000", "auto.create.topics.enable": "true"}
STEADY_REDIS_CLUSTER = {"cluster-node-timeout": "60000"}


@contextmanager
def steady_sentinel(directory):
    with RedisSentinel(directory) as redis:
        for sentinel in redis.sentinels:
            sentinel.command("SENTINEL", "SET", redis.service, "down-after-milliseconds", 600_000)
        yield redis
