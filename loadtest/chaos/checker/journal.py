"""The journal's promise. A loss also takes the audit events that were still in Redis, so handlers' notes come first."""

from collections import defaultdict
from collections.abc import Container, Iterator
from itertools import pairwise

from loadtest.chaos.checker.history import ENDINGS, History, Run
from loadtest.chaos.checker.jobs import may_not_rerun
from loadtest.chaos.checker.occurrences import due_times
from loadtest.chaos.checker.waits import ends_by_its_time_or_signal
from loadtest.chaos.notes import Accepted, Cancelled, DataLost, Kept, LeftRunning, Signalled, WaitBegan, WaitEnded

_WINDOW_SECONDS = 2
# A job that never runs is cancelled or skipped within this long of its submit.
_UNSTARTED_SECONDS = 15


def no_job_is_lost(history: History) -> Iterator[str]:
    last_rebuilt_at = max((loss.rebuilt_at for loss in history.notes.of(DataLost)), default=0)
    dead_letters = {each.job_id for each in history.notes.of(Kept) if not each.schedule and each.at > last_rebuilt_at}
    for job in history.accepted:
        name, endings = f"job {job.job_id or job.number}", history.recorded(job.job_id, *ENDINGS)
        if any(run.how == "done" for run in history.runs(job.job_id)):
            continue
        if not endings and not _may_have_ended_unrecorded(history, job, dead_letters):
            yield f"{name} {'ran, but never ended' if history.runs(job.job_id) else 'never ran'}"
        elif endings and (ending := endings[-1]).event == "completed":
            yield f"{name} is recorded as completed, but its work was never done"
        elif endings and ending.event not in job.may_end_as.split() and not may_not_rerun(job, ending):
            yield f"{name} was {ending.event} ({ending.reason}), for which the workload gave no cause"
        elif endings and "no longer kept" in (ending.reason or ""):
            yield f"{name} was skipped, because a job that it depends on was forgotten"
    for each in history.notes.of(LeftRunning):
        yield f"the workflow {each.workflow_id} never ended"


def no_change_is_lost(history: History) -> Iterator[str]:
    """`never_early` covers a job that was moved, and `no_due_time_is_lost` a schedule that was edited."""
    for cancel in history.notes.of(Cancelled):
        for run in history.runs(cancel.job_id):
            if run.start.at > cancel.at:
                yield f"{run} started after its cancel was acknowledged"
    signals = {each.job_id: each for each in history.notes.of(Signalled)}
    waits = {each.job_id: each for each in sorted(history.notes.of(WaitBegan), key=lambda each: -each.at)}
    for end in history.notes.of(WaitEnded):
        if waits[end.job_id].kind != "children":
            yield from ends_by_its_time_or_signal(waits[end.job_id], signals.get(end.job_id), end)


def no_due_time_is_lost(history: History) -> Iterator[str]:
    known = {(run.start.schedule, run.start.scheduled_at) for run in _occurrences(history)}
    known |= {
        (each.schedule, each.scheduled_at or 0) for each in history.events if each.event in ENDINGS and each.schedule
    }
    known |= {(each.schedule, each.scheduled_at) for each in history.notes.of(Kept) if each.schedule}
    for name, second, is_certain in due_times(history):
        if is_certain and (name, second) not in known and not _is_lost_soon_after(history, second, second):
            yield f"{name} at {second} has no job and no record of being missed"
        known.discard((name, second))
    for schedule, at in known:
        yield f"{schedule} fired at {at}, when it was not due"


def only_recent_work_runs_again(history: History) -> Iterator[str]:
    """The work of one submit, or of one due time, is done again only if it was under way about when data was lost."""
    runs_of: defaultdict[object, list[Run]] = defaultdict(list)
    for runs in history.runs_of.values():
        for run in runs:
            start = run.start
            runs_of[start.number if start.number is not None else (start.schedule, start.scheduled_at)].append(run)
    for runs in runs_of.values():
        for done, later in pairwise(sorted(runs, key=lambda run: run.start.at)):
            if done.how == "done" and not _is_lost_soon_after(history, done.start.at, done.ended_at):
                yield f"{later} repeated work that was done {later.start.at - done.ended_at:.1f} s before"


def _occurrences(history: History) -> Iterator[Run]:
    return (run for id in history.ids_of.get(None, ()) for run in history.runs(id))


def _may_have_ended_unrecorded(history: History, job: Accepted, dead_letters: Container[str | None]) -> bool:
    """A rebuild keeps dead letters, but leaves no trace of a job that was cancelled or skipped."""
    endings = set(job.may_end_as.split())
    if "deadlettered" in endings and job.job_id in dead_letters:
        return True
    if not endings & {"cancelled", "skipped"}:
        return False
    if not (runs := history.runs(job.job_id)):
        return _is_lost_soon_after(history, job.at, job.at + _UNSTARTED_SECONDS)
    # A job can start before its submit is acknowledged.
    return _is_lost_soon_after(history, min(job.at, runs[0].start.at), runs[-1].ended_at)


def _is_lost_soon_after(history: History, since: float, until: float) -> bool:
    """A handler that was claimed just before a loss can start just after it."""
    losses = history.notes.of(DataLost)
    return any(since - 1 <= loss.until and loss.since <= until + _WINDOW_SECONDS for loss in losses)
