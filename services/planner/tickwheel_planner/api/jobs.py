"""Looking at jobs, and cancelling them."""

from collections.abc import Sequence
from typing import Annotated, Literal

from fastapi import Query, Response

from tickwheel.errors import InvalidInput
from tickwheel.models.fields import Name, QueueName
from tickwheel.replies import AttemptInfo, JobEvent, JobInfo, JobStats
from tickwheel.store.jobs import WHOLE_LOG
from tickwheel.store.listing import INDEXES_OF_STATUS, add_counts
from tickwheel_planner.api.routing import Call, Offset, Page, Paging, Routes
from tickwheel_planner.job_views import attempts_of, history_of, job_info

route = Routes("Jobs")
# There is no index by type, so that filter reads through the newest jobs, and no further than this.
_MOST_SEARCHED = 5000
_SEARCH_BATCH = 2500
_MOST_IDS = 100


@route("GET", "/jobs", "read")
async def list_jobs(
    call: Call,
    page: Paging,
    queue_name: QueueName | None = None,
    status: Annotated[str | None, Query(description="One status, or several joined by commas.")] = None,
    job_type: Annotated[Name | None, Query(description="Searches only the newest 5,000 jobs.")] = None,
) -> list[JobInfo]:
    statuses = [each.strip().lower() for each in status.split(",")] if status else list(INDEXES_OF_STATUS)
    for each in statuses:
        if each not in INDEXES_OF_STATUS and each != "failed":
            raise InvalidInput(f"status: {each[:40]!r} is not one of {', '.join(INDEXES_OF_STATUS)}")
    return await find_jobs(call, page, queue_name, statuses, job_type)


async def find_jobs(
    call: Call, page: Page, queue_name: str | None, statuses: Sequence[str], job_type: str | None = None
) -> list[JobInfo]:
    store, lanes = call.store, await call.lanes(queue_name)
    indexes = sorted({index for status in statuses for index in INDEXES_OF_STATUS.get(status, ())})
    if job_type is None:
        ids, has_more = await store.listing.page(lanes, indexes, page.offset, page.limit)
        page.note_more(has_more)
    else:
        newest, _ = await store.listing.page(lanes, indexes, 0, _MOST_SEARCHED)
        ids = []
        for first in range(0, len(newest), _SEARCH_BATCH):
            ids += await store.jobs.of_type(newest[first : first + _SEARCH_BATCH], job_type)
            if len(ids) > page.offset + page.limit:
                break
        ids = page.cut(ids)
    jobs = await store.jobs.read(call.tenant, ids)
    infos = (job_info(jobs[id], store.clock.now()) for id in ids if id in jobs)
    # A job may have moved on since the index was read.
    return [info for info in infos if info.status in statuses]


@route("GET", "/jobs/stats", "read")
async def count_jobs(call: Call, queue_name: QueueName | None = None) -> JobStats:
    counts = add_counts((await call.store.listing.count(await call.lanes(queue_name))).values())
    by_status = {status: getattr(counts, status) for status in INDEXES_OF_STATUS}
    return JobStats(**by_status, failed=0, total=sum(by_status.values()))


@route("GET", "/jobs/status", "read")
async def get_jobs(
    call: Call, ids: Annotated[str, Query(description="Up to 100 ids, joined by commas.")]
) -> list[JobInfo]:
    """Those of the jobs that exist, in the order given."""
    wanted = [id.strip() for id in ids.split(",")]
    if len(wanted) > _MOST_IDS:
        raise InvalidInput(f"ids: give at most {_MOST_IDS}")
    jobs = await call.store.jobs.read(call.tenant, wanted)
    return [job_info(jobs[id], call.store.clock.now()) for id in wanted if id in jobs]


@route("GET", "/jobs/{id}", "read")
async def get_job(call: Call, id: str) -> JobInfo:
    return job_info(await call.store.jobs.get(call.tenant, id), call.store.clock.now())


@route("GET", "/jobs/{id}/history", "read")
async def get_job_history(
    call: Call,
    response: Response,
    id: str,
    order_dir: Literal["asc", "desc"] = "asc",
    limit: Annotated[int, Query(ge=1, le=500)] = 500,
    offset: Offset = 0,
) -> list[JobEvent]:
    events = history_of(await call.store.jobs.get(call.tenant, id, entries=WHOLE_LOG))
    return Page(limit, offset, response).cut(events if order_dir == "asc" else events[::-1])


@route("GET", "/jobs/{id}/attempts", "read")
async def get_job_attempts(call: Call, id: str) -> list[AttemptInfo]:
    """Every attempt, oldest first."""
    return attempts_of(await call.store.jobs.get(call.tenant, id, entries=WHOLE_LOG))


@route("DELETE", "/jobs/{id}", "write", status_code=204)
async def cancel_job(call: Call, id: str, force: bool = False) -> None:
    """Cancel a job that is not running. With `force`, a running job is stopped, and is cancelled once it has."""
    await call.store.jobs.cancel(call.tenant, id, call.caller.key_id, force=force)
