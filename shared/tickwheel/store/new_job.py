"""Turning a validated job into what the store keeps."""

import math
from typing import Any, NamedTuple

import orjson

from tickwheel.errors import InvalidInput
from tickwheel.models import JobSpec, validate_job
from tickwheel.models.fields import DEFAULT_QUEUE
from tickwheel.models.job_spec import DEFAULT_MAX_LOST_LEASES, default_type
from tickwheel.settings import Settings
from tickwheel.store.ids import digest, lane_of, shard_for
from tickwheel.store.state import Rules
from tickwheel.values import encode_value, trimmed

_OPTIONS = frozenset(JobSpec.__annotations__) - {"type", "queue_name", "payload", "scheduled_at"}


class NewJob(NamedTuple):
    """The first five fields are what submit.lua takes. `shard` is None for a job that may go on any."""

    lane: str
    type: str
    scheduled_ms: int
    rules: bytes
    body: bytes
    shard: int | None


def new_job(tenant: str, spec: JobSpec, settings: Settings) -> NewJob:
    queue_name, payload, kind = spec.get("queue_name") or DEFAULT_QUEUE, spec.get("payload"), spec.get("type")
    if kind is None:
        kind = default_type(payload, queue_name)
        if kind != queue_name:
            validate_job({"type": kind})
    body: dict[str, Any] = {"type": kind, "payload": orjson.Fragment(encode_value(payload, "payload", settings))}
    rules, shard = b"", None
    if not _OPTIONS.isdisjoint(spec):
        options = {name: value for name, value in spec.items() if name in _OPTIONS and value is not None}
        rules = _rules(tenant, spec)
        body.update(body_options(options, settings))
        if placed_by := spec.get("key") or spec.get("idempotency_key"):
            shard = shard_for(tenant, placed_by, settings.shards)
    lane, scheduled_ms = lane_of(tenant, queue_name), spec.get("scheduled_at") or 0
    return NewJob(lane, kind, scheduled_ms, rules, trimmed(orjson.dumps(body)), shard)


def body_options(options: dict[str, Any], settings: Settings) -> dict[str, Any]:
    """A job's options as JSON values. Those that only scripts act on are in its rules instead."""
    body = {
        name: value for name, value in options.items() if name not in ("expires_at", "max_lost_leases", "key_limit")
    }
    if "backoff" in body:
        body["backoff"] = dict(body["backoff"])
    if "tags" in body:
        body["tags"] = orjson.Fragment(encode_value(body["tags"], "tags", settings))
    return body


def sla_ms(seconds: float | None) -> int:
    return -1 if seconds is None else math.ceil(seconds * 1000)


def _rules(tenant: str, spec: JobSpec) -> bytes:
    key, overlap, limit = spec.get("key") or "", spec.get("overlap") or "wait", spec.get("key_limit") or 1
    if not key and (overlap not in ("wait", "allow") or limit > 1):
        field = "key_limit" if limit > 1 else "overlap"
        raise InvalidInput(f"{field}: has no effect without a key; give one")
    max_lost, idempotency_key = spec.get("max_lost_leases"), spec.get("idempotency_key")
    rules = Rules(
        overlap=overlap if key else "allow",
        key_limit=limit,
        max_lost_leases=DEFAULT_MAX_LOST_LEASES if max_lost is None else max_lost,
        expires_ms=spec.get("expires_at") or 0,
        sla_ms=sla_ms(spec.get("sla_seconds")),
        key=key,
        marker=digest(tenant, key, idempotency_key) if idempotency_key else "",
    )
    return b"" if rules == Rules() else rules.pack()
