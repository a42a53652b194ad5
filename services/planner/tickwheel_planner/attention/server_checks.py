"""Checks of Redis and Kafka. Every tenant depends on them, but only the admin is told their addresses."""

from collections.abc import Iterator

from tickwheel.insights import Problem
from tickwheel.internal.runtime.redis_watch import FULL, NEARLY_FULL, memory_share
from tickwheel_planner.attention.problems import new_problem
from tickwheel_planner.attention.survey import Survey
from tickwheel_planner.insight.words import clause, counted, listed, moment, span

_AUDIT_LATE_MS = 30_000


def _redis(survey: Survey, addresses: list[str]) -> str:
    return f"Redis at {listed(sorted(addresses))}" if addresses and survey.tenant is None else "Redis"


def redis_away(survey: Survey) -> Iterator[Problem]:
    """This also covers every reading that failed, so that the list is never empty for want of an answer."""
    total = survey.settings.shards
    if not (away := total - len(survey.shards.keys() | survey.shards_behind)) and not survey.failures:
        return
    where = _redis(survey, survey.silent_servers)
    if 0 < away < total:
        title = f"{away} of {total} Redis shards cannot be reached"
        cause = f"A primary of {where} is away. Jobs and schedules on its shards wait, and this list leaves them out."
    else:
        title = "Redis does not answer"
        what = f"{where} did not answer" if survey.tenant or survey.silent_servers else clause(survey.failures[0])
        cause = f"{what}. Jobs may be refused or wait, and this list may lack other problems."
    advice = "Bring it back, or promote its replica. `tickwheel doctor` tells an outage from a refused login."
    yield new_problem("redis_away", title, cause, advice, is_serious=True)


def data_loss(survey: Survey) -> Iterator[Problem]:
    if notice := survey.data_loss:
        yield new_problem(
            "data_loss",
            f"Redis has lost acknowledged writes on {counted(len(notice.shards), 'shard')}",
            f"This was noticed on {moment(notice.noticed_ms // 1000 * 1000, 'UTC')}. "
            "Jobs that were accepted before then may be gone, and finished ones may run again.",
            "Once that is dealt with, run `tickwheel doctor --clear-data-loss`.",
            is_serious=True,
            age_ms=survey.now_ms - notice.noticed_ms,
        )


def redis_memory(survey: Survey) -> Iterator[Problem]:
    shares = {address: memory_share(info) for address, info in survey.servers.items()}
    advice = "Raise maxmemory, add executors, or run `tickwheel dlq purge`."
    if full := [address for address, share in shares.items() if share >= FULL]:
        cause = f"{_redis(survey, full)} is at its maxmemory, so new jobs are refused."
        yield new_problem("redis_full", "Redis is full", cause, advice, is_serious=True)
    elif tight := [address for address, share in shares.items() if share >= NEARLY_FULL]:
        cause = f"{_redis(survey, tight)} is over {NEARLY_FULL:.0%} of maxmemory, so finished jobs are deleted early."
        yield new_problem("redis_nearly_full", "Redis is nearly full", cause, advice, is_serious=False)
    policies = {address: info.get("maxmemory_policy", "noeviction") for address, info in survey.servers.items()}
    if evicting := [address for address, policy in policies.items() if policy != "noeviction"]:
        cause = f"{_redis(survey, evicting)} has a maxmemory-policy that deletes jobs when memory is short."
        advice = "Set `maxmemory-policy noeviction`."
        yield new_problem("redis_may_evict", "Redis may delete jobs", cause, advice, is_serious=True)


def redis_disk(survey: Survey) -> Iterator[Problem]:
    statuses = "aof_last_write_status", "rdb_last_bgsave_status"
    if failing := [address for address, info in survey.servers.items() if "err" in map(info.get, statuses)]:
        cause = f"{_redis(survey, failing)} failed its last write to disk, so it may refuse jobs or lose them."
        advice = "Read its log. Most often the disk is full."
        yield new_problem("redis_disk", "Redis cannot write to disk", cause, advice, is_serious=True)


def replicas(survey: Survey) -> Iterator[Problem]:
    is_waited_for = survey.settings.redis_wait_replicas != 0
    is_required = is_waited_for and survey.settings.redis_wait_replicas != "auto"
    alone = {address: state for address, state in survey.replica_states.items() if state in ("awaited", "missing")}
    if alone:
        is_refusing = is_required or (is_waited_for and "awaited" in alone.values())
        effect = "new jobs are refused" if is_refusing else "a failover would lose writes"
        cause = f"{_redis(survey, list(alone))} has no replica in sync, so {effect}."
        advice = "Bring the replica back, or let it finish its sync."
        yield new_problem("replica_missing", "Redis has lost its replica", cause, advice, is_serious=is_refusing)


def kafka_away(survey: Survey) -> Iterator[Problem]:
    if survey.kafka_trouble:
        kafka = "Kafka" if survey.tenant else f"Kafka at {survey.settings.kafka_bootstrap}"
        yield new_problem(
            "kafka_away",
            "Kafka is unavailable",
            f"{kafka} {survey.kafka_trouble}. Jobs still run, a second or more late. "
            "The intake and the audit log wait, and the figures of finished jobs stand still.",
            "Bring it back. `tickwheel doctor` tells an outage from a refused login.",
            is_serious=True,
        )


def audit_behind(survey: Survey) -> Iterator[Problem]:
    most = max(1, survey.settings.max_unrelayed_events // survey.settings.shards)
    share = max((status.unrelayed_events for status in survey.shards.values()), default=0) / most
    age_ms = survey.now_ms - (survey.oldest_event_ms or survey.now_ms)
    if share >= 0.5 or age_ms > _AUDIT_LATE_MS:
        effect = (
            "New jobs are refused, and schedules wait."
            if share >= 1
            else "The figures of finished jobs lag as much. If it goes on, new jobs will be refused."
        )
        yield new_problem(
            "audit_behind",
            "The audit log is behind",
            f"Events have waited {span(age_ms)} for a dispatcher to send them to Kafka. {effect}",
            "See that Kafka and the dispatchers run. If they do, add a dispatcher.",
            is_serious=share >= 1,
            age_ms=age_ms,
        )
