"""Checks of queues, jobs and schedules. The survey holds only those that the caller may know of."""

import shlex
from collections import Counter, defaultdict
from collections.abc import Iterator
from urllib.parse import quote

from tickwheel.insights import Problem
from tickwheel.internal.model.fields import DEFAULT_TENANT
from tickwheel.internal.model.queue_ids import split_queue_id
from tickwheel.internal.store.jobs import state as states
from tickwheel.internal.store.queries.hold_ups import HoldUps
from tickwheel.internal.store.queries.listing import Counts
from tickwheel.internal.store.schedules.stored_schedule import Damaged
from tickwheel.internal.store.webhooks.deliveries import is_delivery_queue
from tickwheel_planner.attention.problems import jobs_page, new_problem, of_tenant
from tickwheel_planner.attention.survey import Survey
from tickwheel_planner.insight.words import clause, counted, listed, span

_OVERDUE_MS, _LONG_OVERDUE_MS = 5000, 30_000
_WAIT_MS, _LONG_WAIT_MS = 60_000, 300_000


def _open_queues(survey: Survey) -> Iterator[tuple[str, str, Counts, HoldUps]]:
    """Yield the id, name, counts and hold-ups of each queue that is not paused, longest wait first."""
    for queue_id, counts in sorted(survey.counts.items(), key=lambda each: -each[1].oldest_pending_ms):
        if "paused_ms" not in survey.queues[queue_id]:
            yield queue_id, split_queue_id(queue_id)[1], counts, survey.hold_ups.get(queue_id, HoldUps())


def _of_queue(survey: Survey, queue_id: str, problem: Problem, page: str | None = None) -> Problem:
    tenant, name = split_queue_id(queue_id)
    return of_tenant(survey, tenant, problem, page or jobs_page(queue_name=name, status="pending"), name)


def _unknown_types(survey: Survey, queue_id: str, hold_ups: HoldUps) -> list[str]:
    # An HTTP worker names no types, and can claim any.
    known = [info.get("types") for info in survey.workers_of_queue(queue_id)]
    return sorted(type for type in hold_ups.parked if known and all(types and type not in types for types in known))


def overdue_jobs(survey: Survey) -> Iterator[Problem]:
    for queue_id, name, counts, _ in _open_queues(survey):
        if (age_ms := counts.oldest_overdue_ms) > _OVERDUE_MS:
            problem = new_problem(
                "jobs_overdue",
                f"{counted(counts.overdue, 'job')} overdue on the queue {name!r}",
                f"The oldest has waited {span(age_ms)} for a dispatcher to send it to an executor.",
                "See that a dispatcher runs. If it or Redis uses a whole core, add another.",
                is_serious=age_ms > _LONG_OVERDUE_MS,
                age_ms=age_ms,
            )
            yield _of_queue(survey, queue_id, problem)


def unserved_queues(survey: Survey) -> Iterator[Problem]:
    for queue_id, name, counts, hold_ups in _open_queues(survey) if survey.members is not None else ():
        is_served = survey.workers_of_queue(queue_id) or is_delivery_queue(queue_id)  # dispatchers serve that one
        if (counts.unfinished or hold_ups.active_schedules) and not is_served:
            due = f"It has {counted(counts.pending, 'job')} due, the oldest for {span(counts.oldest_pending_ms)}"
            options = f"--tenant {split_queue_id(queue_id)[0]} --queue {shlex.quote(name)}"
            problem = new_problem(
                "queue_unserved",
                f"Nothing serves the queue {name!r}",
                f"{due if counts.pending else 'It has jobs to come'}, and no executor or worker takes from it.",
                f"Start `tickwheel executor --app MODULE:ATTR {options}`, or correct the queue's name.",
                is_serious=counts.pending > 0,
                age_ms=counts.oldest_pending_ms if counts.pending else None,
            )
            yield _of_queue(survey, queue_id, problem, "queues")


