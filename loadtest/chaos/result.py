"""A run's verdict and figures."""

from dataclasses import dataclass

from loadtest.chaos.checker import CHECKS, Checks, check
from loadtest.chaos.checker.history import History
from loadtest.chaos.checker.occurrences import dropped_by_edits, due_times
from loadtest.chaos.checker.services import loss_alarms
from loadtest.chaos.ledger import Notes
from loadtest.chaos.long_jobs import LongJobs, count_long_jobs
from loadtest.chaos.notes import Exited, Fault


@dataclass(frozen=True)
class Result:
    violations: dict[str, list[str]]
    jobs: int
    occurrences: int
    faults: list[Fault]
    # This counts starts that follow an attempt which was cut short or could not record its outcome. Retries and
    # wakings are not among them.
    reruns: int
    # This counts the reruns that follow an attempt whose work was done.
    repeats: int
    # This is the lateness of first starts, in seconds and sorted, for jobs that wait for no key and no other job.
    lateness: list[float]
    long_jobs: list[LongJobs]
    # This counts the services that exited unasked, with cause or without.
    exits: int
    raised_loss_alarm: bool
    dropped_by_last_release: int


def judge(notes: Notes, checks: Checks = CHECKS) -> Result:
    history, reruns, repeats = History(notes), 0, 0
    for id, runs in history.runs_of.items():
        for run in runs[:-1]:
            reruns += all(each.attempt != run.start.attempt for each in history.recorded(id, "failed", "suspended"))
            repeats += run.how == "done"
    lateness = [
        round(max(0, runs[0].start.at - max(job.due, job.at)), 3)
        for job in history.accepted
        if job.overlap == "allow" and not job.is_held and (runs := history.runs(job.job_id))
    ]
    occurrences = sum(is_certain for *_, is_certain in due_times(history))
    return Result(
        check(history, checks),
        len(history.accepted),
        occurrences,
        notes.of(Fault),
        reruns,
        repeats,
        sorted(lateness),
        count_long_jobs(history),
        len(notes.of(Exited)),
        bool(loss_alarms(history)),
        len(dropped_by_edits(history, by_last_release=True)),
    )
