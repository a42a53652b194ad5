"""The promises about the jobs of one key."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import pairwise

from loadtest.chaos.checker.history import MILLISECOND, History, Run
from loadtest.chaos.notes import Accepted

# A start may make up for this much of the lateness of the one before.
_SLACK_SHARE, _LEAST_SLACK_SECONDS = 0.05, 0.01


def keys_exclude(history: History) -> Iterator[str]:
    for key, runs in _runs_by_key(history).items():
        running: list[Run] = []
        for job, run in runs:
            running = [*(each for each in running if each.until > run.start.at), run]
            if len({each.start.job_id for each in running}) > job.key_limit:
                yield f"the key {key}, limited to {job.key_limit}, was held by {' and '.join(map(str, running))}"


def ordered_keys_keep_order(history: History) -> Iterator[str]:
    """No attempt, not even a retry, may start after one of a job that was sent later."""
    for key, runs in _runs_by_key(history).items():
        for (before, earlier), (job, run) in pairwise(runs):
            if job.overlap == "ordered" and job.number < before.number:
                yield f"on the key {key}, {run} started after {earlier}, which was sent later"


def keys_keep_their_rates(history: History) -> Iterator[str]:
    """Starts are timed by their claims, as the audit log has them, since a frozen handler can begin any time later."""
    starts: defaultdict[tuple[str, float], set[tuple[float, str, int | None]]] = defaultdict(set)
    for job in history.accepted:
        if job.key_rate:
            events = history.events_of.get(job.job_id, ())
            starts[job.key, job.key_rate] |= {
                (each.started_at, job.job_id, each.attempt) for each in events if each.started_at
            }
    for (key, rate), found in starts.items():
        shortest = 1 / rate - max(_SLACK_SHARE / rate, _LEAST_SLACK_SECONDS) - MILLISECOND
        for earlier, later in pairwise(sorted(found)):
            if (gap := later[0] - earlier[0]) < shortest:
                yield f"on the key {key}, at {rate:g} a second, job {later[1]} started {gap:.3f} s after {earlier[1]}"


def a_debounce_runs_its_last_submit(history: History) -> Iterator[str]:
    """A submit is answered with a job that has not started, so each run must have the last one's payload."""
    last: dict[str, int] = {}
    for job in history.accepted:
        if job.overlap == "debounce":
            last[job.job_id] = max(job.number, last.get(job.job_id, 0))
    for id, number in last.items():
        for run in history.runs(id):
            if run.start.number != number:
                yield f"{run} had the payload of submit {run.start.number}, but the last was {number}"


def _runs_by_key(history: History) -> dict[str, list[tuple[Accepted, Run]]]:
    found: defaultdict[str, list[tuple[Accepted, Run]]] = defaultdict(list)
    for job in history.accepted:
        if job.overlap != "allow":
            found[job.key] += [(job, run) for run in history.runs(job.job_id) if run.counts]
    return {key: sorted(runs, key=lambda each: each[1].start.at) for key, runs in found.items()}
