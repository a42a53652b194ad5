"""The servers that a run uses, and the proxies through which they are reached."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from loadtest.chaos.proxy import Proxy
from loadtest.chaos.timers import Timers
from tickwheel_cli.local import KafkaCluster, RedisCluster, RedisSentinel, RedisServer

TOPOLOGIES = ("single", "sentinel", "cluster")
Redis = RedisServer | RedisSentinel | RedisCluster

# These undo what the embedded server changes, which leaves Redis's own settings.
_STOCK_REDIS = {"appendonly": "no", "save": "3600 1 300 100 60 10000", "rdbcompression": "yes"}
# With no replica to wait for, this is what makes an acknowledged write outlive a kill.
_LONE_REDIS = _STOCK_REDIS | {"appendonly": "yes", "appendfsync": "always"}


@dataclass(frozen=True)
class Servers:
    """`redis_proxies` stand before the ports of a replicated Redis, whose servers announce them as their addresses."""

    redis: Redis
    kafka: KafkaCluster
    kafka_proxy: Proxy | None = None
    redis_proxies: dict[int, Proxy] = field(default_factory=dict)

    @property
    def topology(self) -> str:
        return {RedisServer: "single", RedisSentinel: "sentinel", RedisCluster: "cluster"}[type(self.redis)]

    @property
    def kafka_bootstrap(self) -> str:
        return self.kafka_proxy.address if self.kafka_proxy else self.kafka.bootstrap

    @property
    def redis_servers(self) -> list[RedisServer]:
        return [self.redis] if isinstance(self.redis, RedisServer) else self.redis.servers

    def redis_primaries(self) -> list[RedisServer]:
        return [server for server in self.redis_servers if server.info().get("role") == "master"]

    def proxy_of(self, server: RedisServer) -> Proxy:
        return self.redis_proxies[server.port]

    def bus_proxy_of(self, server: RedisServer) -> Proxy:
        return self.redis_proxies[int(server.options["cluster-port"])]


def lone_redis(directory: Path) -> RedisServer:
    return RedisServer(directory, options=_LONE_REDIS)


@contextmanager
def running(topology: str, timers: Timers, directory: Path, brokers: int = 1) -> Iterator[Servers]:
    with ExitStack() as stack:
        redis_proxies: dict[int, Proxy] = {}

        def announce(port: int) -> int:
            redis_proxies[port] = stack.enter_context(Proxy(port))
            return redis_proxies[port].port

        redis: Redis
        if topology == "single":
            redis = lone_redis(directory / "redis")
        else:
            replicated = RedisSentinel if topology == "sentinel" else RedisCluster
            redis = replicated(
                directory / "redis", options=_STOCK_REDIS, stock_timers=timers.are_stock, announce=announce
            )
        kafka, kafka_proxy = KafkaCluster(directory / "kafka", brokers, stock_timers=timers.are_stock), None
        if brokers == 1:
            kafka_proxy = stack.enter_context(Proxy(kafka.brokers[0].port))
            kafka.options["advertised.listeners"] = f"BROKER://{kafka_proxy.address}"
        for server in (kafka, redis):
            stack.callback(server.kill)
            server.launch()
        for server in (redis, kafka):
            server.wait_until_ready()
        yield Servers(redis, kafka, kafka_proxy, redis_proxies)