def unknown_types(survey: Survey) -> Iterator[Problem]:
    for queue_id, name, _, hold_ups in _open_queues(survey):
        if types := _unknown_types(survey, queue_id, hold_ups):
            jobs = counted(sum(hold_ups.parked[type] for type in types), "job")
            age_ms = survey.now_ms - min(hold_ups.parked_since_ms[type] for type in types)
            problem = new_problem(
                "unknown_type",
                f"No executor knows the type{'s' * (len(types) > 1)} {listed(list(map(repr, types)))}",
                f"That holds back {jobs} on the queue {name!r}, the oldest for {span(age_ms)}.",
                "Start an executor that has the handler. If the type is misspelt, cancel the jobs.",
                is_serious=age_ms > _WAIT_MS,  # a deploy may bring the handler a little after its first job
                age_ms=age_ms,
            )
            only = {"job_type": types[0]} if len(types) == 1 else {}
            yield _of_queue(survey, queue_id, problem, jobs_page(queue_name=name, status="pending", **only))


def old_jobs(survey: Survey) -> Iterator[Problem]:
    for queue_id, name, counts, hold_ups in _open_queues(survey):
        known = hold_ups.parked.keys() - _unknown_types(survey, queue_id, hold_ups)
        age_ms = max([counts.oldest_ready_ms, *(survey.now_ms - hold_ups.parked_since_ms[type] for type in known)])
        workers = survey.workers_of_queue(queue_id)
        if age_ms <= _WAIT_MS or not (workers or is_delivery_queue(queue_id)):
            continue
        if rate := survey.queues[queue_id].get("rate_limit"):
            why, advice = f"the queue starts at most {rate:g} a second", "If that is too slow, raise its rate limit."
        elif is_delivery_queue(queue_id):
            why, advice = "no dispatcher has sent it to its webhook", "Read the dispatchers' logs, or add a dispatcher."
        elif all(info["current_jobs"] >= info["max_concurrency"] for info in workers):
            why, advice = "every executor of the queue is full", "Add an executor, or raise --concurrency."
        else:
            why, advice = "no executor has claimed it", "`tickwheel explain JOB` says why."
        jobs = counted(counts.ready + sum(hold_ups.parked[type] for type in known), "job")
        title, cause = f"{jobs} waiting on the queue {name!r}", f"The oldest has been due for {span(age_ms)}: {why}."
        is_serious = age_ms > _LONG_WAIT_MS and not rate
        problem = new_problem("jobs_waiting", title, cause, advice, is_serious=is_serious, age_ms=age_ms)
        yield _of_queue(survey, queue_id, problem)


def held_jobs(survey: Survey) -> Iterator[Problem]:
    """To wait for a key is by design, so it takes longer to be named, and is never serious."""
    for queue_id, name, counts, hold_ups in _open_queues(survey):
        if not (first := hold_ups.first_held) or (age_ms := survey.now_ms - first.due_ms) <= _LONG_WAIT_MS:
            continue
        if first.status == states.RETURNED:
            what, advice, page = "a planner", "Read the planners' logs.", None
        elif first.status == states.THROTTLED:
            what, advice, page = f"the rate of the key {first.rules.key!r}", "See if its key_rate is too low.", None
        else:
            what, advice, page = f"the key {first.rules.key!r}", "If the key's holder is stuck, cancel it.", "keys"
        title = f"{counted(counts.held_back - hold_ups.parked.total(), 'job')} held back on the queue {name!r}"
        cause = f"The oldest has waited {span(age_ms)} for {what}."
        problem = new_problem("jobs_held", title, cause, advice, is_serious=False, age_ms=age_ms)
        yield _of_queue(survey, queue_id, problem, page)


