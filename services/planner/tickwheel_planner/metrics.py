"""The planner's Prometheus metrics."""

from prometheus_client import Counter, Gauge

_SUBMITTED = Counter("tickwheel_jobs_submitted", "Jobs accepted from producers.", ["via"])
SUBMITTED_VIA_HTTP, SUBMITTED_VIA_INTAKE = _SUBMITTED.labels("http"), _SUBMITTED.labels("intake")
CLAIMED_OVER_HTTP = Counter("tickwheel_http_claims", "Jobs claimed by HTTP workers.")
SUBMITTED_VIA_GRPC = _SUBMITTED.labels("grpc")
CLAIMED_OVER_GRPC = Counter("tickwheel_grpc_claims", "Jobs claimed by gRPC workers.")
GRPC_STREAMS = Gauge("tickwheel_grpc_streams", "Open gRPC streams of jobs.")
INTAKE_RECORDS = Counter("tickwheel_intake_records", "Intake records dealt with, replays included.")
INTAKE_REJECTED = Counter("tickwheel_intake_rejected", "Intake records that were refused.")
INTAKE_UNCOPIED = Counter("tickwheel_intake_uncopied", "Refused intake records that the rejected topic would not take.")
REJECTED_TOPIC_REFUSING = Gauge("tickwheel_rejected_topic_refusing", "1 while the rejected topic refuses whole copies.")
INTAKE_LOG_LOSSES = Counter("tickwheel_intake_log_losses", "Times that Kafka lost the tail of an intake partition.")
SCHEDULES_PLANNED = Counter("tickwheel_schedules_planned", "Times that a schedule's next occurrences were made.")
SCHEDULES_DAMAGED = Counter("tickwheel_schedule_read_failures", "Times that a stored schedule could not be read.")
EVENT_STREAMS = Gauge("tickwheel_event_streams", "Streams of live events that are open.")
SLOW_STREAMS = Counter("tickwheel_event_streams_dropped", "Streams that were closed because their reader was too slow.")
