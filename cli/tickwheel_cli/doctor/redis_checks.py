"""Judging how one Redis primary is set up."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from tickwheel.internal.model.settings import WaitReplicas
from tickwheel.internal.store.redis.replicas import Opinion, has_had_replica, live_replicas
from tickwheel_cli.doctor.findings import Finding
from tickwheel_cli.output import counted

_OLDEST_VERSION = 7
_MEMORY_WARNING = 0.7
# Above this share, dispatchers delete finished jobs early.
_MEMORY_DANGER = 0.85
_TURN_ON_AOF = "Run CONFIG SET appendonly yes, and then put `appendonly yes` in redis.conf."


@dataclass(frozen=True)
class Primary:
    address: str
    info: dict[str, Any]
    # This is empty where CONFIG is not allowed, as on managed services.
    config: dict[str, str]
    # This is what the sentinels or the Cluster say of it.
    opinion: Opinion | None = None

    @property
    def replicas(self) -> int:
        return live_replicas(self.info)


def judge_primary(primary: Primary, wait_replicas: WaitReplicas) -> Iterator[Finding]:
    yield _version(primary)
    yield _eviction(primary)
    yield _persistence(primary)
    yield _replication(primary, wait_replicas)
    yield _memory(primary)


def judge_cluster_node(primary: Primary, is_named_as_cluster: bool) -> Finding:
    where, coverage = primary.address, primary.config.get("cluster-require-full-coverage")
    if not is_named_as_cluster:
        found = f"{where} is a node of a Redis Cluster, but TICKWHEEL_REDIS_URL names it as a single server"
        return Finding("redis cluster", "danger", found, "Start the URL with redis+cluster:// or rediss+cluster://.")
    if coverage == "no":
        return Finding("redis cluster", "ok", f"{where} goes on while another primary is down")
    has = "has cluster-require-full-coverage yes" if coverage else "does not tell its cluster-require-full-coverage"
    found = f"{where} {has}: while any primary is down and not yet replaced, every shard stops"
    return Finding("redis cluster", "warning", found, "Set `cluster-require-full-coverage no` on every node.")


def _version(primary: Primary) -> Finding:
    version, valkey = str(primary.info.get("redis_version", "0")), primary.info.get("valkey_version")
    found = f"{primary.address} runs " + (f"Valkey {valkey}" if valkey else f"Redis {version}")
    if int(version.partition(".")[0]) < _OLDEST_VERSION:
        return Finding("redis", "danger", found, f"Upgrade to Redis {_OLDEST_VERSION}.0 or later, or to Valkey.")
    return Finding("redis", "ok", found)


def _eviction(primary: Primary) -> Finding:
    policy, evicted = primary.info.get("maxmemory_policy"), primary.info.get("evicted_keys", 0)
    remedy = "Set `maxmemory-policy noeviction`."
    if policy is None:
        return Finding("eviction", "warning", f"{primary.address} does not tell its maxmemory-policy", remedy)
    if policy != "noeviction":
        found = f"{primary.address} has maxmemory-policy {policy}, which deletes data when memory is short"
        return Finding("eviction", "danger", found, remedy)
    if evicted:
        found = f"{primary.address} evicts nothing now, but has evicted {counted(evicted, 'key')} since it started"
        return Finding("eviction", "warning", found, "Check that no job or schedule is missing; then CONFIG RESETSTAT.")
    return Finding("eviction", "ok", f"{primary.address} never evicts")


def _persistence(primary: Primary) -> Finding:
    info, where = primary.info, primary.address
    if "err" in (info.get("aof_last_write_status"), info.get("rdb_last_bgsave_status")):
        remedy = "Free space on its disk or mend the directory's permissions; its log has the cause."
        return Finding("persistence", "danger", f"{where} failed its last write to disk", remedy)
    if info.get("aof_enabled"):
        return _append_only(where, primary.config.get("appendfsync"))
    if primary.config.get("save") == "":
        loss = "writes nothing to disk: a restart loses every job and schedule"
    else:
        loss = "has no append-only file: a crash loses everything since its last snapshot, if it takes any"
    if not primary.replicas:
        return Finding("persistence", "danger", f"{where} {loss}", _TURN_ON_AOF)
    remedy = f"{_TURN_ON_AOF} Otherwise never let it restart as the primary: its replicas would copy the loss."
    return Finding("persistence", "warning", f"{where} {loss}, unless a replica takes over", remedy)


def _append_only(where: str, fsync: str | None) -> Finding:
    if fsync == "always":
        return Finding("persistence", "ok", f"{where} syncs every write: only losing its disk loses an accepted job")
    if fsync == "everysec":
        found = f"{where} syncs once a second: a power cut can lose a second of accepted jobs, more on a slow disk"
        return Finding("persistence", "ok", found)
    how = "leaves syncing to the system" if fsync else "does not tell how often it syncs"
    found = f"{where} {how}: a power cut can lose about 30 s of accepted jobs"
    return Finding("persistence", "warning", found, "Set `appendfsync everysec`, or `always` to lose none.")


def _replication(primary: Primary, wait_replicas: WaitReplicas) -> Finding:
    where, replicas = primary.address, primary.replicas
    has = f"{where} has {counted(replicas, 'replica')}"
    if primary.info.get("role") == "slave":
        remedy = "Name the primary in TICKWHEEL_REDIS_URL, or use redis+sentinel:// to follow it."
        return Finding("replication", "danger", f"{where} is a replica, and takes no writes", remedy)
    for setting, needed in (
        ("TICKWHEEL_REDIS_WAIT_REPLICAS", 0 if wait_replicas == "auto" else wait_replicas),
        ("min-replicas-to-write", int(primary.config.get("min-replicas-to-write", 0))),
    ):
        if replicas < needed:
            found = f"{has}, and {setting} is {needed}: every submit is refused"
            return Finding("replication", "danger", found, f"Bring the replicas back, or lower {setting}.")
    if not replicas and (has_had_replica(primary.info) or (primary.opinion and primary.opinion.has_replica)):
        return _missing_replica(primary, wait_replicas)
    if not replicas:
        found = f"{where} has no replica: nothing runs while it is down, and losing its disk loses everything"
        return Finding("replication", "warning", found, "For production, add a replica under Sentinel or Cluster.")
    if not wait_replicas:
        found = f"{has}, but a failover can lose the jobs accepted just before it"
        return Finding("replication", "warning", found, "Unset TICKWHEEL_REDIS_WAIT_REPLICAS on every service.")
    waits_for = 1 if wait_replicas == "auto" else wait_replicas
    found = f"{has}, and a submit waits for {waits_for}: a failover loses it only by promoting another"
    return Finding("replication", "ok", found)


def _missing_replica(primary: Primary, wait_replicas: WaitReplicas) -> Finding:
    where, opinion = primary.address, primary.opinion
    remedy = "Bring the replica back, or let it finish its sync."
    is_awaited = opinion and (
        not opinion.is_primary or (opinion.can_fail_over and not primary.info["connected_slaves"])
    )
    if wait_replicas and is_awaited:
        found = f"{where} has lost a replica that is not marked as down, and might be promoted: writes wait for it"
        return Finding("replication", "danger", found, remedy)
    found = f"{where} has no replica in sync: services go on without one, and a failover would lose accepted jobs"
    return Finding("replication", "warning", found, remedy)


def _memory(primary: Primary) -> Finding:
    used, limit = primary.info.get("used_memory", 0), primary.info.get("maxmemory", 0)
    uses = f"{primary.address} uses {used / 2**20:,.1f} MiB"
    if not limit:
        is_short = 0 < primary.info.get("total_system_memory", 0) * _MEMORY_DANGER < used
        found = f"{uses} and has no maxmemory: when full it is killed, rather than refuse new jobs"
        remedy = "Set maxmemory to about two thirds of the memory that it may use."
        return Finding("memory", "danger" if is_short else "warning", found, remedy)
    found = f"{uses} of {limit / 2**20:,.1f} MiB ({used / limit:.0%})"
    if used < limit * _MEMORY_WARNING:
        return Finding("memory", "ok", found)
    found += f": from {_MEMORY_DANGER:.0%} finished jobs are deleted early, and when it is full submits are refused"
    remedy = "Raise maxmemory, work off the backlog, purge dead letters, or lower TICKWHEEL_KEEP_FINISHED_JOBS."
    return Finding("memory", "warning" if used < limit * _MEMORY_DANGER else "danger", found, remedy)
