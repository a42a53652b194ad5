"""Listing, retrying and purging dead letters."""

from typing import Annotated, Any, Literal

from fastapi import Response
from pydantic import Field, field_validator

from tickwheel.errors import Conflict
from tickwheel.internal.model.fields import Name, QueueName, TimeMs
from tickwheel.internal.model.queue_ids import split_queue_id
from tickwheel.internal.model.step_names import StepsToClear, check_step_names
from tickwheel.internal.store.jobs.state import DEAD
from tickwheel.internal.store.queries.listing import add_counts
from tickwheel.replies import DeadLettersPurged, DeadLettersRetried, JobInfo
from tickwheel_planner import moved_dead_letters as anywhere
from tickwheel_planner.api.job_filters import Filtering
from tickwheel_planner.api.jobs import OrderDir, find_jobs, get_job
from tickwheel_planner.api.routing import Body, Call, Paging, Routes
from tickwheel_planner.job_views import status_of
from tickwheel_planner.workflow_views import steps_of

route = Routes("Dead letters")
_MOST = 10_000
_BATCH = 500
_MOST_STEPS = 1000


class DeadLetterFilter(Body):
    """Picks the dead letters that match everything given, newest first. Only `job_ids` reaches moved ones."""

    job_ids: Annotated[list[Name], Field(max_length=_MOST)] | None = None
    queue_name: QueueName | None = None
    type: Name | None = None
    older_than: TimeMs | None = None
    limit: Annotated[int, Field(strict=True, ge=1, le=_MOST)] | None = None


class DeadLetterPurge(DeadLetterFilter):
    confirm: Literal[True]


class JobRetry(Body):
    clear_steps: bool | list[str] | None = Field(None, description="The steps to run again, or true for all of them.")

    @field_validator("clear_steps", mode="before")
    @classmethod
    def _check_form(cls, value: Any) -> Any:
        are_names = isinstance(value, list) and len(value) <= _MOST_STEPS and all(type(each) is str for each in value)
        if not (are_names or isinstance(value, bool | None)):
            raise ValueError(f"give true for all the steps, or a list of up to {_MOST_STEPS:,} names")
        return value


@route("GET", "/jobs/dlq", "read")
async def list_dead_letters(
    call: Call, page: Paging, filters: Filtering, order_dir: OrderDir = "desc"
) -> list[JobInfo]:
    """Those in Redis. The header X-Moved-Dead-Letters counts the older ones, which have moved to Kafka."""
    counts = await call.store.listing.count(await call.queue_ids(filters.queue_name))
    page.response.headers["X-Moved-Dead-Letters"] = str(add_counts(counts.values()).moved)
    return await find_jobs(call, page, filters.model_copy(update={"status": "deadletter"}), order_dir)


@route("POST", "/jobs/dlq/retry", "write", body=DeadLetterFilter)
async def retry_dead_letters(call: Call, response: Response) -> DeadLettersRetried:
    wanted = await call.read(DeadLetterFilter)
    done = await call.context.dead_letters.act(
        call.tenant, await _pick(call, wanted, response), "retry", call.caller.key_id
    )
    skipped = sorted(set(wanted.job_ids or ()) - set(done))
    return DeadLettersRetried(retried_count=len(done), retried_jobs=done, skipped_jobs=skipped)


@route("POST", "/jobs/dlq/purge", "write", body=DeadLetterPurge)
async def purge_dead_letters(call: Call, response: Response) -> DeadLettersPurged:
    ids = await _pick(call, await call.read(DeadLetterPurge), response)
    done = await call.context.dead_letters.act(call.tenant, ids, "purge", call.caller.key_id)
    return DeadLettersPurged(purged_count=len(done))


@route("POST", "/jobs/{id}/retry", "write", body=JobRetry)
async def retry_job(call: Call, id: str) -> JobInfo:
    """Run a dead letter again, with all its retries. Its recorded steps stay recorded, but for `clear_steps`."""
    steps = await _steps_to_clear(call, id)
    was_retried = await call.context.dead_letters.act(call.tenant, [id], "retry", call.caller.key_id, steps)
    job = await get_job(call, id)
    if not was_retried:
        raise _not_dead(id, job.status)
    return job


async def _steps_to_clear(call: Call, id: str) -> StepsToClear:
    names = (await call.read(JobRetry)).clear_steps
    if names is True or not names:
        return "all" if names else []
    job = await anywhere.get_job(call.store, call.tenant, id, entries=1)
    if job.state.status != DEAD:
        raise _not_dead(id, status_of(job, call.store.clock.now()))
    check_step_names(names, {step.name for step in await steps_of(call.store, job)})
    return names


def _not_dead(id: str, status: str) -> Conflict:
    return Conflict(f"job {id} is {status}, and only a dead letter can be retried")


async def _pick(call: Call, wanted: DeadLetterFilter, response: Response) -> list[str]:
    """Return the matching ids, oldest first, so that jobs which share a key run again in their first order."""
    limit, picked, unchecked = wanted.limit or _MOST, list[str](), list(wanted.job_ids or ())

    async def check() -> None:
        jobs = await anywhere.read_jobs(call.store, call.tenant, unchecked, entries=1, brief=True)
        for id in unchecked:
            state = jobs[id].state if id in jobs else None
            if (
                state
                and wanted.type in (None, state.type)
                and wanted.queue_name in (None, split_queue_id(state.queue_id)[1])
            ):
                picked.extend([id] if wanted.older_than is None or state.at_ms < wanted.older_than else [])
        unchecked.clear()

    if wanted.job_ids is None:
        async for _, id in call.store.listing.newest(await call.queue_ids(wanted.queue_name), ["dead"]):
            unchecked.append(id)
            if len(unchecked) == _BATCH:
                await check()
                if len(picked) > limit:
                    break
    await check()
    await call.store.shards.wait_for_journal()
    response.headers["X-Has-More"] = "true" if len(picked) > limit else "false"
    return sorted(picked[:limit])
