"""Why a job ran, ran late, waits or did not run."""

from collections.abc import Sequence
from contextlib import suppress

from tickwheel.errors import NotFound
from tickwheel.internal.model.queue_ids import split_queue_id
from tickwheel.internal.store import Store
from tickwheel.internal.store.ids import created_ms, is_id
from tickwheel.internal.store.jobs import state as states
from tickwheel.internal.store.jobs.state import LogEntry
from tickwheel.internal.store.jobs.stored_jobs import WHOLE_LOG, StoredJob, no_such_job
from tickwheel.internal.store.queries.surveys import Surveys
from tickwheel.internal.store.schedules.stored_schedule import Damaged
from tickwheel_planner.insight import words
from tickwheel_planner.insight.audit_log import Search, search_audit_log, since_tenant_began
from tickwheel_planner.insight.explain_audited import is_final, tell_audited
from tickwheel_planner.insight.explain_blocked import is_blocked, tell_blocked
from tickwheel_planner.insight.explain_past import LATE_MS, tell_ending, tell_setbacks, tell_sla
from tickwheel_planner.insight.explain_waiting import tell_wait
from tickwheel_planner.insight.story import Story
from tickwheel_planner.job_views import kind_in_words, reason_of, status_of
from tickwheel_planner.moved_dead_letters import read_jobs


async def explain_job(store: Store, tenant: str, id: str) -> Story:
    story = Story("The job", job_id=id)
    if job := (await read_jobs(store, tenant, [id], entries=WHOLE_LOG, brief=True)).get(id):
        await tell_stored(store, story, job)
        return story
    try:
        workflow = await store.workflows.get(tenant, id)
    except NotFound:
        error = no_such_job(id)
    else:
        raise NotFound(f"that is the id of the workflow {workflow.name!r}; see `tickwheel workflows show {id}`")
    if is_id(id, store.shards.count) and not await Surveys(store.shards).has_job(id):
        search = Search(
            tenant,
            id,
            since_ms=await since_tenant_began(store, tenant),
            is_last=lambda each: each.get("job_id") == id and (each["tenant"] != tenant or is_final(each)),
        )
        found = await search_audit_log(store.settings, search)
        if found.records:
            tell_audited(story, found.records, is_whole=found.cursor is None)
            return story
        if found.cursor:
            error.message += f"; to search the whole audit log, run `tickwheel audit --job {id}`"
    raise error


async def tell_stored(store: Store, story: Story, job: StoredJob) -> None:
    state, rules, now_ms = job.state, job.state.rules, int(store.clock.now())
    story.job_id, story.scheduled_ms = job.id, state.first_due_ms
    story.schedule, story.zone = rules.schedule_name or None, rules.timezone or "UTC"
    story.status = "missed" if state.flags & states.MISSED else status_of(job, now_ms)

    due_ms = await _tell_due_time(store, story, job)
    started_ms = _first_start(job.log) or state.started_ms
    if started_ms - due_ms >= LATE_MS:
        await _tell_lateness(store, story, job, due_ms, started_ms)
    tell_setbacks(story, job.log)
    if state.status in states.ENDED:
        ending = LogEntry("", state.at_ms, state.attempt, state.worker, state.started_ms, {"reason": reason_of(job)})
        tell_ending(story, ending, started_ms - due_ms)
        if job.is_moved:
            story.note("moved", "It has moved from Redis to Kafka, so no list shows it. It can be retried by its id.")
    elif state.status == states.PROCESSING:
        _tell_running(story, job, now_ms)
    elif is_blocked(job, now_ms):
        await tell_blocked(store, story, job)
    else:
        await tell_wait(store, story, job, now_ms)
    if rules.sla_ms >= 0 and state.status != states.CANCELLED:
        completed_ms = state.at_ms if state.status == states.COMPLETED else None
        tell_sla(story, state.first_due_ms + rules.sla_ms, completed_ms, now_ms)


def _first_start(log: Sequence[LogEntry]) -> int | None:
    return next((entry.started_ms for entry in log if entry.attempt == 1), None)


