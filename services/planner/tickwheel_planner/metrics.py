"""The planner's Prometheus metrics."""

from prometheus_client import Counter

_SUBMITTED = Counter("tickwheel_jobs_submitted", "Jobs accepted from producers.", ["via"])
SUBMITTED_VIA_HTTP, SUBMITTED_VIA_INTAKE = _SUBMITTED.labels("http"), _SUBMITTED.labels("intake")
CLAIMED_OVER_HTTP = Counter("tickwheel_http_claims", "Jobs claimed by HTTP workers.")
INTAKE_REJECTED = Counter("tickwheel_intake_rejected", "Intake records sent to the rejected topic.")
SCHEDULES_PLANNED = Counter("tickwheel_schedules_planned", "Times that a schedule's next occurrences were made.")
SCHEDULES_DAMAGED = Counter("tickwheel_schedule_read_failures", "Times that a stored schedule could not be read.")
