"""Looking at jobs, and changing or cancelling one."""

from collections.abc import Awaitable
from typing import Annotated, Literal, TypeVar

from fastapi import Query, Response

from tickwheel.errors import Conflict, InvalidInput, NotFound
from tickwheel.internal.model.fields import Priority, QueueName, TimeMs
from tickwheel.internal.store.jobs.attempt_history import attempts_of
from tickwheel.internal.store.jobs.stored_jobs import WHOLE_LOG
from tickwheel.internal.store.queries.listing import add_counts
from tickwheel.replies import AttemptInfo, JobEvent, JobInfo, JobStats, PriorityChanged
from tickwheel_planner import moved_dead_letters as anywhere
from tickwheel_planner.api.job_filters import Filtering, Filters
from tickwheel_planner.api.paging import CursorText, Offset, Page, requested_page
from tickwheel_planner.api.routing import Body, Call, Paging, Routes
from tickwheel_planner.job_views import history_of, job_info, job_stats

route = Routes("Jobs")
Result = TypeVar("Result")
_MOST_IDS = 100
OrderDir = Literal["asc", "desc"]


class PriorityChange(Body):
    priority: Priority


class NewTime(Body):
    scheduled_at: TimeMs


@route("GET", "/jobs", "read")
async def list_jobs(
    call: Call,
    page: Paging,
    filters: Filtering,
    status: Annotated[str | None, Query(description="Statuses, retrying or failed, joined by commas.")] = None,
    order_dir: OrderDir = "desc",
) -> list[JobInfo]:
    """A tag, key or schedule is looked up. Other filters are a scan, which `X-Next-Cursor` takes on in steps."""
    return await find_jobs(call, page, filters.model_copy(update={"status": status}), order_dir)


async def find_jobs(call: Call, page: Page, filters: Filters, order_dir: OrderDir = "desc") -> list[JobInfo]:
    store, search = call.store, await filters.search(call)

    async def read(ids: list[str]) -> dict[str, JobInfo]:
        infos = (job_info(job, store.clock.now()) for job in (await store.jobs.read(call.tenant, ids)).values())
        # A job may have moved on since the index was read.
        return {info.id: info for info in infos if info.status in search.wanted.statuses}

    positions = await search.positions(page.after, ascending=order_dir == "asc")
    matching = search.matching if search.wanted.is_narrow else None
    return await page.fill(positions, read, matching, reply_size=call.reply_size("jobs", page.may_be_short))


@route("GET", "/jobs/stats", "read")
async def count_jobs(call: Call, queue_name: QueueName | None = None) -> JobStats:
    counts = add_counts((await call.store.listing.count(await call.queue_ids(queue_name))).values())
    return job_stats(counts)


@route("GET", "/jobs/status", "read")
async def get_jobs(
    call: Call, ids: Annotated[str, Query(description="Up to 100 ids, joined by commas.")]
) -> list[JobInfo]:
    """Those of the jobs that exist, in the order given."""
    wanted = [id.strip() for id in ids.split(",")]
    if len(wanted) > _MOST_IDS:
        raise InvalidInput(f"ids: give at most {_MOST_IDS}")
    await call.reply_size("jobs", may_be_short=False).admit(wanted, len(wanted))
    jobs = await anywhere.read_jobs(call.store, call.tenant, wanted)
    return [job_info(jobs[id], call.store.clock.now()) for id in wanted if id in jobs]


@route("GET", "/jobs/{id}", "read", operation_id="get_job", summary="Get Job")
async def await_job(call: Call, response: Response, id: str) -> JobInfo:
    """With the header `Prefer: wait=SECONDS`, the answer waits that long, 30 s at most, for the job to end."""
    return await call.context.endings.read(call, response, lambda: get_job(call, id))


async def get_job(call: Call, id: str) -> JobInfo:
    return job_info(await anywhere.get_job(call.store, call.tenant, id), call.store.clock.now())


@route("GET", "/jobs/{id}/history", "read")
async def get_job_history(
    call: Call,
    response: Response,
    id: str,
    order_dir: OrderDir = "asc",
    limit: Annotated[int, Query(ge=1, le=500)] = 500,
    offset: Offset = 0,
    cursor: CursorText = None,
) -> list[JobEvent]:
    page = await requested_page(call, response, limit, offset, cursor)
    events = history_of(await anywhere.get_job(call.store, call.tenant, id, entries=WHOLE_LOG))
    return page.cut(events if order_dir == "asc" else events[::-1])


@route("GET", "/jobs/{id}/attempts", "read")
async def get_job_attempts(call: Call, id: str) -> list[AttemptInfo]:
    """Every attempt, oldest first."""
    return attempts_of(await anywhere.get_job(call.store, call.tenant, id, entries=WHOLE_LOG))


@route("DELETE", "/jobs/{id}", "write", status_code=204)
async def cancel_job(call: Call, id: str, force: bool = False, free_idempotency_key: bool = False) -> None:
    """Cancel a job that is not running. With `force`, a running job is stopped, and is cancelled once it has.

    With `free_idempotency_key`, its key can at once make a new job. That also serves for a job that is cancelled.
    """
    options = {"force": force, "free_idempotency_key": free_idempotency_key}
    await _unless_moved(call, id, call.store.jobs.cancel(call.tenant, id, call.caller.key_id, **options))


@route("PUT", "/jobs/{id}/priority", "write", body=PriorityChange)
async def set_priority(call: Call, id: str) -> PriorityChanged:
    """Give another priority to a job that is neither running nor ended."""
    new = (await call.read(PriorityChange)).priority
    old = await _unless_moved(call, id, call.store.reordering.set_priority(call.tenant, id, new, call.caller.key_id))
    return PriorityChanged(job_id=id, old_priority=old, new_priority=new)


@route("POST", "/jobs/{id}/reschedule", "write", body=NewTime)
async def reschedule_job(call: Call, id: str) -> JobInfo:
    """Move a job that is neither running nor ended, or its next retry. A time in the past means now."""
    at_ms = (await call.read(NewTime)).scheduled_at
    await _unless_moved(call, id, call.store.reordering.reschedule(call.tenant, id, at_ms, call.caller.key_id))
    return await get_job(call, id)


async def _unless_moved(call: Call, id: str, change: Awaitable[Result]) -> Result:
    """A dead letter that has moved to Kafka is not in Redis, yet it has ended rather than gone."""
    try:
        return await change
    except NotFound:
        await anywhere.get_job(call.store, call.tenant, id, entries=1)
        raise Conflict(f"job {id} has already ended as deadletter") from None
