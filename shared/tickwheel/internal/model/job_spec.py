"""A job as its producer describes it."""

from typing import Annotated, Any

from pydantic import ConfigDict, TypeAdapter, ValidationError, with_config
from typing_extensions import TypedDict

from tickwheel.internal.model.backoff import Backoff
from tickwheel.internal.model.fields import (
    JobOverlap,
    KeyLimit,
    KeyRate,
    Name,
    Priority,
    QueueName,
    Retries,
    Seconds,
    Tags,
    TimeMs,
)
from tickwheel.internal.model.problems import invalid_input
from tickwheel.internal.model.webhooks import EmptyIsNone, WebhookSecret, WebhookUrl

DEFAULT_MAX_RETRIES = 3
DEFAULT_MAX_LOST_LEASES = 5
DEFAULT_TIMEOUT_SECONDS = 14_400


# This is a TypedDict rather than a model, so that a bulk of 10,000 jobs builds no objects.
@with_config(ConfigDict(extra="forbid"))
class JobSpec(TypedDict, total=False):
    """A job to run. Every field is optional, and null means the default."""

    type: Name | None
    queue_name: QueueName | None
    payload: Any
    scheduled_at: TimeMs | None
    expires_at: TimeMs | None
    idempotency_key: Name | None
    key: Name | None
    key_limit: KeyLimit | None
    key_rate: KeyRate | None
    overlap: JobOverlap | None
    max_wait_seconds: Seconds | None
    max_retries: Retries | None
    max_lost_leases: Retries | None
    backoff: Backoff | None
    timeout_seconds: Seconds | None
    sla_seconds: Seconds | None
    tags: Tags | None
    priority: Priority | None
    parent_job_id: Name | None
    completion_webhook: Annotated[WebhookUrl | None, EmptyIsNone]
    completion_webhook_secret: Annotated[WebhookSecret | None, EmptyIsNone]


_validate = TypeAdapter(JobSpec).validator.validate_python


def validate_job(fields: object) -> JobSpec:
    """Check a job's fields, or raise `InvalidInput`. Times come back as epoch milliseconds."""
    try:
        job: JobSpec = _validate(fields)
    except ValidationError as error:
        raise invalid_input(error, JobSpec) from None
    return job


def ordered_key_of(job: JobSpec) -> str | None:
    """Return a job's key if, under its overlap rule, it matters which of that key's jobs comes first."""
    return job.get("key") if job.get("overlap") in ("ordered", "replace", "debounce") else None


def default_type(payload: Any, queue_name: str) -> str:
    """Return the type of a job that names none, as Spooled's producers expect it."""
    named = payload.get("job_type") if isinstance(payload, dict) else None
    return named if isinstance(named, str) and named else queue_name
