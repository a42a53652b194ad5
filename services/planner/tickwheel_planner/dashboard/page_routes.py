"""What a page needs in one request, where the public API would take one for each row."""

import asyncio
from collections.abc import AsyncIterator
from typing import Annotated

from fastapi import Query, Response
from pydantic import Field

from tickwheel.internal.model.fields import Name, QueueName
from tickwheel.internal.store.queries.listing import Position
from tickwheel.internal.store.schedules.stored_schedule import StoredSchedule
from tickwheel.replies import Preview, QueueInfo, Reply, ScheduleInfo, ScheduleRun
from tickwheel_planner.api.job_filters import Filters
from tickwheel_planner.api.list_schedules import ScheduleFiltering, find_schedules
from tickwheel_planner.api.paging import CursorText, requested_page
from tickwheel_planner.api.queues import list_queues
from tickwheel_planner.api.routing import Call, Paging, Routes
from tickwheel_planner.declarers import deletion_warnings
from tickwheel_planner.schedule_views import coming_runs, read_history, schedule_info

route = Routes("Dashboard", prefix="/dashboard")
_RUNS_IN_A_ROW, _RUNS_ON_A_PAGE = 16, 100
_NEXT_IN_A_ROW, _NEXT_ON_A_PAGE = 2, 5


class ScheduleView(Reply):
    schedule: ScheduleInfo
    preview: Preview | None
    runs: list[ScheduleRun]
    deletion_warnings: list[str] = Field(default_factory=list)


class QueueView(Reply):
    queue: QueueInfo
    counts: dict[str, int]
    workers: int


class DeadLetterRef(Reply):
    id: str
    died_ms: int


@route("GET", "/schedules", "read", include_in_schema=False)
async def list_schedule_views(call: Call, page: Paging, wanted: ScheduleFiltering) -> list[ScheduleView]:
    listed = await find_schedules(call, page, wanted)
    return await asyncio.gather(*(_view(call, each, _NEXT_IN_A_ROW, _RUNS_IN_A_ROW) for each in listed))


@route("GET", "/schedules/{id}", "read", include_in_schema=False)
async def get_schedule_view(call: Call, id: str) -> ScheduleView:
    schedule = await call.store.schedules.get(call.tenant, id)
    view = await _view(call, schedule, _NEXT_ON_A_PAGE, _RUNS_ON_A_PAGE)
    view.deletion_warnings = await deletion_warnings(call.store, schedule)
    return view


@route("GET", "/queues", "read", include_in_schema=False)
async def list_queue_views(call: Call, page: Paging) -> list[QueueView]:
    queues = await list_queues(call, page)
    counts, workers = await asyncio.gather(
        call.store.listing.count([queue.id for queue in queues]), call.store.members.serving(call.tenant)
    )
    return [
        QueueView(
            queue=queue,
            counts=counts[queue.id]._asdict() | {"oldest_pending_ms": counts[queue.id].oldest_pending_ms},
            workers=sum(queue.queue_name in worker["queues"] for worker in workers.values()),
        )
        for queue in queues
    ]


@route("GET", "/dead-letters", "read", include_in_schema=False)
async def list_dead_letter_refs(
    call: Call,
    response: Response,
    queue_name: QueueName | None = None,
    job_type: Name | None = None,
    limit: Annotated[int, Query(ge=1, le=10_000)] = 10_000,
    cursor: CursorText = None,
) -> list[DeadLetterRef]:
    """Little enough of each dead letter that a page can count them all, and then act on exactly those."""
    page = await requested_page(call, response, limit, 0, cursor, x_follows_cursor=True)
    died_ms: dict[str, int] = {}

    async def positions() -> AsyncIterator[Position]:
        async for position in call.store.listing.newest(await call.queue_ids(queue_name), ["dead"], page.after):
            died_ms[position.id] = int(position.score)
            yield position

    async def read(ids: list[str]) -> dict[str, DeadLetterRef]:
        return {id: DeadLetterRef(id=id, died_ms=died_ms[id]) for id in ids}

    search = await Filters(queue_name=queue_name, job_type=job_type).search(call, ("deadletter",))
    return await page.fill(positions(), read, search.matching if job_type else None)


async def _view(call: Call, schedule: StoredSchedule, next_count: int, run_count: int) -> ScheduleView:
    now_ms = int(call.store.clock.now())
    info = schedule_info(schedule, now_ms)
    plan = schedule.plan
    coming = None if info.error else coming_runs(schedule.spec, now_ms, next_count, plan.created_ms, plan.jitter_ms)
    return ScheduleView(schedule=info, preview=coming, runs=await read_history(call.store, schedule, 0, run_count))
