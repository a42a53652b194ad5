"""Finding out, from the cluster as it is now, what a job waits for."""

import shlex
from typing import Any

from tickwheel.internal.model.queue_ids import split_queue_id
from tickwheel.internal.model.webhooks import DELIVERY_QUEUE
from tickwheel.internal.store import Store
from tickwheel.internal.store.ids import created_ms, shard_of
from tickwheel.internal.store.jobs import state as states
from tickwheel.internal.store.jobs.stored_jobs import StoredJob
from tickwheel_planner.insight import words
from tickwheel_planner.insight.story import Story
from tickwheel_planner.job_views import is_postponed, kind_in_words

_MOST_HOLDERS = 3


async def tell_wait(store: Store, story: Story, job: StoredJob, now_ms: int) -> None:
    state = job.state
    obstacles = [
        *await _missing_service(store, story, job, now_ms),
        *await _held_key(store, story, job),
        *_key_rate(story, job),
        *await _closed_queue(store, story, job),
        *await _higher_priorities(store, story, job, now_ms),
        *await _lack_of_executors(store, story, job),
    ]
    if state.due_ms > now_ms and state.flags & states.IN_RATE_LINE:
        story.conclude(f"is to start at {story.time(state.due_ms)}, because {_rate_clause(job)}")
        story.note("key_rate")
        return
    if state.due_ms > now_ms and state.rules.overlap == "debounce" and not state.attempt:
        _tell_debounce(story, job, now_ms)
        return
    if state.due_ms > now_ms:
        purpose = f"is to start attempt {state.attempt + 1}" if state.attempt else "is not due yet: it is to start"
        story.conclude(f"{purpose} in {words.span(state.due_ms - now_ms)}, at {story.time(state.due_ms)}")
        story.note("postponed" if is_postponed(job) else "retry_pending" if state.attempt else "not_due_yet")
        story.details += [f"It may have to wait then, because {each}." for each in obstacles]
        return
    first, *others = obstacles or [await _backlog(store, story, job)]
    story.conclude(f"has waited {words.span(now_ms - state.due_ms)} because {first}")
    story.details += [f"Besides, {each}." for each in others]


async def lacks_owner(store: Store, story: Story, role: str, id: str) -> bool:
    """Return whether the shard of a job or schedule has no planner, or no dispatcher."""
    shard = shard_of(id)
    if (await store.members.own(role, [shard], None, None))[shard].owner:
        return False
    story.note(f"no_{role}", advice=f"Start `tickwheel {role}`, or see why it is not ready: `tickwheel doctor`.")
    return True


async def _missing_service(store: Store, story: Story, job: StoredJob, now_ms: int) -> list[str]:
    if job.state.status == states.RETURNED:
        absence = ", and no planner is at work" if await lacks_owner(store, story, "planner", job.id) else ""
        state = job.state
        if not (state.flags & states.MAY_MISFIRE and store.clock.now() > state.due_ms + state.rules.grace_ms):
            story.note("schedule_changed")
            return [f"its schedule was edited, so a planner must give it the new content{absence}"]
        story.note("misfire")
        return [f"it was found late, so a planner must apply its schedule's misfire rule{absence}"]
    if job.state.status == states.SCHEDULED and await lacks_owner(store, story, "dispatcher", job.id):
        return ["no dispatcher is at work on its shard"]
    if job.state.status == states.SCHEDULED and job.state.due_ms <= now_ms:
        story.note("dispatcher_behind", advice="If this lasts, add a dispatcher, and check that Kafka is up.")
        return ["the dispatcher has not got to it yet"]
    return []


async def _held_key(store: Store, story: Story, job: StoredJob) -> list[str]:
    if job.state.status != states.WAITING:
        return []
    tenant, name = split_queue_id(job.state.queue_id)[0], job.state.rules.key
    key = await store.keys.read(tenant, name)
    holders = await store.jobs.read(tenant, list(key.holders)[:_MOST_HOLDERS], entries=1, brief=True)
    story.note("key_held")
    for id, holder in holders.items():
        doing = {
            states.PROCESSING: f"is running on {holder.state.worker}",
            states.SCHEDULED: "is waiting for its retry" if holder.state.attempt else "is waiting for the key's rate",
        }.get(holder.state.status, "is itself waiting to start")
        origin = f"the schedule {of!r}" if (of := holder.state.rules.schedule_name) else f"type {holder.state.type!r}"
        story.related.append(id)
        story.note(
            None,
            f"Job {id}, of {origin}, has held the key since {story.time(key.holders[id])} and {doing}.",
            f"If job {id} is stuck, free the key with `tickwheel jobs cancel {id} --force`.",
        )
    if job.id not in key.waiters:
        story.note(None, f"At least {words.counted(len(key.waiters), 'job')} are ahead of it in line.")
    elif ahead := key.waiters.index(job.id):
        story.note(None, f"It is number {ahead + 1} in line.")
    if not holders:
        return [f"earlier jobs are in line for its key {name!r}"]
    kinds = [kind_in_words(holders[id].state) if id in holders else f"job {id}" for id in key.holders]
    who = words.listed(kinds, _MOST_HOLDERS)
    return [f"{who} {'holds' if len(key.holders) == 1 else 'hold'} its key {name!r}"]


