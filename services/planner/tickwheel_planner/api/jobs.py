"""Looking at jobs, and cancelling them."""

from collections.abc import Sequence
from functools import partial
from typing import Annotated, Literal

from fastapi import Query, Response

from tickwheel.errors import Conflict, InvalidInput, NotFound
from tickwheel.internal.model.fields import Name, QueueName
from tickwheel.internal.store.jobs.stored_jobs import WHOLE_LOG
from tickwheel.internal.store.queries.listing import INDEXES_OF_STATUS, add_counts
from tickwheel.replies import AttemptInfo, JobEvent, JobInfo, JobStats
from tickwheel_planner import moved_dead_letters as anywhere
from tickwheel_planner.api.paging import CursorText, IdFilter, Offset, Page, requested_page
from tickwheel_planner.api.routing import Call, Paging, Routes
from tickwheel_planner.job_views import attempts_of, history_of, job_info, job_stats

route = Routes("Jobs")
_MOST_IDS = 100


@route("GET", "/jobs", "read")
async def list_jobs(
    call: Call,
    page: Paging,
    queue_name: QueueName | None = None,
    status: Annotated[str | None, Query(description="One status, or several joined by commas.")] = None,
    job_type: Annotated[Name | None, Query(description="It has no index, so this is a search.")] = None,
) -> list[JobInfo]:
    statuses = [each.strip().lower() for each in status.split(",")] if status else list(INDEXES_OF_STATUS)
    for each in statuses:
        if each not in INDEXES_OF_STATUS and each != "failed":
            raise InvalidInput(f"status: {each[:40]!r} is not one of {', '.join(INDEXES_OF_STATUS)}")
    return await find_jobs(call, page, queue_name, statuses, job_type)


async def find_jobs(
    call: Call, page: Page, queue_name: str | None, statuses: Sequence[str], job_type: str | None = None
) -> list[JobInfo]:
    store, queue_ids = call.store, await call.queue_ids(queue_name)
    indexes = sorted({index for status in statuses for index in INDEXES_OF_STATUS.get(status, ())})

    async def read(ids: list[str]) -> dict[str, JobInfo]:
        infos = (job_info(job, store.clock.now()) for job in (await store.jobs.read(call.tenant, ids)).values())
        # A job may have moved on since the index was read.
        return {info.id: info for info in infos if info.status in statuses}

    positions, size = store.listing.newest(queue_ids, indexes, page.after), call.reply_size("jobs", page.may_be_short)
    return await page.fill(positions, read, *filters_for(call, job_type), reply_size=size)


def filters_for(call: Call, job_type: str | None) -> list[IdFilter]:
    """Return a filter for each query parameter that is given and has no index."""
    return [] if job_type is None else [partial(call.store.jobs.of_type, job_type=job_type)]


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


@route("GET", "/jobs/{id}", "read")
async def get_job(call: Call, id: str) -> JobInfo:
    return job_info(await anywhere.get_job(call.store, call.tenant, id), call.store.clock.now())


@route("GET", "/jobs/{id}/history", "read")
async def get_job_history(
    call: Call,
    response: Response,
    id: str,
    order_dir: Literal["asc", "desc"] = "asc",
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
async def cancel_job(call: Call, id: str, force: bool = False) -> None:
    """Cancel a job that is not running. With `force`, a running job is stopped, and is cancelled once it has."""
    try:
        await call.store.jobs.cancel(call.tenant, id, call.caller.key_id, force=force)
    except NotFound:
        await anywhere.get_job(call.store, call.tenant, id, entries=1)
        raise Conflict(f"job {id} has already ended as deadletter") from None
