"""The JSON that is stored of a job and that its Kafka record carries, and the checks that need the settings."""

from collections.abc import Mapping
from typing import Any

import orjson

from tickwheel.errors import InvalidInput
from tickwheel.internal.model.fields import DEFAULT_QUEUE
from tickwheel.internal.model.job_spec import JobSpec, default_type, validate_job
from tickwheel.internal.model.settings import Settings
from tickwheel.internal.model.values import encode_value, trimmed

OPTIONS = frozenset(JobSpec.__annotations__) - {"type", "queue_name", "payload", "scheduled_at"}
# Only scripts act on these, so they are stored in the job's rules instead.
_RULES_ONLY = (
    "expires_at",
    "max_lost_leases",
    "key_limit",
    "key_rate",
    "max_wait_seconds",
    "priority",
    "parent_job_id",
)


def encode_body(spec: JobSpec, settings: Settings, extras: Mapping[str, Any] | None = None) -> tuple[str, str, bytes]:
    """Return a job's queue name, type and body, or raise `InvalidInput`. `extras` are further fields of the body."""
    queue_name, payload, job_type = spec.get("queue_name") or DEFAULT_QUEUE, spec.get("payload"), spec.get("type")
    if job_type is None:
        job_type = default_type(payload, queue_name)
        if job_type != queue_name:
            validate_job({"type": job_type})
    body: dict[str, Any] = {"type": job_type, "payload": orjson.Fragment(encode_value(payload, "payload", settings))}
    if not OPTIONS.isdisjoint(spec):
        _check_options_have_effect(spec)
        options = {name: value for name, value in spec.items() if name in OPTIONS and value is not None}
        body.update(body_options(options, settings))
        if "parent_job_id" in options:
            body["results_from"] = "jobs"
    if extras:
        body.update(extras)
    return queue_name, job_type, trimmed(orjson.dumps(body))


def body_options(options: dict[str, Any], settings: Settings) -> dict[str, Any]:
    """Return the options of a job or schedule as JSON values."""
    body = {name: value for name, value in options.items() if name not in _RULES_ONLY}
    if "backoff" in body:
        body["backoff"] = dict(body["backoff"])
    if "tags" in body:
        body["tags"] = orjson.Fragment(encode_value(body["tags"], "tags", settings))
    return body


def without_secret(body: bytes) -> bytes:
    """Return a body for an executor, which has no use for the secret of a completion webhook."""
    fields = orjson.loads(body)
    if fields.pop("completion_webhook_secret", None) is None:
        return body
    # Each value is encoded by itself, as it was at the submit, since orjson limits the depth.
    return orjson.dumps({name: orjson.Fragment(orjson.dumps(value)) for name, value in fields.items()})


def _check_options_have_effect(spec: JobSpec) -> None:
    has_limit = (spec.get("key_limit") or 1) > 1
    if not spec.get("key") and (has_limit or spec.get("overlap") not in (None, "wait", "allow")):
        raise InvalidInput(f"{'key_limit' if has_limit else 'overlap'}: has no effect without a key; give one")
    if not spec.get("key") and spec.get("key_rate"):
        raise InvalidInput("key_rate: has no effect without a key; give one")
    if spec.get("parent_job_id") and spec.get("overlap") == "debounce":
        raise InvalidInput("parent_job_id: a debounced job cannot have one, since a later job takes it over")
    if spec.get("max_wait_seconds") is not None and spec.get("overlap") != "debounce":
        raise InvalidInput("max_wait_seconds: has no effect unless overlap is debounce")
    if spec.get("completion_webhook_secret") and not spec.get("completion_webhook"):
        raise InvalidInput("completion_webhook_secret: has no effect without completion_webhook; give one")
