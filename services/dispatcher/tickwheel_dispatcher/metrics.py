"""The dispatcher's Prometheus metrics."""

from prometheus_client import Counter

DISPATCHED = Counter("tickwheel_dispatched", "Job records that Kafka has confirmed.")
DISPATCH_FAILURES = Counter("tickwheel_dispatch_failures", "Batches that Kafka did not confirm.")
LEASES_RECLAIMED = Counter("tickwheel_leases_reclaimed", "Leases that ran out.")
PURGED = Counter("tickwheel_purged", "Ended jobs that passed retention.")
EVENTS_RELAYED = Counter("tickwheel_events_relayed", "Events that Kafka has confirmed.")
JOURNAL_BYTES = Counter("tickwheel_journal_written_bytes", "Bytes written to the journal, before compression.")
