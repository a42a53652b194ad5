"""The ledgers, sorted by job."""

import math
from collections import defaultdict
from dataclasses import dataclass

from loadtest.chaos.checker.reach import Reach
from loadtest.chaos.ledger import Notes
from loadtest.chaos.notes import Accepted, Alive, Ended, Leasing, Recorded, ScheduleSet, Started

ENDINGS = ("completed", "deadlettered", "cancelled", "skipped", "missed")
# Redis's times are cut to whole milliseconds.
MILLISECOND = 0.001
# After a stall, an executor may run for this long before it has stopped the work whose leases ran out.
_WAKING_SECONDS = 0.5
# A job with no key may be handed on once its executor has been silent for this much of the last ten seconds.
_SILENT_SECONDS, _HANDING_ON_SECONDS = 4, 10
# Once it can reach Redis again, the executor has this long to reconnect, learn of that, and stop the job.
_LEARNING_SECONDS = 5


@dataclass(slots=True)
class Run:
    """One call of a handler. It counts as running `until` it ended, or until it was rightly handed on."""

    start: Started
    how: str | None
    ended_at: float
    until: float
    # This is when its lease passed to another attempt, or to none, if that was while it still ran.
    handed_on_at: float | None = None

    @property
    def counts(self) -> bool:
        return self.start.at <= self.until

    def __str__(self) -> str:
        start = self.start
        return f"attempt {start.attempt} of job {start.job_id} ({start.handler}, process {start.pid})"


class History:
    def __init__(self, notes: Notes) -> None:
        self.notes = notes
        self.reach = Reach(notes)
        # The audit topic delivers at least once.
        self.events = list({event.event_id: event for event in notes.of(Recorded)}.values())
        self.events_of: dict[str | None, list[Recorded]] = {}
        for event in self.events:
            self.events_of.setdefault(event.job_id, []).append(event)
        self.runs_of = _runs_by_job(notes)
        self.ids_of: dict[int | None, list[str]] = {}
        for id, runs in self.runs_of.items():
            self.ids_of.setdefault(runs[0].start.number, []).append(id)
        self.accepted = [each if each.job_id else self._with_id(each) for each in notes.of(Accepted)]
        self._keyless = {job.number for job in self.accepted if job.overlap == "allow" and not job.runs_once}
        self._keyless_schedules = {each.name for each in notes.of(ScheduleSet) if each.overlap == "allow"}
        for runs in self.runs_of.values():
            for run in runs:
                self._judge_handing_on(run, runs)

    def runs(self, job_id: str) -> list[Run]:
        """Return a job's runs, oldest first."""
        return self.runs_of.get(job_id, [])

    def recorded(self, job_id: str, *names: str) -> list[Recorded]:
        return [event for event in self.events_of.get(job_id, ()) if event.event in names]

    def ended_at(self, job_id: str, *endings: str) -> float:
        """Return when a job was first recorded as ending in one of these ways, which is infinity if it never was."""
        return min((event.at for event in self.recorded(job_id, *endings)), default=math.inf)

    def leasing(self, run: Run) -> Leasing:
        """Return the terms of the process that claimed it. A pid may have been used before."""
        owner = run.start.owner or run.start.pid
        started = (each for each in self.notes.of(Leasing) if each.pid == owner and each.at <= run.start.at)
        # The parent of a worker process or a command may have died before it could be named.
        return max(started, key=lambda each: each.at, default=self.notes.of(Leasing)[-1]._replace(keyless_run_on=False))

    def is_keyless(self, run: Run) -> bool:
        return run.start.number in self._keyless or run.start.schedule in self._keyless_schedules

    def _with_id(self, job: Accepted) -> Accepted:
        return job._replace(job_id=self.ids_of.get(job.number, [""])[0])

    def _judge_handing_on(self, run: Run, runs: list[Run]) -> None:
        losses = [each for each in self.recorded(run.start.job_id, "lease_lost") if each.attempt == run.start.attempt]
        # A lease that ends in an outage has no event, and then the next attempt's start shows it.
        later = [each.start.at for each in runs if each.start.attempt > run.start.attempt]
        at = min([loss.at for loss in losses] + later, default=run.ended_at)
        if at + MILLISECOND >= run.ended_at:
            return
        run.handed_on_at, leasing = at, self.leasing(run)
        if leasing.keyless_run_on and self.is_keyless(run):
            is_right = self._stopped_on_reaching_redis(leasing.pid, at, run.ended_at)
        else:
            claimed_at = (losses[0].started_at or 0) if losses else 0
            has_run_out = at + MILLISECOND >= claimed_at + leasing.seconds
            is_right = has_run_out and self._stopped_on_waking(run, at)
        if is_right:
            run.until = at

    def _stopped_on_waking(self, run: Run, since: float) -> bool:
        """Nothing can stop the work of a frozen process, but it must stop as it wakes."""
        pid, until = run.start.pid, run.ended_at
        was_frozen = self.reach.frozen(pid, since - _WAKING_SECONDS, until) > 0
        return was_frozen and until - since - self.reach.frozen(pid, since, until) < _WAKING_SECONDS

    def _stopped_on_reaching_redis(self, owner: int, since: float, until: float) -> bool:
        """A job with no key runs on while its executor cannot learn that it was handed on."""
        was_silent = self.reach.silent(owner, since - _HANDING_ON_SECONDS, since) >= _SILENT_SECONDS
        return was_silent and until - since - self.reach.without_redis(owner, since, until) < _LEARNING_SECONDS


def _runs_by_job(notes: Notes) -> dict[str, list[Run]]:
    ends: dict[tuple[str, int, int], list[Ended]] = {}
    for ended in notes.of(Ended):
        ends.setdefault(ended[:3], []).append(ended)
    last_alive: defaultdict[int, dict[float, float]] = defaultdict(dict)
    for pid, since, at in notes.of(Alive):
        last_alive[pid][since] = max(at, last_alive[pid].get(since, 0))
    runs: dict[str, list[Run]] = {}
    for start in sorted(notes.of(Started), key=lambda each: each.at):
        end = found.pop(0) if (found := ends.get(start[:3])) else None
        # Work that noted no end went on for as long as its process did.
        lives = () if end else (at for since, at in last_alive[start.pid].items() if since <= start.at)
        ended_at = end.at if end else max([start.at, *lives])
        runs.setdefault(start.job_id, []).append(Run(start, end.how if end else None, ended_at, ended_at))
    return runs
