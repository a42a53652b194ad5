"""Why a schedule ran at some time, or did not."""

import shlex

from tickwheel.internal.model.fields import format_utc
from tickwheel.internal.store import Store
from tickwheel.internal.store.jobs.state import LogEntry
from tickwheel.internal.store.jobs.stored_jobs import WHOLE_LOG
from tickwheel.internal.store.schedules.schedules import HistoryRow
from tickwheel.internal.store.schedules.stored_schedule import Damaged, StoredSchedule
from tickwheel.internal.timing import Occurrence, describe, parse_time, to_ms
from tickwheel.internal.timing.instants import DAY_MS, to_date, to_day, to_local
from tickwheel.internal.timing.short_months import REMEDY, moved_note, skipped_note
from tickwheel_planner.insight import words
from tickwheel_planner.insight.audit_log import Record, Search, search_audit_log
from tickwheel_planner.insight.explain_audited import is_final, tell_audited
from tickwheel_planner.insight.explain_job import tell_stored
from tickwheel_planner.insight.explain_past import advise_rerun, tell_ending, tell_sla
from tickwheel_planner.insight.explain_waiting import lacks_owner
from tickwheel_planner.insight.story import Story
from tickwheel_planner.moved_dead_letters import read_jobs

# A typed time matches any due time in the same second, because an interval's times have milliseconds, which nobody
# types.
_REST_OF_SECOND_MS = 999
_MOST_RERUNS = 5


async def explain_schedule(store: Store, schedule: StoredSchedule, at_ms: int | None) -> Story:
    """Explain the time `at_ms`, or else the latest at which the schedule was due."""
    story, now_ms = Story("The schedule"), int(store.clock.now())
    try:
        story.schedule = schedule.plan.name
        story.subject, story.zone = f"The schedule {story.schedule!r}", schedule.spec.timezone
    except Damaged as damage:
        story.conclude(f"makes no jobs, because {words.clause(str(damage))}")
        story.note("damaged", advice="Declare it again, or delete it and create it afresh.")
        return story

    at_ms = await _latest_time(store, schedule, now_ms) if at_ms is None else _nominal_time(schedule, at_ms)
    if at_ms is None:
        story.status = "not_due" if schedule.plan.paused else "upcoming"
        story.conclude("is paused, and has not run yet" if schedule.plan.paused else "has not been due yet")
    else:
        story.scheduled_ms = at_ms
        await _tell_time(store, story, schedule, at_ms, now_ms)
    _tell_outlook(story, schedule, now_ms)
    return story


async def _latest_time(store: Store, schedule: StoredSchedule, now_ms: int) -> int | None:
    """Return the time of its latest run, or a later one at which it might have been expected."""
    plan, until_ms = schedule.plan, now_ms - schedule.plan.jitter_ms
    times = [row.scheduled_ms for row in await store.schedules.history(schedule.id, 0, 1)]
    for timing in (schedule.spec, schedule.spec.model_copy(update={"calendar": None})):
        times += [each.at_ms for each in timing.last_between(plan.updated_ms, until_ms, plan.created_ms, 1)]
    return max(times, default=None)


def _nominal_time(schedule: StoredSchedule, at_ms: int) -> int:
    """Return the nominal time of a run, which may be named by that time or by when its jitter lets it start."""
    for guess_ms in (at_ms, at_ms - schedule.plan.jitter_ms):
        if occurrence := _occurrence_at(schedule, guess_ms):
            return occurrence.at_ms
    return at_ms


def _occurrence_at(schedule: StoredSchedule, at_ms: int) -> Occurrence | None:
    found = schedule.next_after(at_ms - 1)
    return found if found and found.at_ms <= at_ms + _REST_OF_SECOND_MS else None


