"""What a page needs in one request, where the public API would take one for each row."""

import asyncio

from tickwheel.models.fields import QueueName
from tickwheel.replies import QueueInfo, Reply, ScheduleInfo, ScheduleRun
from tickwheel.store.stored_schedule import Damaged, StoredSchedule
from tickwheel.timing import Preview, preview
from tickwheel_planner.api.queues import list_queues
from tickwheel_planner.api.routing import Call, Paging, Routes
from tickwheel_planner.schedule_views import read_history, schedule_info

route = Routes("Dashboard", prefix="/dashboard")
_RUNS_IN_A_ROW, _RUNS_ON_A_PAGE = 16, 100
_NEXT_IN_A_ROW, _NEXT_ON_A_PAGE = 2, 5


class ScheduleView(Reply):
    schedule: ScheduleInfo
    preview: Preview | None
    runs: list[ScheduleRun]


class QueueView(Reply):
    queue: QueueInfo
    counts: dict[str, int]
    workers: int


@route("GET", "/schedules", "read", include_in_schema=False)
async def list_schedule_views(
    call: Call, page: Paging, queue_name: QueueName | None = None, is_active: bool | None = None
) -> list[ScheduleView]:
    indexes = ["active", "paused"] if is_active is None else ["active" if is_active else "paused"]
    ids, has_more = await call.store.listing.page(await call.lanes(queue_name), indexes, page.offset, page.limit)
    page.note_more(has_more)
    found = await call.store.schedules.read(ids)
    listed = [found[id] for id in ids if id in found and _has_name(found[id])]
    return await asyncio.gather(*(_view(call, each, _NEXT_IN_A_ROW, _RUNS_IN_A_ROW) for each in listed))


@route("GET", "/schedules/{id}", "read", include_in_schema=False)
async def get_schedule_view(call: Call, id: str) -> ScheduleView:
    return await _view(call, await call.store.schedules.get(call.tenant, id), _NEXT_ON_A_PAGE, _RUNS_ON_A_PAGE)


@route("GET", "/queues", "read", include_in_schema=False)
async def list_queue_views(call: Call, page: Paging) -> list[QueueView]:
    queues = await list_queues(call, page)
    counts, workers = await asyncio.gather(
        call.store.listing.count([queue.id for queue in queues]), call.store.members.serving(call.tenant)
    )
    return [
        QueueView(
            queue=queue,
            counts=counts[queue.id]._asdict(),
            workers=sum(queue.queue_name in worker["queues"] for worker in workers.values()),
        )
        for queue in queues
    ]


def _has_name(schedule: StoredSchedule) -> bool:
    try:
        return bool(schedule.plan.name)
    except Damaged:
        return False


async def _view(call: Call, schedule: StoredSchedule, next_count: int, run_count: int) -> ScheduleView:
    now_ms = int(call.store.clock.now())
    info = schedule_info(schedule, now_ms)
    coming = None if info.error else preview(schedule.spec, now_ms, next_count, schedule.plan.created_ms)
    return ScheduleView(schedule=info, preview=coming, runs=await read_history(call.store, schedule, 0, run_count))
