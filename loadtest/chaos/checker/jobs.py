"""The promises about one job."""

from collections import Counter
from collections.abc import Iterator
from itertools import pairwise

from loadtest.chaos.checker.history import ENDINGS, MILLISECOND, History
from loadtest.chaos.notes import Accepted, Cancelled, Recorded, Rescheduled

_HANDLER_ENDS = {"completed": "done", "failed": "failed", "suspended": "suspended"}


def nothing_accepted_is_lost(history: History) -> Iterator[str]:
    for job in history.accepted:
        name, endings = f"job {job.job_id or job.number}", history.recorded(job.job_id, *ENDINGS)
        if not endings:
            yield f"{name} {'ran, but never ended' if history.runs(job.job_id) else 'never ran'}"
        elif (ending := endings[0]).event not in job.may_end_as.split() and not may_not_rerun(job, ending):
            yield f"{name} was {ending.event} ({ending.reason}), for which the workload gave no cause"
        elif ending.event == "completed" and not history.runs(job.job_id):
            yield f"{name} is recorded as completed, but never ran"
        elif ending.event != "completed" and not ending.reason:
            yield f"{name} was {ending.event} with no reason"


def may_not_rerun(job: Accepted, ending: Recorded) -> bool:
    return job.runs_once and ending.event == "deadlettered" and "max_lost_leases" in (ending.reason or "")


def never_early(history: History) -> Iterator[str]:
    for job in history.accepted:
        runs = history.runs(job.job_id)
        if runs and runs[0].start.at < job.due:
            yield f"{runs[0]} started {job.due - runs[0].start.at:.4f} s early"
        for failure in history.recorded(job.job_id, "failed"):
            failed = [run for run in runs if run.start.attempt == failure.attempt]
            for retry in runs:
                if failed and retry.start.attempt > failed[0].start.attempt:
                    early = failed[0].ended_at + job.retry_seconds - retry.start.at
                    if early > MILLISECOND:
                        yield f"{retry} started {early:.4f} s before its backoff was over"
    for move in history.notes.of(Rescheduled):
        for run in history.runs(move.job_id):
            if run.counts and move.at < run.start.at < move.due:
                yield f"{run} started {move.due - run.start.at:.4f} s before the time that it was moved to"
    for id in history.ids_of.get(None, ()):
        if (run := history.runs(id)[0]).start.at < run.start.scheduled_at:
            yield f"{run} started {run.start.scheduled_at - run.start.at:.4f} s before its occurrence"


def done_is_done(history: History) -> Iterator[str]:
    for id in filter(None, history.events_of):
        if endings := history.recorded(id, *ENDINGS):
            first = min(endings, key=lambda each: each.at)
            if len(endings) > 1:
                yield f"job {id} ended {len(endings)} times"
            for run in history.runs(id):
                is_later = run.counts and run.start.at > first.at + MILLISECOND
                if is_later or run.start.attempt > (first.attempt or 0):
                    yield f"{run} started after the job was {first.event}"
    for cancel in history.notes.of(Cancelled):
        for run in history.runs(cancel.job_id):
            if run.counts and run.start.at > cancel.at:
                yield f"{run} started after its cancel was acknowledged"
    for number, ids in history.ids_of.items():
        if number is not None and len(ids) > 1:
            yield f"one submit ran as {len(ids)} jobs: {', '.join(ids)}"


def one_owner(history: History) -> Iterator[str]:
    yield from _attempts_take_turns(history)
    yield from _leases_outlast_their_work(history)
    yield from jobs_that_run_once_do(history)
    yield from _only_the_holder_records(history)


def _attempts_take_turns(history: History) -> Iterator[str]:
    for id, runs in history.runs_of.items():
        if len(runs) > 1:
            if len({run.start.attempt for run in runs}) < len(runs):
                yield f"an attempt of job {id} was started twice"
            for earlier, later in pairwise(run for run in runs if run.counts):
                if later.start.at < earlier.until:
                    yield f"{later} started while {earlier} was running"


def _leases_outlast_their_work(history: History) -> Iterator[str]:
    for runs in history.runs_of.values():
        for run in runs:
            if run.handed_on_at is not None and run.until == run.ended_at:
                yield f"{run} lost its lease {run.ended_at - run.handed_on_at:.3f} s before its work stopped"


def jobs_that_run_once_do(history: History) -> Iterator[str]:
    for job in history.accepted:
        if job.runs_once and len(history.runs(job.job_id)) > 1:
            yield f"job {job.job_id} started twice, although its max_lost_leases is 0"


def _only_the_holder_records(history: History) -> Iterator[str]:
    for id in filter(None, history.events_of):
        outcomes = history.recorded(id, *_HANDLER_ENDS, "lease_lost")
        if len(outcomes) > 1 and max(Counter(each.attempt for each in outcomes).values()) > 1:
            yield f"an attempt of job {id} has two recorded outcomes"
        for outcome in outcomes:
            if (how := _HANDLER_ENDS.get(outcome.event)) and not any(
                run.start.attempt == outcome.attempt and run.how == how and run.ended_at <= outcome.at + MILLISECOND
                for run in history.runs(id)
            ):
                yield f"attempt {outcome.attempt} of job {id} was recorded as {outcome.event}, but not by its handler"
