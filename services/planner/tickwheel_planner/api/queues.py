"""Queues: their settings and counts, and pausing them."""

from typing import Annotated, Any

from fastapi import Query
from pydantic import Field, StringConstraints

from tickwheel.internal.model.fields import QueueName, Retries, Seconds, as_datetime
from tickwheel.internal.model.job_spec import DEFAULT_MAX_RETRIES, DEFAULT_TIMEOUT_SECONDS
from tickwheel.internal.model.queue_ids import split_queue_id
from tickwheel.internal.model.values import encode_value
from tickwheel.internal.store.cluster.tables import Action, Row
from tickwheel.replies import QueueInfo, QueuePaused, QueueResumed, QueueStats
from tickwheel_planner.api.routing import Body, Call, Paging, Routes
from tickwheel_planner.job_views import when

route = Routes("Queues")
DeleteJobs = Annotated[bool, Query(description="Also delete its unfinished jobs and its schedules.")]


class QueueConfig(Body):
    """The settings to change. Null removes one."""

    rate_limit: Annotated[float, Field(strict=True, ge=0.001, le=1e7)] | None = Field(
        None, description="Starts a second."
    )
    require_idempotency_key: bool | None = None
    max_retries: Retries | None = Field(None, description="For submitted jobs that give none.")
    default_timeout: Seconds | None = Field(None, description="For submitted jobs that give no timeout_seconds.")
    enabled: bool | None = Field(None, description="False pauses the queue, and true resumes it.")
    settings: dict[str, Any] | None = Field(None, description="Stored and returned.")


class Pause(Body):
    reason: Annotated[str, StringConstraints(max_length=1000)] | None = None


@route("GET", "/queues", "read")
async def list_queues(call: Call, page: Paging) -> list[QueueInfo]:
    infos = [_info(queue_id, row) for queue_id, row in (await call.store.queues.of_tenant(call.tenant)).items()]
    return page.cut(infos, lambda info: info.queue_name)


@route("GET", "/queues/{name}", "read")
async def get_queue(call: Call, name: QueueName) -> QueueInfo:
    return _info(call.queue_id(name), await call.store.queues.get(call.queue_id(name)))


@route("GET", "/queues/{name}/stats", "read")
async def get_queue_stats(call: Call, name: QueueName) -> QueueStats:
    store, queue_id = call.store, call.queue_id(name)
    await store.queues.get(queue_id)
    counts, workers = (await store.listing.count([queue_id]))[queue_id], await store.members.serving(call.tenant)
    return QueueStats(
        queue_name=name,
        scheduled_jobs=counts.scheduled,
        pending_jobs=counts.pending,
        processing_jobs=counts.processing,
        completed_jobs_24h=counts.completed_today,
        failed_jobs_24h=counts.dead_today,
        active_workers=sum(name in info["queues"] for info in workers.values()),
        max_job_age_seconds=counts.oldest_pending_ms // 1000 if counts.pending else None,
    )


@route("PUT", "/queues/{name}/config", "write", body=QueueConfig)
async def configure_queue(call: Call, name: QueueName) -> QueueInfo:
    """This makes the queue if it is new."""
    config = await call.read(QueueConfig)
    encode_value(config.settings, "settings", call.store.settings)
    changes = {setting: getattr(config, setting) for setting in config.model_fields_set - {"enabled"}}
    if config.rate_limit and config.rate_limit.is_integer():
        changes["rate_limit"] = int(config.rate_limit)
    if config.enabled is not None:
        changes |= (
            {"paused_ms": None, "pause_reason": None} if config.enabled else {"paused_ms": int(call.store.clock.now())}
        )
    return _info(call.queue_id(name), await _change(call, name, "queue_configured", changes))


@route("POST", "/queues/{name}/pause", "write", body=Pause)
async def pause_queue(call: Call, name: QueueName) -> QueuePaused:
    """Once this has answered, none of the queue's jobs starts, even one that is already in Kafka."""
    pause, before = await call.read(Pause), await call.store.queues.get(call.queue_id(name))
    paused_ms = before.get("paused_ms") or int(call.store.clock.now())
    await _change(call, name, "queue_paused", {"paused_ms": paused_ms, "pause_reason": pause.reason})
    return QueuePaused(queue_name=name, paused=True, paused_at=as_datetime(paused_ms), reason=pause.reason)


@route("POST", "/queues/{name}/resume", "write")
async def resume_queue(call: Call, name: QueueName) -> QueueResumed:
    before = await call.store.queues.get(call.queue_id(name))
    await _change(call, name, "queue_resumed", {"paused_ms": None, "pause_reason": None})
    now_ms = int(call.store.clock.now())
    return QueueResumed(
        queue_name=name, resumed=True, paused_duration_secs=(now_ms - before.get("paused_ms", now_ms)) // 1000
    )


@route("DELETE", "/queues/{name}", "write", status_code=204)
async def delete_queue(call: Call, name: QueueName, delete_jobs: DeleteJobs = False) -> None:
    """Its finished jobs and dead letters go with it. A job that is submitted meanwhile makes a new queue."""
    await call.store.queue_deletion.delete(call.queue_id(name), call.caller.key_id, delete_jobs=delete_jobs)


async def _change(call: Call, name: str, event: str, changes: dict[str, Any]) -> Row:
    about = {"tenant": call.tenant, "queue_name": name, "actor": call.caller.key_id, "changed": sorted(changes)}
    store, queue_id = call.store, call.queue_id(name)
    was_paused = "paused_ms" in changes and "paused_ms" in (await store.queues.of_tenant(call.tenant)).get(queue_id, {})
    row = await store.queues.configure(queue_id, changes, Action(event, about))
    if "paused_ms" in changes and was_paused != ("paused_ms" in row):
        news = "queue.resumed" if was_paused else "queue.paused"
        await store.feeds.announce(call.tenant, news, queue_name=name, reason=row.get("pause_reason"))
    return row


def _info(queue_id: str, row: Row) -> QueueInfo:
    tenant, name = split_queue_id(queue_id)
    return QueueInfo(
        id=queue_id,
        organization_id=tenant,
        queue_name=name,
        enabled="paused_ms" not in row,
        paused="paused_ms" in row,
        paused_at=when(row.get("paused_ms")),
        pause_reason=row.get("pause_reason"),
        rate_limit=row.get("rate_limit"),
        require_idempotency_key=row.get("require_idempotency_key", False),
        max_retries=row.get("max_retries", DEFAULT_MAX_RETRIES),
        default_timeout=row.get("default_timeout", DEFAULT_TIMEOUT_SECONDS),
        settings=row.get("settings", {}),
        created_at=as_datetime(row["created_ms"]),
        updated_at=as_datetime(row["updated_ms"]),
    )