def paused_queues(survey: Survey) -> Iterator[Problem]:
    for queue_id, counts in survey.counts.items():
        if "paused_ms" in (row := survey.queues[queue_id]):
            name, age_ms = split_queue_id(queue_id)[1], survey.now_ms - row["paused_ms"]
            reason = f": {clause(row['pause_reason'])}" if row.get("pause_reason") else ""
            problem = new_problem(
                "queue_paused",
                f"The queue {name!r} is paused",
                f"It was paused {span(age_ms)} ago{reason}. It has {counted(counts.pending, 'job')} due.",
                f"Resume it with `tickwheel queues resume {shlex.quote(name)}`.",
                is_serious=False,
                age_ms=age_ms,
            )
            yield _of_queue(survey, queue_id, problem, "queues")


def dead_letters(survey: Survey) -> Iterator[Problem]:
    by_tenant = defaultdict[str, Counter[str]](Counter)
    for queue_id, counts in survey.counts.items():
        if dead := counts.deadletter + counts.moved:
            tenant, name = split_queue_id(queue_id)
            by_tenant[tenant][name] = dead
    for tenant, queues in by_tenant.items():
        where = listed([f"{dead:,} on the queue {name!r}" for name, dead in queues.most_common()])
        cause = f"Jobs have failed for good: {where}."
        advice = "Read their errors, and then retry or purge them."
        problem = new_problem("dead_letters", counted(queues.total(), "dead letter"), cause, advice, is_serious=False)
        yield of_tenant(survey, tenant, problem, "dead-letters")


def full_tenants(survey: Survey) -> Iterator[Problem]:
    stored = Counter[str]()
    for queue_id, counts in survey.counts.items():
        stored[split_queue_id(queue_id)[0]] += counts.unfinished
    for tenant, row in survey.tenants.items():
        if (most := row.get("max_stored_jobs")) and stored[tenant] >= most:
            cause = f"The tenant has {counted(stored[tenant], 'unfinished job')}, and its max_stored_jobs is {most:,}."
            advice = f"Cancel some, or raise the quota with `tickwheel tenants edit {tenant} --max-stored-jobs N`."
            problem = new_problem("quota_reached", "New jobs are refused", cause, advice, is_serious=True)
            yield of_tenant(survey, tenant, problem, "queues")


def damaged_schedules(survey: Survey) -> Iterator[Problem]:
    by_tenant = defaultdict[str, dict[str, str]](dict)
    for schedule in (each for status in survey.shards.values() for each in status.damaged):
        try:
            tenant, name = schedule.tenant, schedule.plan.name
        except Damaged:
            if survey.tenant:  # nothing says whose it is
                continue
            tenant, name = DEFAULT_TENANT, schedule.id
        if survey.tenant in (None, tenant):
            by_tenant[tenant][name] = clause(schedule.progress.damage)
    for tenant, damages in sorted(by_tenant.items()):
        problem = new_problem(
            "schedule_damaged",
            f"{counted(len(damages), 'schedule')} damaged",
            f"These make no jobs: {listed([f'{name!r} ({why})' for name, why in sorted(damages.items())])}.",
            "Declare each again with `tickwheel apply`, or delete it. Then backfill what it missed.",
            is_serious=True,
        )
        yield of_tenant(survey, tenant, problem, _schedules_page(list(damages)))


def missed_slas(survey: Survey) -> Iterator[Problem]:
    by_tenant = defaultdict[str, dict[str, int]](dict)
    for miss in survey.sla_misses:
        by_tenant[miss.tenant][miss.schedule] = miss.times
    for tenant, misses in by_tenant.items():
        which = listed([f"{counted(times, 'run')} of {name!r}" for name, times in misses.items()])
        title = f"{counted(len(misses), 'schedule')} missed an SLA"
        cause = f"In the last hour, {which} did not complete in time."
        name = shlex.quote(next(iter(misses))) if len(misses) == 1 else "NAME"
        advice = f"`tickwheel explain {name}` says why."
        problem = new_problem("sla_missed", title, cause, advice, is_serious=False)
        yield of_tenant(survey, tenant, problem, _schedules_page(list(misses)))


def _schedules_page(names: list[str]) -> str:
    return f"schedules/{quote(names[0], safe='')}" if len(names) == 1 else "schedules"