async def _tell_time(store: Store, story: Story, schedule: StoredSchedule, at_ms: int, now_ms: int) -> None:
    rows = await store.schedules.history(schedule.id, 0, _MOST_RERUNS, at_ms + _REST_OF_SECOND_MS)
    rows = [row for row in rows if row.scheduled_ms == at_ms] or [row for row in rows if row.scheduled_ms > at_ms][-1:]
    occurrence, subject = _occurrence_at(schedule, at_ms), f"The run of {story.schedule!r} for {story.time(at_ms)}"
    if rows:
        story.subject = subject
        await _tell_rows(store, story, schedule, rows, now_ms)
    elif occurrence:
        story.subject = subject
        await _tell_absent_run(store, story, schedule, at_ms, now_ms)
    else:
        _tell_not_due(story, schedule, at_ms)
    if occurrence and occurrence.unshifted_ms != occurrence.at_ms:
        closed = schedule.spec.closed_reason(occurrence.unshifted_ms)
        story.note("shifted", f"It was moved here from {story.time(occurrence.unshifted_ms)}, which is {closed}.")
    if occurrence and (cron := schedule.spec.cron):
        day = to_local(occurrence.unshifted_ms, schedule.spec.timezone).date()
        if note := moved_note(cron.days, day):
            story.note("short_month", f"It falls at the end of the month, because {note}.")


async def _tell_rows(store: Store, story: Story, schedule: StoredSchedule, rows: list[HistoryRow], now_ms: int) -> None:
    """Tell the newest of the runs that share a nominal time. Job ids rise with time."""
    row, *earlier = sorted(rows, key=lambda row: row.job_id or "", reverse=True)
    id, sla_seconds = row.job_id or "", schedule.spec.sla_seconds
    if job := (await read_jobs(store, schedule.tenant, [id], entries=WHOLE_LOG, brief=True)).get(id):
        await tell_stored(store, story, job)
    elif row.status is None:
        story.conclude("has just passed retention; ask again")
    else:
        story.status, story.job_id = row.status, row.job_id
        tell_ending(story, LogEntry("", row.ended_ms, 0, "", row.started_ms, {"reason": row.reason}), None)
        if id:
            story.note(None, f"Its job is past retention; `tickwheel explain {id}` looks in the audit log for more.")
        if sla_seconds is not None and row.status != "cancelled":
            completed_ms = row.ended_ms if row.status == "completed" else None
            tell_sla(story, row.scheduled_ms + round(sla_seconds * 1000), completed_ms, now_ms)
    for other in earlier:
        story.related += [other.job_id] if other.job_id else []
        before = f"had job {other.job_id}" if other.job_id else f"was missed: {words.clause(other.reason)}"
        story.note("rerun", f"This is a rerun. Earlier, the same time {before}.")


async def _tell_absent_run(store: Store, story: Story, schedule: StoredSchedule, at_ms: int, now_ms: int) -> None:
    """Explain a due time for which the history has nothing."""
    plan, due_ms = schedule.plan, at_ms + schedule.plan.jitter_ms
    story.status = "not_due"
    if at_ms <= plan.created_ms:
        story.conclude(f"did not happen, because the schedule was created later, at {story.time(plan.created_ms)}")
        story.note("before_creation")
        advise_rerun(story)
    elif plan.paused and at_ms > plan.cursor_ms:
        story.conclude(f"{'will not' if due_ms > now_ms else 'did not'} happen, because the schedule is paused")
    elif due_ms > now_ms:
        story.status = "upcoming"
        story.conclude(f"is not due yet: it is to start in {words.span(due_ms - now_ms)}")
        story.note("not_due_yet")
    elif at_ms > plan.cursor_ms:
        story.status = "pending"
        is_away = await lacks_owner(store, story, "planner", schedule.id)
        story.conclude(f"has no job yet, because {'no planner is at work' if is_away else 'the planner is behind'}")
        grace = words.span(schedule.spec.misfire_grace_seconds * 1000)
        story.note("unplanned", f"Once it is over {grace} late, the misfire rule {schedule.spec.misfire!r} decides.")
    elif at_ms <= plan.trimmed_ms:
        await _tell_trimmed(store, story, schedule, at_ms)
    else:
        story.conclude("did not happen, because the schedule was paused then, or had other timing")
        story.note(
            "schedule_changed",
            f"It was last changed at {story.time(plan.updated_ms)}. Resuming or editing replays nothing.",
            f"To see who changed it, run `tickwheel audit --schedule {shlex.quote(plan.name)}`.",
        )
        advise_rerun(story)


