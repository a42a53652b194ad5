"""The promise about jobs that depend on others, in a workflow or by `parent_job_id`."""

import math
from collections.abc import Iterator

from loadtest.chaos.checker.history import ENDINGS, MILLISECOND, History
from loadtest.chaos.notes import Depends, Fault, Given


def dependants_start_after_and_once(history: History) -> Iterator[str]:
    given: dict[str, list[Given]] = {}
    for each in history.notes.of(Given):
        given.setdefault(each.job_id, []).append(each)
    for job in history.notes.of(Depends):
        yield from _starts_after_its_dependencies(history, job)
        yield from _is_released_once(history, job)
        yield from _is_skipped_only_for_cause(history, job)
        for each in given.get(job.job_id, ()):
            yield from _is_given_their_results(history, job, each)


def _starts_after_its_dependencies(history: History, job: Depends) -> Iterator[str]:
    times = [history.ended_at(id, *(ENDINGS if job.mode == "ended" else ["completed"])) for id in job.on]
    met_at = min(times) if job.mode == "any" else max(times)
    for run in history.runs(job.job_id):
        if run.start.at + MILLISECOND < met_at:
            when = (
                "although they never were" if met_at == math.inf else f"{met_at - run.start.at:.3f} s before they were"
            )
            yield f"{run} needs its dependencies met ({job.mode}), and started {when}"


def _is_released_once(history: History, job: Depends) -> Iterator[str]:
    """A second release would make the job afresh, revive it, or make another with its payload."""
    runs, ended_at = history.runs(job.job_id), history.ended_at(job.job_id, *ENDINGS)
    is_made_afresh = len({run.start.attempt for run in runs}) < len(runs)
    is_revived = any(run.counts and run.start.at > ended_at + MILLISECOND for run in runs)
    has_twin = any(len(history.ids_of[run.start.number]) > 1 for run in runs[:1])
    if is_made_afresh or is_revived or has_twin:
        yield f"job {job.job_id} was released more than once"


def _is_skipped_only_for_cause(history: History, job: Depends) -> Iterator[str]:
    for skip in history.recorded(job.job_id, "skipped"):
        failed = [history.ended_at(id, *set(ENDINGS) - {"completed"}) <= skip.at + MILLISECOND for id in job.on]
        has_cause = {"all": any(failed), "any": all(failed), "ended": False}[job.mode]
        # A full Redis deletes jobs as soon as they have ended, perhaps before a dependant has asked after them.
        was_full = any(fault.kind == "redis-full" and fault.at < skip.at for fault in history.notes.of(Fault))
        if not has_cause and not (was_full and "no longer kept" in (skip.reason or "")):
            yield f"job {job.job_id} was skipped ({skip.reason}), although its dependencies could still be met"


def _is_given_their_results(history: History, job: Depends, given: Given) -> Iterator[str]:
    """Each dependency returns its own id. Under `any`, word of the later ones may still be on its way."""
    completed = {id for id in job.on if history.ended_at(id, "completed") <= given.at + MILLISECOND}
    results = set(given.results)
    if not (results and results <= completed if job.mode == "any" else results == completed):
        yield f"job {job.job_id} was given the results {sorted(results, key=str)}, and not {sorted(completed)}"
