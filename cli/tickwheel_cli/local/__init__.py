"""Real Redis and Kafka servers on loopback, shared by `tickwheel up`, the tests and the benchmarks."""

from tickwheel_cli.local.child import Child
from tickwheel_cli.local.kafka_cluster import KafkaBroker, KafkaCluster
from tickwheel_cli.local.ports import free_port
from tickwheel_cli.local.redis_cluster import RedisCluster
from tickwheel_cli.local.redis_sentinel import RedisSentinel
from tickwheel_cli.local.redis_server import RedisServer
from tickwheel_cli.local.security import Security

__all__ = [
    "Child",
    "KafkaBroker",
    "KafkaCluster",
    "RedisCluster",
    "RedisSentinel",
    "RedisServer",
    "Security",
    "free_port",
]
