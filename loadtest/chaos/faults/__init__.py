"""Every kind of fault. Each is a function that does the damage, lets it last, and undoes it."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from loadtest.chaos.faults import kafka, network, processes, redis
from loadtest.chaos.scene import Scene
from loadtest.chaos.services import ROLES
from loadtest.chaos.topologies import TOPOLOGIES

_REPLICATED = ("sentinel", "cluster")


class Kind(NamedTuple):
    """A kind of fault. `most` limits how often a slow one is done in each topology."""

    inflict: Callable[[Scene], None]
    topologies: tuple[str, ...] = TOPOLOGIES
    most: int | None = None


FAULTS = {
    **{f"{role}-sigkill": Kind(partial(processes.kill, role)) for role in ROLES},
    **{f"{role}-sigstop": Kind(partial(processes.freeze, role)) for role in ROLES},
    **{f"{role}-sigterm": Kind(partial(processes.terminate, role)) for role in ROLES},
    "clock-skewed": Kind(processes.skew_clock),
    "rolling-restart": Kind(processes.restart_everything, most=1),
    "redis-sigkill": Kind(redis.kill, ("single",)),
    "redis-scripts-flushed": Kind(redis.flush_scripts),
    "redis-full": Kind(redis.fill_memory),
    "redis-failover-sigkill": Kind(redis.kill_primary_ahead_of_replica, _REPLICATED),
    "redis-failover-sigstop": Kind(redis.freeze_primary, _REPLICATED),
    "redis-resharded": Kind(redis.reshard, ("cluster",)),
    "broker-sigkill": Kind(kafka.kill_broker, most=2),
    "topic-deleted": Kind(kafka.delete_jobs_topic, most=2),
    "offsets-reset": Kind(kafka.reset_offsets, most=2),
    **{
        f"{link}-{name}": Kind(partial(harm, proxies), topologies)
        for link, proxies, topologies in (
            ("redis", network.to_redis, ("single",)),
            ("kafka", network.to_kafka, ("single", "sentinel")),
            ("http", network.to_planners, TOPOLOGIES),
        )
        for name, harm in (
            ("cut", network.cut),
            ("delayed", network.delay),
            ("black-holed", network.black_hole),
            ("replies-lost", network.lose_replies),
        )
    },
}
