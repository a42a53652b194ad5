"""Every kind of fault. Each is a function that does the damage, lets it last, and undoes it."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from loadtest.chaos.deployment import Deployment
from loadtest.chaos.faults import data_loss, kafka, network, processes, redis, redis_replicas, upgrade
from loadtest.chaos.services import ROLES
from loadtest.chaos.topologies import TOPOLOGIES

UPGRADE = "rolling-upgrade"
_SINGLE, _REPLICATED = ("single",), ("sentinel", "cluster")


class Kind(NamedTuple):
    """A kind of fault. `most` limits how often a slow one is done in each topology."""

    inject: Callable[[Deployment], None]
    topologies: tuple[str, ...] = TOPOLOGIES
    most: int | None = None


FAULTS = {
    UPGRADE: Kind(upgrade.upgrade, most=1),
    "rolling-restart": Kind(processes.restart_everything, most=1),
    **{f"{role}-sigkill": Kind(partial(processes.kill, role)) for role in (*ROLES, "worker")},
    **{f"{role}-sigstop": Kind(partial(processes.freeze, role)) for role in ROLES},
    "planner-sigterm": Kind(partial(processes.terminate, "planner")),
    "dispatcher-sigterm": Kind(partial(processes.terminate, "dispatcher")),
    "executor-sigterm": Kind(partial(processes.terminate, "executor"), most=1),
    "executor-frozen": Kind(partial(processes.freeze_executor, False), most=2),
    "executor-frozen-long": Kind(partial(processes.freeze_executor, True), most=1),
    "executor-cut-off": Kind(network.cut_off_executor, _SINGLE, most=3),
    "executor-cut-off-long": Kind(network.cut_off_key_holder, _SINGLE, most=1),
    "planners-outage": Kind(processes.kill_all_planners, most=1),
    "clock-skewed": Kind(processes.skew_clock),
    "redis-outage": Kind(redis.outage, most=1),
    "redis-frozen": Kind(redis.freeze_for_a_failover, _SINGLE, most=2),
    "redis-sigkill": Kind(redis.kill, _SINGLE),
    "redis-scripts-flushed": Kind(redis.flush_scripts),
    "redis-full": Kind(redis.fill_memory),
    "redis-primary-sigkill": Kind(redis_replicas.kill_primary_ahead_of_replica, _REPLICATED, most=2),
    "redis-primary-hung": Kind(redis_replicas.hang_primary, _REPLICATED, most=1),
    "redis-primary-partitioned": Kind(redis_replicas.partition_primary, _REPLICATED, most=1),
    "redis-replica-lost": Kind(redis_replicas.lose_replica, _REPLICATED, most=1),
    "redis-resharded": Kind(redis_replicas.reshard, ("cluster",), most=3),
    "kafka-outage": Kind(kafka.kill_all_brokers, most=1),
    "broker-sigkill": Kind(kafka.kill_broker, most=2),
    "topic-deleted": Kind(kafka.delete_jobs_topic, most=2),
    "offsets-reset": Kind(kafka.reset_offsets, most=1),
    **{
        f"{link}-{name}": Kind(partial(harm, proxies), topologies)
        for link, proxies, topologies in (
            ("redis", network.to_redis, _SINGLE),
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

# These need the journal, and so have a part of the run to themselves.
LOSSES = {
    "redis-erased": Kind(data_loss.erase),
    "redis-primary-erased": Kind(data_loss.erase_one_primary, ("cluster",)),
    "redis-rolled-back": Kind(data_loss.put_back_older_copy),
}
# They are mixed with these, which meet the journal's writers, and which must call for no rebuild.
WITH_LOSSES = ("dispatcher-sigkill", "dispatcher-sigstop", "planner-sigkill", "broker-sigkill", "redis-primary-sigkill")
KINDS = FAULTS | LOSSES

# `--outages` deals the slow faults out among the topologies, so that each is done once.
OUTAGES = {
    "single": ("redis-outage", "redis-frozen", "executor-cut-off", "executor-cut-off-long", "worker-sigkill"),
    "sentinel": (UPGRADE, "redis-primary-hung", "redis-primary-partitioned", "redis-replica-lost"),
    "cluster": ("kafka-outage", "planners-outage", "executor-frozen", "executor-frozen-long"),
}
