"""Turning a validated job into what the store keeps."""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

from tickwheel.errors import InvalidInput
from tickwheel.internal.model.job_body import OPTIONS, encode_body
from tickwheel.internal.model.job_spec import DEFAULT_MAX_LOST_LEASES, JobSpec
from tickwheel.internal.model.queue_ids import queue_id_of
from tickwheel.internal.model.settings import Settings
from tickwheel.internal.model.webhooks import check_host, refuse_delivery_queue
from tickwheel.internal.store.ids import digest, shard_for
from tickwheel.internal.store.jobs.state import Rules
from tickwheel.internal.store.search.terms import pack_tags

_NO_RULES = Rules()


class NewJob(NamedTuple):
    """The first five fields are what submit.lua takes. `shard` is None for a job that may go on any."""

    queue_id: str
    type: str
    scheduled_ms: int
    rules: bytes
    body: bytes
    shard: int | None
    needs_format_2: str | None = None


def new_job(tenant: str, spec: JobSpec, settings: Settings, extras: Mapping[str, Any] | None = None) -> NewJob:
    queue_name, job_type, body = encode_body(spec, settings, extras)
    if not extras or "deliver_to" not in extras:
        refuse_delivery_queue(queue_name)
    queue_id, at_ms = queue_id_of(tenant, queue_name), spec.get("scheduled_at") or 0
    if OPTIONS.isdisjoint(spec) or (rules := _rules(tenant, spec)) == _NO_RULES:
        return NewJob(queue_id, job_type, at_ms, b"", body, None)
    if url := spec.get("completion_webhook"):
        check_host(url, settings, "completion_webhook")
    placed_by = spec.get("key") or spec.get("idempotency_key")
    shard = shard_for(tenant, placed_by, settings.shards) if placed_by else None
    return NewJob(queue_id, job_type, at_ms, rules.pack(), body, shard, rules.needs_format_2)


def apply_queue_settings(spec: Any, queue: Mapping[str, Any], queue_name: str, is_idempotent: bool = False) -> None:
    if queue.get("require_idempotency_key") and not (is_idempotent or spec.get("idempotency_key")):
        raise InvalidInput(f"idempotency_key: the queue {queue_name!r} requires one (require_idempotency_key)")
    for field, setting in (("max_retries", "max_retries"), ("timeout_seconds", "default_timeout")):
        if spec.get(field) is None and setting in queue:
            spec[field] = queue[setting]


def sla_ms(seconds: float | None) -> int:
    return -1 if seconds is None else math.ceil(seconds * 1000)


def _rules(tenant: str, spec: JobSpec) -> Rules:
    key, overlap, limit = spec.get("key") or "", spec.get("overlap") or "wait", spec.get("key_limit") or 1
    max_lost, idempotency_key = spec.get("max_lost_leases"), spec.get("idempotency_key")
    max_wait = spec.get("max_wait_seconds")
    return Rules(
        overlap=overlap if key else "allow",
        key_limit=limit,
        max_lost_leases=DEFAULT_MAX_LOST_LEASES if max_lost is None else max_lost,
        expires_ms=spec.get("expires_at") or 0,
        sla_ms=sla_ms(spec.get("sla_seconds")),
        key=key,
        idempotency_digest=digest(tenant, key, idempotency_key) if idempotency_key else "",
        priority=spec.get("priority") or 0,
        key_rate=spec.get("key_rate"),
        max_wait_ms=None if max_wait is None else math.ceil(max_wait * 1000),
        parent_id=spec.get("parent_job_id"),
        tags=pack_tags(spec.get("tags")),
        has_webhook=bool(spec.get("completion_webhook")),
    )