async def _tell_due_time(store: Store, story: Story, job: StoredJob) -> int:
    """Return the moment from which the job could have started."""
    state, rules, made_ms = job.state, job.state.rules, created_ms(job.id)
    due = story.time(state.first_due_ms)
    if moves := [each for each in job.log if each.event == "rescheduled" and not each.attempt]:
        moved_to: int = moves[-1].details["next_attempt_at"]
        story.note("rescheduled", f"At {story.time(moves[-1].at_ms)} it was rescheduled to {story.time(moved_to)}.")
        return moved_to
    if not state.flags & states.OCCURRENCE:
        if rules.schedule_id:
            how = "backfilled" if state.flags & states.CATCH_UP else "triggered"
            story.note(how, f"It was {how} at {story.time(made_ms)}, as the run of {rules.schedule_name!r} for {due}.")
        else:
            story.note(None, f"It is of type {state.type!r}, submitted at {story.time(made_ms)} and due at {due}.")
        return max(state.first_due_ms, made_ms)

    jitter_ms = 0
    with suppress(KeyError, Damaged):
        jitter_ms = (await store.schedules.read([rules.schedule_id], progress=False))[rules.schedule_id].plan.jitter_ms
    jitter = f", put off by a jitter of {words.span(jitter_ms)}" if jitter_ms else ""
    story.note(None, f"Job {job.id} is the run of {rules.schedule_name!r} for {due}{jitter}.")
    if state.flags & states.CATCH_UP:
        story.note("misfire", "It was found past its grace, and the schedule's misfire rule let it catch up.")
    return state.first_due_ms + jitter_ms


async def _tell_lateness(store: Store, story: Story, job: StoredJob, due_ms: int, started_ms: int) -> None:
    """Explain a late start. Waits are not recorded, so each kind is inferred from the traces that it leaves."""
    state, rules, (tenant, queue_name) = job.state, job.state.rules, split_queue_id(job.state.queue_id)
    story.note(
        "late", f"Its first attempt started at {story.time(started_ms)}, {words.span(started_ms - due_ms)} late."
    )
    ready_ms = max(due_ms, created_ms(job.id))
    if ready_ms - due_ms >= LATE_MS:
        story.note(
            "no_planner",
            f"No planner made its job until {story.time(ready_ms)}.",
            "Run a second planner, so that one can be away.",
        )
    queues = await store.queues.of_tenant(tenant)
    if rules.key and rules.overlap != "allow":
        holder = await Surveys(store.shards).last_holder(job.id, list(queues), rules.key, ready_ms, started_ms)
        if holder:
            story.related.append(holder[0])
            kept = (await store.jobs.read(tenant, [holder[0]], entries=1, brief=True)).get(holder[0])
            kind = f", {kind_in_words(kept.state)}," if kept else ""
            story.note(
                "key_held",
                f"Job {holder[0]}{kind} held its key {rules.key!r} until {story.time(holder[1])}.",
                "Move one of the two, or raise key_limit; `tickwheel forecast` finds a free time.",
            )
            ready_ms = holder[1]
    queue = queues.get(state.queue_id, {})
    if queue.get("version") and ready_ms < queue["updated_ms"] <= started_ms:
        ready_ms = queue["updated_ms"]
        story.note("queue_changed", f"Its queue {queue_name!r} was resumed or configured at {story.time(ready_ms)}.")
    if started_ms - ready_ms < LATE_MS:
        return
    if rules.key_rate:
        story.note("key_rate", f"Its key {rules.key!r} has a key_rate of {rules.key_rate:g} a second.")
    elif "rate_limit" in queue:
        story.note("rate_limited", f"Its queue {queue_name!r} has a rate limit of {queue['rate_limit']:g} a second.")
    else:
        story.note(
            "unclaimed",
            f"Nothing is recorded about {words.span(started_ms - ready_ms)} of that wait. The usual causes are "
            "executors that were full or absent, jobs of a higher priority, and a dispatcher that was away.",
            "If it happens often, add an executor or raise --concurrency.",
        )


def _tell_running(story: Story, job: StoredJob, now_ms: int) -> None:
    state = job.state
    running = f"has been running on {state.worker} for {words.span(now_ms - state.started_ms)}"
    story.conclude(running + (f", in attempt {state.attempt}" if state.attempt > 1 else ""))
    if state.flags & states.STOP:
        story.note("stopping", f"It has been told to stop: {words.clause(reason_of(job))}.")
    if state.at_ms < now_ms:
        story.note(
            "lease_lost",
            f"Its lease ran out at {story.time(state.at_ms)}, and a dispatcher has yet to take it back.",
            "If this lasts, check that a dispatcher is running: `tickwheel doctor`.",
        )
