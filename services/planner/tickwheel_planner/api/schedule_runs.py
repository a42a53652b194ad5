"""A schedule's runs: its history, and those that an operator asks for."""

from functools import partial

from pydantic import Field

from tickwheel.internal.model.fields import TimeMs, as_datetime, format_utc
from tickwheel.internal.store.ids import digest
from tickwheel.internal.store.schedules.runs import Run
from tickwheel.internal.store.schedules.stored_schedule import Plan, StoredSchedule
from tickwheel.replies import Backfilled, ScheduleRun, Triggered
from tickwheel_planner.api.jobs import get_job
from tickwheel_planner.api.routing import Body, Call, Paging, Routes
from tickwheel_planner.api.schedules import on_latest
from tickwheel_planner.schedule_views import read_history

route = Routes("Schedules")


class Trigger(Body):
    scheduled_at: TimeMs | None = Field(None, description="The nominal time to run again.")


class Backfill(Body):
    """Both times are inclusive."""

    start: TimeMs = Field(alias="from")
    to: TimeMs
    force: bool | None = Field(None, description="Also run times that are completed, under way or beyond the history.")


@route("GET", "/schedules/{id}/history", "read")
async def get_schedule_history(call: Call, page: Paging, id: str) -> list[ScheduleRun]:
    runs = await read_history(call.store, await call.store.schedules.get(call.tenant, id), page.offset, page.limit + 1)
    page.note_more(len(runs) > page.limit)
    return runs[: page.limit]


@route("POST", "/schedules/{id}/trigger", "write", body=Trigger, repeatable=True)
async def trigger_schedule(call: Call, id: str) -> Triggered:
    """Run the schedule's job now, paused or not. It obeys the key, so it may wait or be skipped."""
    trigger, store = await call.read(Trigger), call.store
    admit = partial(call.context.admission.check_quotas, call.tenant)

    async def run_now(schedule: StoredSchedule) -> str | None:
        request = _request(call, schedule.id, trigger)
        run = await store.schedule_runs.trigger(schedule, call.caller.key_id, trigger.scheduled_at, request, admit)
        return None if run is None else run.job_id

    job = await get_job(call, await on_latest(call, id, run_now))
    return Triggered(job_id=job.id, triggered_at=job.created_at, status=job.status, reason=job.reason)


@route("POST", "/schedules/{id}/backfill", "write", body=Backfill, repeatable=True)
async def backfill_schedule(call: Call, id: str) -> Backfilled:
    """Run past due times, oldest first. They wait their turn for the key, and cause no skips."""
    wanted, store = await call.read(Backfill), call.store
    admit = partial(call.context.admission.check_quotas, call.tenant)

    async def backfill(schedule: StoredSchedule) -> Backfilled | None:
        request = _request(call, schedule.id, wanted)
        runs = await store.schedule_runs.backfill(
            schedule, wanted.start, wanted.to, bool(wanted.force), call.caller.key_id, request, admit
        )
        if runs is None:
            return None
        ids = [run.job_id for run in runs if run.job_id]
        left_out = [as_datetime(run.scheduled_ms) for run in runs if not run.job_id]
        warnings = _before_creation(schedule.plan, runs)
        return Backfilled(created_count=len(ids), job_ids=ids, left_out=left_out, warnings=warnings)

    return await on_latest(call, id, backfill)


def _before_creation(plan: Plan, runs: list[Run]) -> list[str]:
    """The history cannot tell whether such work was done, perhaps by the cron job that the schedule replaced."""
    times = [format_utc(run.scheduled_ms) for run in runs if run.job_id and run.scheduled_ms < plan.created_ms]
    if not times:
        return []
    which = f"1 run, for {times[0]}, is" if len(times) == 1 else f"{len(times):,} runs, {times[0]} to {times[-1]}, are"
    created = format_utc(plan.created_ms // 1000 * 1000)
    return [
        f"{which} from before {plan.name!r} existed (it was created at {created}); "
        "if that work was done some other way, it is now done again"
    ]


def _request(call: Call, schedule_id: str, body: Body) -> str | None:
    name = call.request_name()
    return name and digest(name, schedule_id, repr(body))