def _tell_debounce(story: Story, job: StoredJob, now_ms: int) -> None:
    state = job.state
    start = f"in {words.span(state.due_ms - now_ms)}, at {story.time(state.due_ms)}"
    story.conclude(
        f"waits for a debounce: it is to start {start}, unless its key {state.rules.key!r} is submitted again"
    )
    if (most_ms := state.rules.max_wait_ms) is None:
        story.note("debounce", "Each submit of its key and type moves it.", "To bound that, give max_wait_seconds.")
    else:
        story.note("debounce", f"No submit can move it past {story.time(created_ms(job.id) + most_ms)}.")


def _rate_clause(job: StoredJob) -> str:
    return f"its key {job.state.rules.key!r} has a key_rate of {job.state.rules.key_rate:g} a second"


def _key_rate(story: Story, job: StoredJob) -> list[str]:
    if job.state.status != states.THROTTLED:
        return []
    story.note("key_rate", "Other jobs of the key are ahead of it. It takes no slot while it waits.")
    return [_rate_clause(job)]


async def _higher_priorities(store: Store, story: Story, job: StoredJob, now_ms: int) -> list[str]:
    state = job.state
    if state.status not in states.OFFERED or state.due_ms > now_ms:
        return []
    heads = (await store.attempts.read_heads([state.queue_id])).get(state.queue_id)
    if not (first := heads.choose(now_ms) if heads else None) or (top := first[1].priority) <= state.rules.priority:
        return []
    advice = f"To start it sooner, raise its priority: `tickwheel jobs priority {job.id} --to {min(top + 1, 100)}`."
    story.note("higher_priority", advice=advice)
    return [f"jobs of a higher priority go first: it has {state.rules.priority}, and the highest that waits has {top}"]


async def _closed_queue(store: Store, story: Story, job: StoredJob) -> list[str]:
    if not job.queue_mode:
        return []
    name, queue = split_queue_id(job.state.queue_id)[1], await store.queues.get(job.state.queue_id)
    if "paused_ms" in queue:
        reason = f": {words.clause(queue['pause_reason'])}" if queue.get("pause_reason") else ""
        story.note(
            "queue_paused",
            f"The queue was paused at {story.time(queue['paused_ms'])}{reason}.",
            f"Resume it with `tickwheel queues resume {shlex.quote(name)}`.",
        )
        return [f"its queue {name!r} is paused"]
    if "rate_limit" in queue and job.state.status in states.OFFERED:
        command = f"tickwheel queues config {shlex.quote(name)} --rate-limit N"
        story.note("rate_limited", advice=f"To start jobs sooner, raise the limit: `{command}`.")
        return [f"its queue {name!r} has a rate limit of {queue['rate_limit']:g} a second"]
    return []


async def _lack_of_executors(store: Store, story: Story, job: StoredJob) -> list[str]:
    state, (tenant, queue) = job.state, split_queue_id(job.state.queue_id)
    if queue == DELIVERY_QUEUE:  # dispatchers serve it
        return []
    serving = {id: info for id, info in (await store.members.serving(tenant)).items() if queue in info["queues"]}
    if not serving:
        command = f"tickwheel executor --app MODULE:ATTR --tenant {tenant} --queue {shlex.quote(queue)}"
        story.note("queue_unserved", advice=f"Start an executor for it: `{command}`.")
        return [f"nothing serves the queue {queue!r}"]
    # An HTTP worker names no types, and can claim any.
    able = {id: info for id, info in serving.items() if not info.get("types") or state.type in info["types"]}
    if not able or (state.status == states.PARKED and state.lost < states.QUARANTINED_AFTER and not _all_full(able)):
        story.note("type_parked", advice=f"Start an executor with a handler for {state.type!r}, or check the spelling.")
        if able:
            return [f"it is parked until an executor that knows the type {state.type!r} takes it"]
        return [f"no executor of the queue {queue!r} has a handler for the type {state.type!r}"]
    if state.status == states.PARKED and state.lost >= states.QUARANTINED_AFTER:
        story.note("suspect", advice="Check whether this job itself brings its executor down.")
        return [f"it lost its lease {state.lost} times, and so must run apart from other such jobs"]
    if state.status in (*states.OFFERED, states.PARKED) and _all_full(able):
        story.note("executors_full", advice="Add an executor, or raise --concurrency.")
        slots = words.counted(sum(info["max_concurrency"] for info in able.values()), "slot")
        return [f"every executor that could run it is full or draining ({slots} on {words.listed(sorted(able))})"]
    return []


def _all_full(workers: dict[str, dict[str, Any]]) -> bool:
    return all(
        info["status"] == "draining" or info["current_jobs"] >= info["max_concurrency"] for info in workers.values()
    )


async def _backlog(store: Store, story: Story, job: StoredJob) -> str:
    counts = (await store.listing.count([job.state.queue_id]))[job.state.queue_id]
    story.note("backlog", advice="If this lasts, add an executor, and run `tickwheel doctor`.")
    waiting = words.counted(counts.ready, "job")
    return f"no executor has claimed it yet; its queue has {waiting} ready to start"
