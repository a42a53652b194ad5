"""Listing schedules: filtered, sorted and counted."""

import math
from contextlib import suppress
from typing import Annotated, Literal, NamedTuple

from fastapi import Depends

from tickwheel.errors import InvalidInput
from tickwheel.internal.model.fields import QueueName
from tickwheel.internal.store import Store
from tickwheel.internal.store.queries.schedule_plans import count_schedules, scan_plans
from tickwheel.internal.store.schedules.stored_schedule import Damaged, StoredSchedule
from tickwheel.replies import ScheduleInfo
from tickwheel_planner.api.name_search import NameText, name_matcher
from tickwheel_planner.api.paging import Page
from tickwheel_planner.api.routing import Call, Paging, Routes
from tickwheel_planner.pace import Pace
from tickwheel_planner.schedule_views import next_run_ms, schedule_info

route = Routes("Schedules")
_Sort = Literal["newest", "name", "next_run"]
# No index has a schedule's next run, so it is worked out from each one's definition.
_MOST_BY_NEXT_RUN = 5000
_READ_AT_ONCE = 200


class ScheduleFilter(NamedTuple):
    queue_name: str | None = None
    is_active: bool | None = None
    text: str | None = None
    sort: _Sort = "newest"


async def _requested_filter(
    queue_name: QueueName | None = None, is_active: bool | None = None, q: NameText = None, sort: _Sort = "newest"
) -> ScheduleFilter:
    return ScheduleFilter(queue_name, is_active, q, sort)


ScheduleFiltering = Annotated[ScheduleFilter, Depends(_requested_filter)]


@route("GET", "/schedules", "read")
async def list_schedules(call: Call, page: Paging, wanted: ScheduleFiltering) -> list[ScheduleInfo]:
    """`X-Total-Count` says how many match."""
    found = await find_schedules(call, page, wanted)
    return [schedule_info(schedule, call.store.clock.now()) for schedule in found]


async def find_schedules(call: Call, page: Page, wanted: ScheduleFilter) -> list[StoredSchedule]:
    async def read(ids: list[str]) -> dict[str, StoredSchedule]:
        listed = {}
        for id, schedule in (await call.store.schedules.read(ids)).items():
            with suppress(Damaged):  # without a plan it has not even a name; the planner's log has its id
                if schedule.plan.name:
                    listed[id] = schedule
        return listed

    indexes = ["active", "paused"] if wanted.is_active is None else ["active" if wanted.is_active else "paused"]
    queue_ids = await call.queue_ids(wanted.queue_name)
    if wanted.text or wanted.sort != "newest":
        ids = await _sorted_matches(call.store, queue_ids, indexes, wanted)
        positions = page.ranked(ids)
        page.note_total(len(ids))
    else:
        positions = call.store.listing.newest(queue_ids, indexes, page.after)
        page.note_total(await count_schedules(call.store.shards, queue_ids, indexes))
    return await page.fill(positions, read, reply_size=call.reply_size("schedules", page.may_be_short))


async def _sorted_matches(store: Store, queue_ids: list[str], indexes: list[str], wanted: ScheduleFilter) -> list[str]:
    matches = name_matcher(wanted.text)
    plans = {id: plan async for id, plan in scan_plans(store.shards, queue_ids, indexes) if matches(plan.name)}
    if wanted.sort == "newest":
        return sorted(plans, key=lambda id: (plans[id].created_ms, id), reverse=True)
    by_name = sorted(plans, key=lambda id: (plans[id].name.casefold(), id))
    return by_name if wanted.sort == "name" else await _soonest_first(store, by_name)


async def _soonest_first(store: Store, ids: list[str]) -> list[str]:
    """Those with no next run come last."""
    if len(ids) > _MOST_BY_NEXT_RUN:
        raise InvalidInput(
            f"at most {_MOST_BY_NEXT_RUN:,} schedules can be sorted by their next run, and {len(ids):,} match; "
            "filter them by name or queue"
        )
    next_ms: dict[str, int | None] = {}
    now_ms, pace = store.clock.now(), Pace()
    for first in range(0, len(ids), _READ_AT_ONCE):
        for id, schedule in (await store.schedules.read(ids[first : first + _READ_AT_ONCE], progress=False)).items():
            with suppress(Damaged):
                next_ms[id] = next_run_ms(schedule, now_ms)
            if pace.is_due():
                await pace.rest()
    return sorted(ids, key=lambda id: next_ms.get(id) or math.inf)
