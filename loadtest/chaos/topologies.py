"""The servers that a run uses."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

from loadtest.chaos.proxy import Proxy
from tickwheel_cli.local import KafkaCluster, RedisCluster, RedisSentinel, RedisServer

TOPOLOGIES = ("single", "sentinel", "cluster")
Redis = RedisServer | RedisSentinel | RedisCluster


@dataclass(frozen=True)
class Servers:
    redis: Redis
    kafka: KafkaCluster
    kafka_proxy: Proxy | None = None

    @property
    def kafka_bootstrap(self) -> str:
        return self.kafka_proxy.address if self.kafka_proxy else self.kafka.bootstrap

    @property
    def redis_servers(self) -> list[RedisServer]:
        return [self.redis] if isinstance(self.redis, RedisServer) else self.redis.servers

    def redis_primaries(self) -> list[RedisServer]:
        return [server for server in self.redis_servers if server.info().get("role") == "master"]


def make_redis(topology: str, directory: Path) -> Redis:
    if topology == "single":
        # With no replica to wait for, this is what makes an acknowledged write durable.
        return RedisServer(directory, options={"appendfsync": "always"})
    if topology == "sentinel":
        return RedisSentinel(directory)
    # This option lets the other primaries go on serving while one is away.
    return RedisCluster(directory, options={"cluster-require-full-coverage": "no"})


@contextmanager
def running(topology: str, directory: Path) -> Iterator[Servers]:
    redis, proxy = make_redis(topology, directory / "redis"), None
    kafka = KafkaCluster(directory / "kafka", brokers=3 if topology == "cluster" else 1)
    with ExitStack() as stack:
        if len(kafka.brokers) == 1:
            proxy = stack.enter_context(Proxy(kafka.brokers[0].port))
            kafka.options["advertised.listeners"] = f"BROKER://{proxy.address}"
        for server in (redis, kafka):
            stack.callback(server.kill)
            server.launch()
        for server in (redis, kafka):
            server.wait_until_ready()
        yield Servers(redis, kafka, proxy)