async def _tell_trimmed(store: Store, story: Story, schedule: StoredSchedule, at_ms: int) -> None:
    def is_of_this_run(record: Record) -> bool:
        is_about_a_run = record.get("schedule_id") == schedule.id and record.get("type") and record.get("scheduled_at")
        return bool(is_about_a_run) and to_ms(parse_time(record["scheduled_at"])) == at_ms

    search = Search(
        schedule.tenant, schedule=schedule.id, since_ms=at_ms, is_last=lambda it: is_of_this_run(it) and is_final(it)
    )
    found = await search_audit_log(store.settings, search)
    if records := list(filter(is_of_this_run, found.records)):
        of_newest = [record for record in records if record["job_id"] == records[-1]["job_id"]]
        tell_audited(story, of_newest, is_whole=found.cursor is None)
        return
    story.status = "unknown"
    story.conclude("has left the schedule's history, and a short search of the audit log did not find it")
    command = f"tickwheel audit --schedule {shlex.quote(schedule.plan.name)} --since {format_utc(at_ms)}"
    story.note("forgotten", advice=f"To search the whole audit log, run `{command}`.")


def _tell_not_due(story: Story, schedule: StoredSchedule, at_ms: int) -> None:
    spec, anchor_ms, time = schedule.spec, schedule.plan.created_ms, story.time(at_ms)
    story.status = "not_due"
    every_day = spec.model_copy(update={"calendar": None}).next_after(at_ms - 1, anchor_ms)
    closed = spec.closed_reason(at_ms)
    if closed and spec.calendar and every_day and every_day.at_ms <= at_ms + _REST_OF_SECOND_MS:
        story.conclude(f"does not run at {time}, because that day is {closed}")
        story.note("holiday")
        day = to_local(at_ms, spec.timezone).date()
        if (landing := spec.calendar.landing_day(to_day(day))) is None:
            story.note(None, advice="To have such runs moved, set the calendar's on_closed to next or previous.")
        else:
            story.note("shifted", f"The calendar moves that day's runs to {to_date(landing):%a %Y-%m-%d}.")
        return
    story.conclude(f"is not due at {time}")
    story.note("not_a_due_time", f"Its timing is: {describe(spec)}.")
    if closed:
        story.note("holiday", f"That day is {closed}.")
    if spec.cron and (note := skipped_note(spec.cron.days, to_local(at_ms, spec.timezone).date())):
        story.note("short_month", f"{note}, so that run is skipped.", f"{REMEDY.capitalize()}.")
    if spec.starts_at and at_ms < to_ms(spec.starts_at):
        story.note("before_start", f"It starts at {story.time(to_ms(spec.starts_at))}.")
    if spec.ends_at and at_ms > to_ms(spec.ends_at):
        story.note("after_end", f"It ends at {story.time(to_ms(spec.ends_at))}.")
    nearby = [*spec.last_between(at_ms - 366 * DAY_MS, at_ms, anchor_ms, 1), schedule.next_after(at_ms)]
    if times := [each.at_ms for each in nearby if each]:
        nearest_ms = min(times, key=lambda each: abs(each - at_ms))
        story.note(
            None,
            f"The nearest due time is {story.time(nearest_ms)}.",
            f"Ask about it with `tickwheel explain {shlex.quote(spec.name)} --at {format_utc(nearest_ms)}`.",
        )


def _tell_outlook(story: Story, schedule: StoredSchedule, now_ms: int) -> None:
    plan = schedule.plan
    if plan.paused:
        story.note(
            "schedule_paused",
            f"The schedule is paused, and was last changed at {story.time(plan.updated_ms)}.",
            f"Resume it with `tickwheel schedules resume {shlex.quote(plan.name)}`.",
        )
    elif upcoming := schedule.next_after(now_ms - plan.jitter_ms):
        story.note(None, f"The schedule is next due at {story.time(upcoming.at_ms + plan.jitter_ms)}.")
    else:
        story.note("ended", "The schedule has no due time left.")
