"""The ledgers, sorted by job."""

import math
from collections import defaultdict
from dataclasses import dataclass

from loadtest.chaos.ledger import Accepted, Ended, Gone, Notes, Recorded, Stalled, Started

ENDINGS = ("completed", "deadlettered", "cancelled", "skipped", "missed")
# Redis's times are cut to whole milliseconds.
MILLISECOND = 0.001
# After a stall, an executor may run for this long before it has stopped the work whose leases ran out.
_WAKING_SECONDS = 0.5


@dataclass(slots=True)
class Run:
    """One call of a handler.

    Nothing can stop the work of a frozen process. So if its lease was taken while it stood still, and it stopped on
    waking, it counts as running only `until` then. Any other run counts until its handler or its process ended.
    """

    start: Started
    how: str | None
    ended_at: float
    until: float
    lease_lost: Recorded | None = None

    @property
    def counts(self) -> bool:
        return self.start.at <= self.until

    def __str__(self) -> str:
        return f"attempt {self.start.attempt} of job {self.start.job_id} (process {self.start.pid})"


class History:
    def __init__(self, notes: Notes) -> None:
        self.notes = notes
        # The audit topic delivers at least once.
        self.events = list({event.event_id: event for event in notes.of(Recorded)}.values())
        self.events_of: dict[str | None, list[Recorded]] = {}
        for event in self.events:
            self.events_of.setdefault(event.job_id, []).append(event)
        self._stalls = defaultdict(list)
        for stall in notes.of(Stalled):
            self._stalls[stall.pid].append(stall)
        self.runs_of = self._runs_by_job()
        self.ids_of: dict[int | None, list[str]] = {}
        for id, runs in self.runs_of.items():
            self.ids_of.setdefault(runs[0].start.number, []).append(id)
        self.accepted = [each if each.job_id else self._with_id(each) for each in notes.of(Accepted)]

    def runs(self, job_id: str) -> list[Run]:
        """Return a job's runs, oldest first."""
        return self.runs_of.get(job_id, [])

    def recorded(self, job_id: str, *names: str) -> list[Recorded]:
        return [event for event in self.events_of.get(job_id, ()) if event.event in names]

    def _with_id(self, job: Accepted) -> Accepted:
        return job._replace(job_id=self.ids_of.get(job.number, [""])[0])

    def _runs_by_job(self) -> dict[str, list[Run]]:
        ends: dict[tuple[str, int, int], list[Ended]] = {}
        for ended in self.notes.of(Ended):
            ends.setdefault(ended[:3], []).append(ended)
        gone_at = {gone.pid: gone.at for gone in self.notes.of(Gone)}
        runs: dict[str, list[Run]] = {}
        for start in sorted(self.notes.of(Started), key=lambda each: each.at):
            end = found.pop(0) if (found := ends.get(start[:3])) else None
            ended_at = end.at if end else max(start.at, gone_at.get(start.pid, math.inf))
            run = Run(start, end.how if end else None, ended_at, ended_at)
            for loss in self.recorded(start.job_id, "lease_lost"):
                if loss.attempt == start.attempt:
                    run.lease_lost = loss
                    if loss.at < ended_at and self._stood_still(start.pid, loss.at, ended_at):
                        run.until = loss.at
            runs.setdefault(start.job_id, []).append(run)
        return runs

    def _stood_still(self, pid: int, since: float, until: float) -> bool:
        stalls = [each for each in self._stalls[pid] if each.until > since - _WAKING_SECONDS and each.since < until]
        still = sum(max(0, min(each.until, until) - max(each.since, since)) for each in stalls)
        return bool(stalls) and until - since - still < _WAKING_SECONDS
