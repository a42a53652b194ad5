"""The promises about the jobs of one key."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import pairwise

from loadtest.chaos.checker.history import History, Run
from loadtest.chaos.notes import Accepted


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


def _runs_by_key(history: History) -> dict[str, list[tuple[Accepted, Run]]]:
    found: defaultdict[str, list[tuple[Accepted, Run]]] = defaultdict(list)
    for job in history.accepted:
        if job.overlap != "allow":
            found[job.key] += [(job, run) for run in history.runs(job.job_id) if run.counts]
    return {key: sorted(runs, key=lambda each: each[1].start.at) for key, runs in found.items()}
