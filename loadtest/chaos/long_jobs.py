"""How many of the jobs that last minutes each fault restarted."""

from typing import NamedTuple

from loadtest.chaos.checker.history import History, Run
from loadtest.chaos.notes import Accepted, Fault
from loadtest.chaos.work import TICK_SECONDS

GROUPS = ("No key", "Keyed", "On HTTP workers")


class LongJobs(NamedTuple):
    """Of one group's jobs that were `running` as one fault began, so many were cut short by the time it recovered."""

    kind: str
    group: str
    running: int
    restarted: int


def count_long_jobs(history: History) -> list[LongJobs]:
    runs: dict[str, list[tuple[Run, bool]]] = {group: [] for group in GROUPS}
    for job in history.accepted:
        if job.is_long:
            for run in (attempts := history.runs(job.job_id)):
                runs[_group(job, run)].append((run, run is not attempts[-1]))
    counts = []
    for fault in history.notes.of(Fault):
        for group in GROUPS:
            # Work that was killed is known to have run only until its last heartbeat.
            met = [each for each in runs[group] if each[0].start.at < fault.at < _end(each[0]) + 3 * TICK_SECONDS]
            restarted = sum(was_rerun and _end(run) <= fault.recovered_at for run, was_rerun in met)
            counts.append(LongJobs(fault.kind, group, len(met), restarted))
    return counts


def _group(job: Accepted, run: Run) -> str:
    return GROUPS[2] if run.start.handler == "http" else GROUPS[bool(job.key)]


def _end(run: Run) -> float:
    return run.handed_on_at or run.ended_at
