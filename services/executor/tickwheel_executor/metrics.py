"""The executor's Prometheus metrics. Labels are bounded by the limit on queues."""

from prometheus_client import Counter, Gauge

from tickwheel_executor.histogram import Histogram

_QUEUE_LABELS = ["tenant", "queue"]
_CLAIMS = Counter(
    "tickwheel_claims", "Jobs claimed, by whether they came through Kafka or straight from Redis.", ["via"]
)
CLAIMS_VIA_KAFKA, CLAIMS_VIA_RESCUE = _CLAIMS.labels("kafka"), _CLAIMS.labels("rescue")
CLAIMS_VIA_DIRECT, CLAIMS_VIA_HANDOFF = _CLAIMS.labels("direct"), _CLAIMS.labels("handoff")
DROPPED = Counter("tickwheel_records_dropped", "Records whose job was done, taken, parked or sent again.")
UNDECODABLE = Counter("tickwheel_records_undecodable", "Records that were not job records, and were passed over.")
ATTEMPTS = Counter("tickwheel_attempts", "Attempts that ended here, by outcome.", [*_QUEUE_LABELS, "outcome"])
RUNNING = Gauge("tickwheel_jobs_running", "Slots in use.")
LATENESS = Histogram(
    "tickwheel_lateness_seconds",
    "From a job's due time to its start.",
    _QUEUE_LABELS,
    buckets=(0.002, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 300, 1800),
)
DURATION = Histogram(
    "tickwheel_duration_seconds",
    "How long attempts ran.",
    _QUEUE_LABELS,
    buckets=(0.005, 0.025, 0.1, 0.5, 1, 5, 15, 60, 300, 900, 3600, 14_400),
)
