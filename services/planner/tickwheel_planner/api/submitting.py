"""Submitting jobs. These routes carry the load, so they build no model for a job, and none for the reply."""

import hashlib
import secrets
from collections.abc import Iterable, Mapping, Sequence
from typing import Annotated, Any

from fastapi import Response
from pydantic import Field, SkipValidation, StrictBool

from tickwheel.errors import RateLimited, TickwheelError, Unavailable
from tickwheel.internal.model.backoff import Backoff
from tickwheel.internal.model.fields import Name, Priority, QueueName, Retries, Seconds
from tickwheel.internal.model.job_spec import JobSpec
from tickwheel.internal.model.temporary import TEMPORARY
from tickwheel.internal.model.webhooks import WebhookSecret, WebhookUrl
from tickwheel.internal.store.ids import digest
from tickwheel.internal.store.jobs.new_job import NewJob
from tickwheel.internal.store.jobs.submission import Request, Verdict
from tickwheel.replies import BulkReply, KeysReleased, Submitted
from tickwheel_planner import metrics
from tickwheel_planner.api.bodies import MOST_IN_BULK, each_parsed
from tickwheel_planner.api.errors import json_response
from tickwheel_planner.api.repeats import describe_repeats
from tickwheel_planner.api.routing import Body, Call, Routes, validate

route = Routes("Jobs")
# An Idempotency-Key that starts so keeps its request on one shard, so that even a large one can avoid a primary.
_ONE_SHARD = "one-shard-"
_KEYS_DRAWN = 64


class JobBulk(Body):
    """Each job is judged on its own. `queue_name` and the defaults apply to those that give none."""

    jobs: Annotated[list[SkipValidation[JobSpec]], Field(max_length=MOST_IN_BULK)]
    queue_name: QueueName | None = None
    default_type: Name | None = None
    default_max_retries: Retries | None = None
    default_max_lost_leases: Retries | None = None
    default_backoff: Backoff | None = None
    default_timeout_seconds: Seconds | None = None
    default_sla_seconds: Seconds | None = None
    default_priority: Priority | None = None
    default_completion_webhook: WebhookUrl | None = None
    default_completion_webhook_secret: WebhookSecret | None = None
    hold_idempotency_keys: StrictBool = False


class HeldKey(Body):
    idempotency_key: Name
    key: Name | None = None


class HeldKeys(Body):
    """Each idempotency key is named with the `key` of its job, if that has one."""

    keys: Annotated[list[HeldKey], Field(max_length=MOST_IN_BULK)]


@route(
    "POST",
    "/jobs",
    "write",
    body=JobSpec,
    repeatable=True,
    status_code=201,
    responses={201: {"model": Submitted}, 200: {"model": Submitted, "description": "A repeat of an earlier job."}},
)
async def submit_job(call: Call) -> Response:
    raw = await call.read_bytes()
    [verdict], warnings = await submit(call, [await call.parse(raw)], raw)
    if isinstance(verdict, TickwheelError):
        raise verdict
    reply = {"id": verdict.id, "created": verdict.created, "status": "scheduled"}
    if not verdict.created:
        [fields], ended = await describe_repeats(call.store, [verdict])
        reply, warnings = reply | fields, ended + warnings
    return json_response(reply | {"warnings": warnings} if warnings else reply, 201 if verdict.created else 200)


@route("POST", "/jobs/bulk", "write", body=JobBulk, repeatable=True, responses={200: {"model": BulkReply}})
async def submit_jobs(call: Call) -> Response:
    raw = await call.read_bytes()
    bulk = validate(JobBulk, await call.parse(raw))
    defaults = {
        name.removeprefix("default_"): value
        for name, value in bulk
        if name not in ("jobs", "hold_idempotency_keys") and value is not None
    }
    verdicts, warnings = await submit(call, each_parsed(bulk.jobs), raw, defaults, bulk.hold_idempotency_keys)
    succeeded: list[dict[str, Any]] = [
        {"index": index, "job_id": verdict[0], "created": verdict[1]}
        for index, verdict in enumerate(verdicts)
        if isinstance(verdict, tuple)
    ]
    if repeats := [each for each in succeeded if not each["created"]]:
        fields, ended = await describe_repeats(call.store, [verdicts[each["index"]] for each in repeats])
        for repeat, its_fields in zip(repeats, fields, strict=True):
            repeat.update(its_fields)
        warnings = ended + warnings
    return bulk_response(succeeded, verdicts, warnings)


