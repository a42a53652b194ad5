"""Why a job waits for other jobs, or inside its handler."""

import shlex

from tickwheel.internal.model.queue_ids import split_queue_id
from tickwheel.internal.store import Store
from tickwheel.internal.store.jobs import state as states
from tickwheel.internal.store.jobs.stored_jobs import StoredJob
from tickwheel_planner.insight.explain_waiting import lacks_owner
from tickwheel_planner.insight.story import Story
from tickwheel_planner.job_views import reason_of
from tickwheel_planner.workflow_views import dependencies_of, steps_of

_MOST_NAMED = 3
_UNFINISHED = ("scheduled", "pending", "processing")


def is_blocked(job: StoredJob, now_ms: int) -> bool:
    state = job.state
    is_asleep = state.flags & (states.SUSPENDED | states.IN_RATE_LINE) == states.SUSPENDED and state.due_ms > now_ms
    return state.status == states.BLOCKED or (state.status == states.SCHEDULED and is_asleep)


async def tell_blocked(store: Store, story: Story, job: StoredJob) -> None:
    if job.state.flags & (states.HELD_BY_WORKFLOW | states.HAS_DEPENDENCIES):
        await _tell_dependencies(store, story, job)
    else:
        await _tell_waits(store, story, job)
    if await lacks_owner(store, story, "dispatcher", job.id):
        story.details.append("No dispatcher is at work on its shard, so nothing can wake it.")


async def _tell_dependencies(store: Store, story: Story, job: StoredJob) -> None:
    found = await dependencies_of(store, split_queue_id(job.state.queue_id)[0], job.id, job.state)
    # One that is under way says more than one that waits in its turn.
    unfinished = sorted(
        (each for each in found.dependencies if each.status in _UNFINISHED), key=lambda each: each.status
    )
    if not unfinished:
        story.conclude("waits for a dispatcher to bring it the news that its dependencies have ended")
        story.note("dispatcher_behind", advice="If this lasts, check the dispatchers: `tickwheel doctor`.")
        return
    first, others = unfinished[0], len(unfinished) - 1
    name = f"{first.name!r} (job {first.job_id})" if first.name else f"job {first.job_id}"
    more = f", {'or any of' if found.dependency_mode == 'any' else 'and for'} {others:,} more" if others else ""
    story.conclude(f"waits for its dependency {name}, which is {first.status}{more}")
    story.note("dependency", advice=f"See why that one has not ended: `tickwheel explain {first.job_id}`.")
    story.related += [each.job_id for each in unfinished[:_MOST_NAMED]]


async def _tell_waits(store: Store, story: Story, job: StoredJob) -> None:
    story.conclude(f"is {reason_of(job)}")
    for step in [step for step in await steps_of(store, job) if step.status == "waiting"][:_MOST_NAMED]:
        until = story.time(round(step.until.timestamp() * 1000)) if step.until else None
        if step.workflow_id:
            story.note("children", advice=f"See how far they are: `tickwheel workflows show {step.workflow_id}`.")
        elif step.kind == "sleep":
            story.note("sleeping", f"The sleep {step.name!r} ends at {until}.")
        else:
            ending = f"times out at {until}" if until else "has no timeout"
            advice = f"To send it by hand: `tickwheel signal {job.id} {shlex.quote(step.name)}`."
            story.note("signal", f"The wait for {step.name!r} {ending}.", advice)
