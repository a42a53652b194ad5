"""The metrics that are made from events: outcomes, and missed SLAs."""

from prometheus_client import Counter
from prometheus_client.core import GaugeMetricFamily, Metric

from tickwheel.internal.store import Store
from tickwheel.internal.store.events.counters import EVERY_TENANT, recent_sla_misses
from tickwheel_dispatcher.totals import Totals

_OUTCOMES = (
    *("completed", "failed", "retry_scheduled", "retry_succeeded", "lease_lost", "deadlettered"),
    *("postponed", "skipped", "missed", "cancelled", "sla_missed"),
)

EVENTS = Counter("tickwheel_events", "Events of the audit log, each counted by one dispatcher.", ["event"])
SLA_MISSED = Counter("tickwheel_sla_missed", "Jobs and occurrences that were not completed within sla_seconds.")
# Each series starts at zero, because Prometheus cannot see the increase that first creates a series.
for _outcome in _OUTCOMES:
    EVENTS.labels(_outcome)


def count_outcomes(totals: Totals) -> None:
    SLA_MISSED.inc(totals.sla_missed)
    for name, count in totals.events.items():
        EVENTS.labels(name).inc(count)


async def read_sla_gauge(store: Store) -> Metric:
    """Read the gauge from Redis, so that every dispatcher names the same schedules, and a restart forgets none."""
    gauge = GaugeMetricFamily(
        "tickwheel_schedule_sla_missed",
        "1 for each of up to 100 schedules that missed an SLA in the last hour.",
        labels=("tenant", "schedule"),
    )
    for miss in await recent_sla_misses(store.shards, EVERY_TENANT, int(store.clock.now())):
        gauge.add_metric((miss.tenant, miss.schedule), 1)
    return gauge
