"""The highest rate that a system holds for a minute, with submitting and all that follows a start included."""

import sys
import time

from loadtest.compare.results import Outcome
from loadtest.harness.checks import BrokenRun, Tally
from loadtest.harness.cluster import Tickwheel
from loadtest.harness.starts import sleep_until
from loadtest.harness.system import Load, System

_RATES = (25_000, 22_500, 20_000, 17_500, 15_000, 13_000, 11_500, *range(10_000, 0, -1000))
_SECONDS = 60
_TICK_SECONDS = 0.5
_LEAD_SECONDS = 3
_MOST_BEHIND_SECONDS = 2


def highest_sustained_rate(system: System, scale: float) -> Outcome:
    """Try each rate from the highest down. A trial shrinks both the rates and the minute."""
    faults: list[str] = []
    for rate in _RATES:
        load = Load(round(rate * scale * _TICK_SECONDS), per_second=round(rate * scale))
        checker, _ = system.expect_jobs(Load(0))
        failure = _try_to_hold(system, checker, load, max(1, _SECONDS * scale))
        faults += system.starts.take(checker, strict=system.is_strict).faults
        system.settle()
        if failure is None:
            return Outcome({"jobs_per_second": rate * scale}, faults)
        print(f"{system.name} at {rate * scale:,.0f} a second: {failure}", file=sys.stderr)
    raise BrokenRun(f"it did not hold even {_RATES[-1] * scale:,.0f} jobs a second")


def _try_to_hold(system: System, checker: Tally, load: Load, seconds: float) -> str | None:
    """Submit the load at each tick. Returns what fell behind and when, if anything did."""
    rate, first_due = load.count / _TICK_SECONDS, time.time() + _LEAD_SECONDS
    ticks, submitted, tick = round(seconds / _TICK_SECONDS), 0, 0
    while tick < ticks or system.starts.count_unread() < submitted:
        due, when = first_due + tick * _TICK_SECONDS, f"after {tick * _TICK_SECONDS:g} s"
        sleep_until(due - _LEAD_SECONDS)
        if tick < ticks:
            system.submit(load, system.expect_jobs(load)[1], round(due * 1000))
            submitted += len(checker.expect(load.count))
            if time.time() >= due:
                return f"submits fell behind {when}"
        overdue = min(submitted, (time.time() - _MOST_BEHIND_SECONDS - first_due) * rate)
        if (short := overdue - system.starts.count_unread()) > 0:
            return f"starts fell behind {when}, by {short:,.0f} jobs too many"
        # A job that completes at its first attempt has one event.
        if isinstance(system, Tickwheel) and system.count_unrelayed_events() > rate * _MOST_BEHIND_SECONDS:
            return f"the audit log fell behind {when}"
        tick += 1
    return None
