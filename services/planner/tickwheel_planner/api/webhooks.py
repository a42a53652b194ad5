"""Outgoing webhooks, and their deliveries."""

import secrets
import time
from typing import Annotated, Any, Literal

from pydantic import Field, StrictBool, StringConstraints

from tickwheel.errors import Conflict, NotFound
from tickwheel.internal.model.fields import PRINTABLE, as_datetime, format_utc
from tickwheel.internal.model.webhooks import DELIVERY_QUEUE, WebhookEvent, WebhookFormat, WebhookSecret, WebhookUrl
from tickwheel.internal.store.cluster.tables import Row
from tickwheel.internal.store.ids import created_ms
from tickwheel.internal.store.jobs import state as states
from tickwheel.internal.store.jobs.stored_jobs import StoredJob
from tickwheel.internal.store.webhooks.deliveries import TIMEOUT_SECONDS, key_of_webhook
from tickwheel.internal.webhooks.sending import post
from tickwheel.replies import Redelivery, WebhookDelivery, WebhookInfo, WebhookTest
from tickwheel_planner import moved_dead_letters as anywhere
from tickwheel_planner.api.job_filters import Filters
from tickwheel_planner.api.jobs import find_jobs
from tickwheel_planner.api.routing import Body, Call, Paging, Routes
from tickwheel_planner.job_views import last_error_of, reason_of, when

route = Routes("Outgoing webhooks")
_Name = Annotated[str, StringConstraints(min_length=1, max_length=100, pattern=PRINTABLE)]
_Events = Annotated[list[WebhookEvent], Field(min_length=1, max_length=100)]
_JOB_STATUSES = {
    "pending": "scheduled,pending,processing",
    "success": "completed",
    "failed": "deadletter,cancelled,skipped",
}


class NewWebhook(Body):
    name: _Name
    url: WebhookUrl
    events: _Events
    secret: WebhookSecret | None = Field(None, description="It signs each delivery, and is never returned.")
    enabled: StrictBool = True
    format: WebhookFormat | None = None


class WebhookChanges(Body):
    """Only what is given changes."""

    name: _Name | None = None
    url: WebhookUrl | None = None
    events: _Events | None = None
    secret: WebhookSecret | None = Field(None, description="Null removes it.")
    enabled: StrictBool | None = None
    format: WebhookFormat | None = None


@route("GET", "/outgoing-webhooks", "read")
async def list_webhooks(call: Call) -> list[WebhookInfo]:
    return await _infos(call, await call.store.webhooks.of_tenant(call.tenant))


@route("POST", "/outgoing-webhooks", "write", body=NewWebhook, repeatable=True, status_code=201)
async def create_webhook(call: Call) -> WebhookInfo:
    new = await call.read(NewWebhook)
    fields = new.model_dump() | {"format": new.format or "json"}
    row = await call.store.webhooks.create(call.tenant, fields, call.caller.key_id, call.request_name())
    return (await _infos(call, [row]))[0]


@route("GET", "/outgoing-webhooks/{id}", "read")
async def get_webhook(call: Call, id: str) -> WebhookInfo:
    return (await _infos(call, [await call.store.webhooks.get(call.tenant, id)]))[0]


@route("PUT", "/outgoing-webhooks/{id}", "write", body=WebhookChanges)
async def edit_webhook(call: Call, id: str) -> WebhookInfo:
    given = (await call.read(WebhookChanges)).model_dump(exclude_unset=True)
    changes = {name: value for name, value in given.items() if value is not None or name == "secret"}
    return (await _infos(call, [await call.store.webhooks.edit(call.tenant, id, changes, call.caller.key_id)]))[0]


@route("DELETE", "/outgoing-webhooks/{id}", "write", status_code=204)
async def delete_webhook(call: Call, id: str) -> None:
    """Its deliveries that are still waiting are dropped."""
    await call.store.webhooks.delete(call.tenant, id, call.caller.key_id)


