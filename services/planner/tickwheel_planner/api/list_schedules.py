"""Listing schedules."""

from contextlib import suppress

from tickwheel.internal.model.fields import QueueName
from tickwheel.internal.store.schedules.stored_schedule import Damaged, StoredSchedule
from tickwheel.replies import ScheduleInfo
from tickwheel_planner.api.paging import Page
from tickwheel_planner.api.routing import Call, Paging, Routes
from tickwheel_planner.schedule_views import schedule_info

route = Routes("Schedules")


@route("GET", "/schedules", "read")
async def list_schedules(
    call: Call, page: Paging, queue_name: QueueName | None = None, is_active: bool | None = None
) -> list[ScheduleInfo]:
    found = await find_schedules(call, page, queue_name, is_active)
    return [schedule_info(schedule, call.store.clock.now()) for schedule in found]


async def find_schedules(
    call: Call, page: Page, queue_name: str | None, is_active: bool | None
) -> list[StoredSchedule]:
    async def read(ids: list[str]) -> dict[str, StoredSchedule]:
        listed = {}
        for id, schedule in (await call.store.schedules.read(ids)).items():
            with suppress(Damaged):  # without a plan it has not even a name; the planner's log has its id
                if schedule.plan.name:
                    listed[id] = schedule
        return listed

    indexes = ["active", "paused"] if is_active is None else ["active" if is_active else "paused"]
    positions = call.store.listing.newest(await call.queue_ids(queue_name), indexes, page.after)
    return await page.fill(positions, read, reply_size=call.reply_size("schedules", page.may_be_short))
