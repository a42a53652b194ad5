"""The keyword arguments that describe a job, a schedule, a queue and a tenant, and their encoding."""

import math
import time
from collections.abc import Iterable, Mapping
from datetime import UTC, datetime, timedelta
from functools import lru_cache
from typing import Any, Literal, TypedDict

from tickwheel.client.typed import HandlerOf as HandlerOf
from tickwheel.client.typed import check_payload_for, fields_of_handler
from tickwheel.errors import InvalidInput
from tickwheel.internal.model.values import encode_python

Time = datetime | str
Delay = float | timedelta
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


class BackoffFields(TypedDict, total=False):
    kind: Literal["exponential", "linear", "fixed"]
    delay_seconds: float
    max_delay_seconds: float | None


class _RunFields(TypedDict, total=False):
    queue_name: str | None
    key: str | None
    key_limit: int | None
    key_rate: float | None
    priority: int | None
    max_retries: int | None
    max_lost_leases: int | None
    backoff: BackoffFields | None
    timeout_seconds: float | None
    sla_seconds: float | None
    tags: dict[str, Any] | list[Any] | None
    completion_webhook: str | None
    completion_webhook_secret: str | None


class JobFields(_RunFields, total=False):
    overlap: Literal["skip", "wait", "ordered", "replace", "allow", "debounce"] | None
    scheduled_at: Time | None
    expires_at: Time | None
    idempotency_key: str | None
    max_wait_seconds: float | None
    parent_job_id: str | None


class DeadLetterFilters(TypedDict, total=False):
    queue_name: str | None
    # These two are the same: the first is the name in Python, and the second the name in the HTTP API.
    type: str | None
    job_type: str | None
    key: str | None
    tag: str | Iterable[str] | None
    schedule: str | None
    q: str | None
    created_after: Time | None
    created_before: Time | None


class JobFilters(DeadLetterFilters, total=False):
    status: str | Iterable[str] | None


class TimingFields(TypedDict, total=False):
    cron_expression: str | None
    every_seconds: int | None
    timezone: str | None
    starts_at: Time | None
    ends_at: Time | None
    jitter_seconds: int | None
    calendar: dict[str, Any] | None
    on_short_month: Literal["skip", "last"] | None


class ScheduleFields(_RunFields, TimingFields, total=False):
    type: str | HandlerOf[Any] | None
    overlap: Literal["skip", "wait", "ordered", "replace", "allow"] | None
    payload_template: Any
    # This is a `Workflow`, or its fields.
    workflow: Any
    description: str | None
    metadata: dict[str, Any] | None
    owner: str | None
    misfire: Literal["latest", "all", "skip"] | None
    misfire_grace_seconds: float | None
    misfire_limit: int | None


class QueueFields(TypedDict, total=False):
    rate_limit: float | None
    require_idempotency_key: bool | None
    max_retries: int | None
    default_timeout: float | None


WebhookFormat = Literal["json", "slack", "discord", "teams"]


class WebhookChanges(TypedDict, total=False):
    name: str
    url: str
    events: str | Iterable[str]
    secret: str | None
    format: WebhookFormat
    enabled: bool


class Quotas(TypedDict, total=False):
    max_submit_rate: int | None
    max_stored_jobs: int | None
    max_queues: int | None
    max_schedules: int | None


def encode_job(job: Mapping[str, Any], delay: Delay | None = None) -> bytes:
    """Return a job as JSON. Its own `delay` or `scheduled_at` comes before the `delay` that is given here."""
    fields = _copy(job, "job")
    if callable(fields.get("type")):
        if "payload" in fields:
            check_payload_for(fields["type"], fields["payload"])
        fields = _with_handler_defaults(fields, has_time=delay is not None)
    if (own_delay := fields.pop("delay", None)) is not None:
        if fields.get("scheduled_at") is not None:
            raise InvalidInput("give delay or scheduled_at, not both")
        fields["scheduled_at"] = time_after(own_delay)
    elif delay is not None and fields.get("scheduled_at") is None:
        fields["scheduled_at"] = time_after(delay)
    return _encode_fields(fields, "the job")


def _encode_fields(fields: dict[str, Any], what: str) -> bytes:
    try:
        return encode_python(fields, what)
    except InvalidInput:
        for name, value in fields.items():
            if isinstance(value, timedelta) and not name.startswith("payload"):
                wanted = "a time" if name.endswith("_at") else "a number"
                raise InvalidInput(f"{name}: give {wanted}, not a timedelta") from None
        raise


def _with_handler_defaults(job: Mapping[str, Any], has_time: bool) -> dict[str, Any]:
    given = {name: value for name, value in job.items() if value is not None}
    defaults = fields_of_handler(given.pop("type"))
    if has_time or "delay" in given or "scheduled_at" in given:
        defaults |= {"delay": None, "scheduled_at": None}
    return defaults | given


def encode_filters(filters: Mapping[str, Any]) -> dict[str, Any]:
    """Return the filters that are given, under the API's names and as its values."""
    if unknown := filters.keys() - JobFilters.__annotations__:
        raise TypeError(f"{min(unknown)!r} is not a filter; choose from {', '.join(JobFilters.__annotations__)}")
    if filters.get("type") is not None and filters.get("job_type") is not None:
        raise InvalidInput("give type or job_type, not both")
    encoded = {}
    for name, value in filters.items():
        if isinstance(value, datetime):
            value = value.isoformat()
        elif isinstance(value, Iterable) and not isinstance(value, str):
            # An empty list would otherwise be no filter, and so match more than was meant.
            if isinstance(value, Mapping) or not (value := list(value)):
                raise InvalidInput(f"{name}: give a text, or a list of one or more")
            value = ",".join(value) if name == "status" else value
        if value is not None:
            encoded["job_type" if name == "type" else name] = value
    return encoded


def encode_schedule(schedule: Mapping[str, Any]) -> bytes:
    return _encode_fields(plain_schedule(schedule), "the schedule")


def plain_schedule(schedule: Mapping[str, Any]) -> dict[str, Any]:
    """Return a schedule's fields, with a `Workflow` or a handler replaced by the fields that it stands for."""
    fields = _copy(schedule, "schedule")
    if workflow := getattr(fields.get("workflow"), "_fields", None):
        fields["workflow"] = workflow
    if callable(fields.get("type")):
        for name, default in fields_of_handler(fields.pop("type")).items():
            is_for_schedules = name in ScheduleFields.__annotations__ and (name, default) != ("overlap", "debounce")
            if is_for_schedules and fields.get(name) is None:
                fields[name] = default
    return fields


def _copy(fields: Mapping[str, Any], what: str) -> dict[str, Any]:
    try:
        return {**fields}
    except TypeError:
        raise InvalidInput(f"a {what} must be a dict of its fields, not {type(fields).__name__}") from None


def time_after(delay: Delay) -> str:
    try:
        seconds = delay.total_seconds() if isinstance(delay, timedelta) else delay
        return _time_text(math.ceil((time.time() + seconds) * 1000))
    except (TypeError, ValueError, OverflowError):
        raise InvalidInput(f"delay: give a number of seconds or a timedelta, not {delay!r}") from None


@lru_cache(maxsize=256)
def _time_text(at_ms: int) -> str:
    """Format a time in milliseconds, the planner's own unit.

    The jobs of a bulk then share a few times, and the client and the planner convert each of them only once.
    """
    return (_EPOCH + timedelta(milliseconds=at_ms)).isoformat()
