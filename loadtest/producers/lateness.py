"""Following each submitted job to its start, and giving Locust its lateness beside the request times."""

import logging
import os
import time
from collections.abc import Hashable
from pathlib import Path
from typing import Any

import gevent
from locust import events

from loadtest.harness.checks import Tally
from loadtest.harness.recorder import PAD
from loadtest.harness.starts import Starts
from tickwheel.internal.model.fields import format_utc

_PATIENCE_SECONDS = 60

log = logging.getLogger(__name__)
_starts = Starts(Path(os.environ["BENCH_STARTS"]))
# Each job that has not started has the name to report it under, and the line in which it must keep its place.
_waiting: dict[int, tuple[str, Hashable]] = {}
# The submit of these jobs was interrupted, so they need not start.
_unacknowledged: set[int] = set()
_checker = Tally(line_of=lambda number: _waiting[number][1])


def new_job(name: str, due: float | None = None, line: Hashable = None, **fields: Any) -> dict[str, Any]:
    """Return a job to submit at once. With no `due` time, its lateness counts from now."""
    [number] = _checker.expect(1)
    _waiting[number] = name, line
    if due is not None:
        fields["scheduled_at"] = format_utc(due_ms := round(due * 1000))
        due = due_ms / 1000
    return {"type": "noop", "payload": {"n": number, "due": due or time.time(), "pad": PAD}, **fields}


def excuse(jobs: list[dict[str, Any]]) -> None:
    _unacknowledged.update(job["payload"]["n"] for job in jobs)
    log.info("Stopped in the middle of submitting %d jobs", len(jobs))


@events.test_start.add_listener
def _follow(environment: Any, **_: object) -> None:
    def follow() -> None:
        while True:
            _report_starts(environment)

    gevent.spawn(follow)


@events.test_stop.add_listener
def _check(environment: Any, **_: object) -> None:
    deadline = time.monotonic() + _PATIENCE_SECONDS
    while _waiting.keys() - _unacknowledged and time.monotonic() < deadline:
        _report_starts(environment)
    _report_starts(environment)  # this lets any doubled starts show
    # From here, a lost job and one at the back of a long queue look alike.
    missing = len(_waiting.keys() - _unacknowledged)
    faults = [f"{missing:,} lost, or over {_PATIENCE_SECONDS} s late"] if missing else []
    faults += _checker.faults
    for fault in faults:
        environment.stats.log_error("CHECK", "jobs", fault)
        environment.process_exit_code = 1
    log.info("Jobs: %s", "; ".join(faults) or "none was lost, doubled, early or out of order")


def _report_starts(environment: Any) -> None:
    gevent.sleep(0.3)
    for start in _checker.add(_starts.read()):
        name, _ = _waiting.pop(start.number)
        # Lateness is logged to its own row, since a request event would mix it into the requests' totals and charts.
        environment.stats.get(name, "LATENESS").log(max(0, round(start.lateness_ms)), 0)
