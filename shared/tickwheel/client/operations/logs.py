"""A job's log and progress."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any
from urllib.parse import urlencode

from tickwheel.client.lazy import replies
from tickwheel.client.planner import Planner, Steps, given, segment


def job_logs(planner: Planner, job_id: str, *, after: int = 0, tail: int | None = None) -> Steps[list[replies.LogLine]]:
    """List what a job has logged, oldest first: the lines past the `number` given as `after`, or their last `tail`."""
    query = urlencode(given(after=after, tail=tail))
    return planner.get_list(replies.LogLine, f"/jobs/{segment(job_id)}/logs?{query}")


def send_logs(
    planner: Planner, job_id: str, worker_id: str, lease_id: str, lines: str | Iterable[str | Mapping[str, Any]]
) -> Steps[None]:
    """Add to the log of a claimed job. A line is its text, or a dict with `message` and perhaps `level` and `at`."""
    every = [lines] if isinstance(lines, str | Mapping) else lines
    sent = [{"message": line} if isinstance(line, str) else line for line in every]
    body = {"worker_id": worker_id, "lease_id": lease_id, "lines": sent}
    yield from planner.call("POST", f"/jobs/{segment(job_id)}/logs", body, repeat="keyed")


def send_progress(
    planner: Planner, job_id: str, worker_id: str, lease_id: str, fraction: float, message: str | None = None
) -> Steps[None]:
    """Say how far a claimed job has got, from 0 to 1."""
    body = {"worker_id": worker_id, "lease_id": lease_id, "fraction": fraction, "message": message}
    yield from planner.call("POST", f"/jobs/{segment(job_id)}/progress", body, repeat="harmless")
