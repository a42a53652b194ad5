"""Cancelling, retrying or reprioritising all the jobs that match. A call takes one step, and its cursor the next."""

import time
from collections.abc import AsyncIterator, Awaitable, Callable
from typing import Any, NamedTuple

from fastapi import Response
from pydantic import Field, StrictBool

from tickwheel.errors import InvalidInput
from tickwheel.internal.model.fields import Priority, as_datetime
from tickwheel.internal.store.queries.listing import Position
from tickwheel.replies import JobsCancelled, JobsReprioritized, JobsRetried
from tickwheel_planner.api.cursors import ChangeCursor, read_change_cursor, write_cursor
from tickwheel_planner.api.job_filters import Filters
from tickwheel_planner.api.paging import CursorText, next_positions
from tickwheel_planner.api.routing import Call, Routes
from tickwheel_planner.job_search import JobSearch

route = Routes("Jobs")

_BATCH = 500
_MOST_CHANGED = 10_000
# A step that has changed nothing goes on for longer, so that a caller who just repeats the request makes progress.
_STEP_SECONDS, _LONGEST_STEP_SECONDS = 1.5, 15.0
_CLOCK_MARGIN_MS = 20


class _Walk(NamedTuple):
    statuses: tuple[str, ...]
    # Jobs move on from one stage's indexes to a later one's, so a scan in this order misses none that does.
    stages: tuple[tuple[str, ...], ...]
    ascending: bool


# The newest go first, so that a freed key is not handed to a job that is about to be changed.
# The wheel comes twice, because a job goes back to it as it moves up in its key's rate line.
_WAITING = _Walk(
    ("scheduled", "pending"),
    (("blocked",), ("wheel",), ("waiting",), ("wheel",), ("pending", "prioritized")),
    ascending=False,
)
# The oldest go first, so that jobs which share a key run again in their first order.
_DEAD = _Walk(("deadletter",), (("dead",),), ascending=True)


class MatchingJobs(Filters):
    """At least one filter is needed."""

    dry_run: StrictBool = Field(False, description="Count the jobs, and change none.")
    cursor: str | None = Field(None, description="The last reply's next_cursor, with the same filters.")


class MatchingJobsCancel(MatchingJobs):
    free_idempotency_key: StrictBool = Field(False, description="Let the key of each cancelled job make a new one.")


class MatchingJobsPriority(MatchingJobs):
    priority: Priority


@route("POST", "/jobs/cancel", "write", body=MatchingJobsCancel)
async def cancel_jobs(call: Call, response: Response, cursor: CursorText = None) -> JobsCancelled:
    """Cancel the matching jobs that are waiting, retries included. Running jobs are left alone."""
    wanted = await call.read(MatchingJobsCancel)

    async def cancel(ids: list[str]) -> int:
        return await call.store.jobs.cancel_many(
            call.tenant, ids, call.caller.key_id, free_idempotency_key=wanted.free_idempotency_key
        )

    count, progress = await _step(call, response, wanted, cursor, _WAITING, cancel)
    return JobsCancelled(cancelled_count=count, **progress)


@route("POST", "/jobs/priority", "write", body=MatchingJobsPriority)
async def reprioritize_jobs(call: Call, response: Response, cursor: CursorText = None) -> JobsReprioritized:
    """Give a priority to the matching jobs that are waiting."""
    wanted = await call.read(MatchingJobsPriority)

    async def reprioritize(ids: list[str]) -> int:
        return await call.store.reordering.set_priority_of_many(call.tenant, ids, wanted.priority, call.caller.key_id)

    count, progress = await _step(call, response, wanted, cursor, _WAITING, reprioritize)
    return JobsReprioritized(reprioritized_count=count, **progress)


@route("POST", "/jobs/retry", "write", body=MatchingJobs)
async def retry_jobs(call: Call, response: Response, cursor: CursorText = None) -> JobsRetried:
    """Run again the matching dead letters that are in Redis."""
    wanted = await call.read(MatchingJobs)

    async def retry(ids: list[str]) -> int:
        return len(await call.store.jobs.act_on_dead_letters(call.tenant, ids, "retry", call.caller.key_id))

    count, progress = await _step(call, response, wanted, cursor, _DEAD, retry)
    return JobsRetried(retried_count=count, **progress)


async def _step(
    call: Call,
    response: Response,
    wanted: MatchingJobs,
    cursor: str | None,
    walk: _Walk,
    change: Callable[[list[str]], Awaitable[int]],
) -> tuple[int, dict[str, Any]]:
    """Return how many jobs were changed, and the fields of the reply that say how far that got."""
    if wanted.is_empty:
        raise InvalidInput(f"give at least one filter: {', '.join(Filters.model_fields)}")
    search, path = await wanted.search(call, walk.statuses), call.scope["path"]
    text = wanted.cursor or cursor
    at = read_change_cursor(text, path) if text else ChangeCursor(None, 0, int(call.store.clock.now()) + 1)
    count, began, next_cursor = 0, time.monotonic(), None
    async for ids, reached in _batches(call, search, walk, at, wanted.dry_run):
        matching = await search.matching(ids)
        count += len(matching) if wanted.dry_run else await change(matching)
        is_enough = count >= _MOST_CHANGED and not wanted.dry_run
        if reached and (is_enough or time.monotonic() - began > (_STEP_SECONDS if count else _LONGEST_STEP_SECONDS)):
            response.headers["X-Next-Cursor"] = next_cursor = write_cursor(reached, path)
            break
    if not wanted.dry_run:
        await call.store.shards.wait_for_journal()
    response.headers["X-Has-More"] = "true" if next_cursor else "false"
    return count, {"has_more": bool(next_cursor), "next_cursor": next_cursor, "began_at": as_datetime(at.began_ms)}


async def _batches(
    call: Call, search: JobSearch, walk: _Walk, at: ChangeCursor, dry_run: bool
) -> AsyncIterator[tuple[list[str], ChangeCursor | None]]:
    """Yield the ids that may match, each batch with the cursor beyond it unless it is the last of its stage."""
    if not search.wanted.statuses:
        return
    looked_up = await search.look_up(at.after, walk.ascending)
    for stage in [0] if looked_up else range(at.stage, len(walk.stages)):
        # A second pass is only for the pending jobs that moved, and a dry run would count the others twice.
        if walk.stages[stage] in walk.stages[:stage] and (dry_run or "pending" not in search.wanted.statuses):
            continue
        after = at.after if stage == at.stage else None
        positions = looked_up or _scan(call, search, walk, stage, after, at.began_ms)
        while batch := await next_positions(positions, _BATCH):
            reached = ChangeCursor(batch[-1], stage, at.began_ms) if len(batch) == _BATCH else None
            yield [position.id for position in batch], reached


async def _scan(
    call: Call, search: JobSearch, walk: _Walk, stage: int, after: Position | None, began_ms: int
) -> AsyncIterator[Position]:
    indexes = walk.stages[stage]
    if indexes == ("wheel",) and "scheduled" not in search.wanted.statuses:
        indexes = ("overdue",)
    async for position in call.store.listing.newest(
        search.wanted.queue_ids, indexes, after, ascending=walk.ascending, with_early=True
    ):
        # A job that is retried and dies again would be met again, for ever.
        if walk is _DEAD and position.score > began_ms + _CLOCK_MARGIN_MS:
            return
        yield position