@route("POST", "/idempotency-keys/release", "write", body=HeldKeys)
async def release_idempotency_keys(call: Call) -> KeysReleased:
    """Let keys that a bulk held with `hold_idempotency_keys` expire as others do, counted from now."""
    names = [(each.key, each.idempotency_key) for each in (await call.read(HeldKeys)).keys]
    return KeysReleased(released_count=await call.store.submission.release_keys(call.tenant, names))


def bulk_response(succeeded: list[Any], verdicts: Sequence[object], warnings: list[str]) -> Response:
    failed = [
        {"index": index, "error": verdict.message, "code": verdict.code}
        | ({"temporary": True} if isinstance(verdict, TEMPORARY) else {})
        for index, verdict in enumerate(verdicts)
        if isinstance(verdict, TickwheelError)
    ]
    counts = {"total": len(verdicts), "success_count": len(succeeded), "failure_count": len(failed)}
    return json_response(
        {"succeeded": succeeded, "failed": failed, **counts, **({"warnings": warnings} if warnings else {})}
    )


async def submit(
    call: Call, jobs: Iterable[Any], raw: bytes, defaults: Mapping[str, Any] | None = None, holds_keys: bool = False
) -> tuple[list[Verdict], list[str]]:
    """Store the valid jobs. Returns what became of each, and any warnings."""
    admission, name = call.context.admission, call.request_name()
    prepared = await admission.prepare(call.tenant, jobs, defaults, keeps_order=holds_keys)
    valid = [job for job in prepared if isinstance(job, NewJob)]
    stored: list[Verdict] = []
    warnings: list[str] = []
    if valid:
        request = None
        if name:
            request = Request(
                name, hashlib.sha256(raw).hexdigest(), call.headers["idempotency-key"].startswith(_ONE_SHARD)
            )
            if not call.store.submission.would_reach(valid, request):
                _offer_another_key(call, valid)
        await _check_quotas(call, len(valid), request)
        warnings = await admission.warnings(call.tenant, {job[:2] for job in valid})
        stored = await call.store.submission.submit(valid, request, holds_keys)
        metrics.SUBMITTED_VIA_HTTP.inc(sum(isinstance(verdict, tuple) and verdict[1] for verdict in stored))
    if len(valid) == len(prepared):
        return stored, warnings
    verdicts = iter(stored)
    return [next(verdicts) if isinstance(job, NewJob) else job for job in prepared], warnings


def _offer_another_key(call: Call, jobs: Sequence[NewJob]) -> None:
    """Refuse a request before any of it is sent, if another Idempotency-Key would lead to primaries that answer.

    Only the client can choose to take that key, since only it knows whether it has sent the request before.
    """
    shards = call.store.shards
    if not all(map(shards.takes_writes, {job.shard for job in jobs if job.shard is not None})):
        return
    for _ in range(_KEYS_DRAWN):
        key = _ONE_SHARD + secrets.token_hex(16)
        if call.store.submission.would_reach([], Request(digest(call.tenant, key), "", one_shard=True)):
            raise Unavailable(
                "this Idempotency-Key leads to a Redis primary that is away; repeat the request later, "
                "or, if this was its first try, at once with the key in details",
                details={"idempotency_key": key},
            )


async def _check_quotas(call: Call, jobs: int, request: Request | None) -> None:
    try:
        await call.context.admission.check_quotas(call.tenant, jobs)
    except RateLimited:
        # A repeated request is let through, because refusing it would tell its producer that stored jobs were not
        # accepted.
        if request is None or not await call.store.submission.has_seen(request):
            raise
