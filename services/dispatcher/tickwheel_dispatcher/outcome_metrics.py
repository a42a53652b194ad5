"""The metrics that are made from events: outcomes, and missed SLAs."""

from prometheus_client import Counter, Gauge

from tickwheel.store import Store
from tickwheel.store.tallies import EVERY_TENANT, recent_sla_misses
from tickwheel_dispatcher.totals import Totals

_PASS_SECONDS = 2.0
_OUTCOMES = (
    *("completed", "failed", "retry_scheduled", "retry_succeeded", "lease_lost", "deadlettered"),
    *("skipped", "missed", "cancelled", "sla_missed"),
)

EVENTS = Counter("tickwheel_events", "Events of the audit log, each counted by one dispatcher.", ["event"])
SLA_MISSED = Counter("tickwheel_sla_missed", "Jobs and occurrences that were not completed within sla_seconds.")
SCHEDULE_SLA_MISSED = Gauge(
    "tickwheel_schedule_sla_missed",
    "1 for each of up to 100 schedules that missed an SLA in the last hour.",
    ["tenant", "schedule"],
)
# Prometheus cannot see the increase that brings a series into being.
for _outcome in _OUTCOMES:
    EVENTS.labels(_outcome)


def count_outcomes(totals: Totals) -> None:
    SLA_MISSED.inc(totals.sla_missed)
    for name, count in totals.events.items():
        EVENTS.labels(name).inc(count)


class SlaGauge:
    """Fills the gauge from Redis, so that every dispatcher names the same schedules, and a restart forgets none."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._named: set[tuple[str, str]] = set()

    async def run_once(self) -> float:
        misses = await recent_sla_misses(self._store.shards, EVERY_TENANT, int(self._store.clock.now()))
        named = {(miss.tenant, miss.schedule) for miss in misses}
        for labels in self._named - named:
            SCHEDULE_SLA_MISSED.remove(*labels)
        for labels in named:
            SCHEDULE_SLA_MISSED.labels(*labels).set(1)
        self._named = named
        return _PASS_SECONDS
