"""What needs attention now. `survey.py` reads the cluster, and each check judges what was read."""

from collections.abc import Callable, Iterable

from tickwheel.insights import Attention, Problem
from tickwheel.internal.model.fields import as_datetime
from tickwheel.internal.store import Store
from tickwheel.internal.store.cluster.ttl_cache import TtlCache
from tickwheel_planner.attention import journal_checks, server_checks, service_checks, work_checks
from tickwheel_planner.attention.survey import AskKafka, QueueReading, Survey, take_survey

# Problems of one level keep this order, so a cause comes before its effects.
CHECKS: list[Callable[[Survey], Iterable[Problem]]] = [
    journal_checks.behind_journal,
    server_checks.redis_away,
    server_checks.data_loss,
    server_checks.redis_memory,
    server_checks.redis_disk,
    service_checks.missing_owners,
    server_checks.kafka_away,
    journal_checks.unwritten_journal,
    server_checks.replicas,
    server_checks.audit_behind,
    service_checks.lost_services,
    service_checks.planning_behind,
    work_checks.overdue_jobs,
    work_checks.unserved_queues,
    service_checks.no_workers,
    work_checks.unknown_types,
    work_checks.damaged_schedules,
    work_checks.full_tenants,
    work_checks.old_jobs,
    work_checks.held_jobs,
    work_checks.missed_slas,
    work_checks.dead_letters,
    work_checks.paused_queues,
    service_checks.clock_skew,
]
# However many tabs are open, a planner surveys each tenant at most once in this time.
_FRESH_SECONDS = 1.0


def judge(survey: Survey) -> Attention:
    problems = [problem for check in CHECKS for problem in check(survey)]
    problems.sort(key=lambda problem: problem.level != "serious")
    return Attention(at=as_datetime(survey.now_ms), problems=problems, lost_services=survey.lost)


class AttentionList:
    def __init__(self, store: Store, ask_kafka: AskKafka) -> None:
        self._store = store
        self._ask_kafka = ask_kafka
        self._cached = TtlCache(self._make, _FRESH_SECONDS)
        self._queue_readings: dict[str, QueueReading] = {}

    async def of(self, tenant: str | None) -> Attention:
        """Return what affects a tenant, or with None any tenant."""
        return await self._cached.get(tenant or "")

    async def _make(self, tenant: str) -> Attention:
        survey = await take_survey(self._store, self._ask_kafka, tenant or None, self._queue_readings.get(tenant))
        kept = {name: each for name, each in self._queue_readings.items() if each.good_until_ms > survey.now_ms}
        # Counts that lack a shard must not outlast the problem that says so.
        if survey.queue_reading and len(survey.shards) == survey.settings.shards:
            kept[tenant] = survey.queue_reading
        self._queue_readings = kept
        return judge(survey)