@route("POST", "/outgoing-webhooks/{id}/test", "write")
async def test_webhook(call: Call, id: str) -> WebhookTest:
    """Send the event `webhook.test` once, now, and say how the endpoint answered."""
    webhook, began = await call.store.webhooks.get(call.tenant, id), time.monotonic()
    message = {
        "id": f"evt_{secrets.token_hex(16)}",
        "event": "webhook.test",
        "created_at": format_utc(int(call.store.clock.now())),
        "data": {"webhook_id": id, "name": webhook["name"]},
    }
    answer = await post(call.store.settings, webhook, message, 1, TIMEOUT_SECONDS)
    took_ms = round((time.monotonic() - began) * 1000)
    return WebhookTest(
        success=answer.error is None, status_code=answer.status_code, response_time_ms=took_ms, error=answer.error
    )


@route("GET", "/outgoing-webhooks/{id}/deliveries", "read")
async def list_deliveries(
    call: Call, page: Paging, id: str, status: Literal["pending", "success", "failed"] | None = None
) -> list[WebhookDelivery]:
    """Newest first. Each is a job, and is kept for as long as other jobs are."""
    await call.store.webhooks.get(call.tenant, id)
    filters = Filters(queue_name=DELIVERY_QUEUE, key=key_of_webhook(id), status=_JOB_STATUSES.get(status or ""))
    ids = [job.id for job in await find_jobs(call, page, filters)]
    jobs = await call.store.jobs.read(call.tenant, ids)
    return [_delivery(id, jobs[each]) for each in ids if each in jobs and _is_for(id, jobs[each])]


@route("POST", "/outgoing-webhooks/{id}/retry/{delivery_id}", "write")
async def redeliver(call: Call, id: str, delivery_id: str) -> Redelivery:
    """Send a delivery again now. One that has succeeded is copied, and any other goes on under its own id."""
    store, tenant, actor = call.store, call.tenant, call.caller.key_id
    webhook, job = await store.webhooks.get(tenant, id), await anywhere.get_job(store, tenant, delivery_id)
    if not _is_for(id, job):
        raise NotFound(f"the webhook has no delivery {delivery_id!r}")
    if not webhook["enabled"]:
        raise Conflict("the webhook is disabled; enable it first")
    if job.state.status == states.DEAD:
        await call.context.dead_letters.act(tenant, [delivery_id], "retry", actor)
    elif job.state.status in states.ENDED:
        delivery_id = await store.deliveries.send_again(webhook, job.body["payload"])
    elif job.state.status == states.SCHEDULED:
        await store.reordering.reschedule(tenant, delivery_id, int(store.clock.now()), actor)
    return Redelivery(success=True, message="the delivery is on its way", delivery_id=delivery_id)


async def _infos(call: Call, rows: list[Row]) -> list[WebhookInfo]:
    return [
        WebhookInfo(
            **{name: row[name] for name in ("id", "name", "url", "events", "format", "enabled")},
            organization_id=row["tenant"],
            has_secret=bool(row["secret"]),
            failure_count=outcome.get("failures", 0),
            last_status=outcome.get("status"),
            last_triggered_at=when(outcome.get("at_ms")),
            created_at=as_datetime(row["created_ms"]),
            updated_at=as_datetime(row["updated_ms"]),
        )
        for row, outcome in zip(rows, await call.store.webhooks.outcomes(rows), strict=True)
    ]


def _is_for(webhook_id: str, job: StoredJob) -> bool:
    return bool(job.body.get("deliver_to") == {"webhook_id": webhook_id})


def _delivery(webhook_id: str, job: StoredJob) -> WebhookDelivery:
    state, message = job.state, job.body["payload"]
    failure: dict[str, Any] = next((entry.details for entry in reversed(job.log) if entry.event == "failed"), {})
    if has_succeeded := state.status == states.COMPLETED:
        answer = job.result if isinstance(job.result, dict) else {}
    else:
        answer = {"status_code": failure.get("status_code"), "body": failure.get("output")}
    return WebhookDelivery(
        id=job.id,
        webhook_id=webhook_id,
        event=message["event"],
        payload=message,
        status="success" if has_succeeded else "failed" if state.status in states.ENDED else "pending",
        status_code=answer.get("status_code"),
        response_body=answer.get("body"),
        error=None if has_succeeded else last_error_of(job) or reason_of(job),
        attempts=state.attempt,
        created_at=as_datetime(created_ms(job.id)),
        delivered_at=as_datetime(state.at_ms) if has_succeeded else None,
    )
