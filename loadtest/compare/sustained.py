"""The highest rate that a system holds for a minute, with submitting and all that follows a start included."""

import time

from loadtest.compare.results import Outcome
from loadtest.harness.checks import BrokenRun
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
    for rate in _RATES:
        if _holds(system, round(rate * scale), max(1, _SECONDS * scale)):
            return Outcome({"jobs_per_second": rate * scale})
    raise BrokenRun(f"it did not hold even {_RATES[-1] * scale:,.0f} jobs a second")


def _holds(system: System, rate: int, seconds: float) -> bool:
    load, first_due = Load(round(rate * _TICK_SECONDS), per_second=rate), time.time() + _LEAD_SECONDS
    ticks, submitted = round(seconds / _TICK_SECONDS), 0
    checker, _ = system.expect_jobs(Load(0))
    is_held, tick = True, 0
    while is_held and (tick < ticks or system.starts.count_unread() < submitted):
        due = first_due + tick * _TICK_SECONDS
        sleep_until(due - _LEAD_SECONDS)
        if tick < ticks:
            system.submit(load, system.expect_jobs(load)[1], round(due * 1000))
            submitted, is_held = submitted + len(checker.expect(load.count)), time.time() < due
        overdue = min(submitted, (time.time() - _MOST_BEHIND_SECONDS - first_due) * rate)
        # A job that completes at its first attempt has one event.
        unrelayed = system.count_unrelayed_events() if isinstance(system, Tickwheel) else 0
        is_held &= system.starts.count_unread() >= overdue and unrelayed <= rate * _MOST_BEHIND_SECONDS
        tick += 1
    system.starts.take(checker, strict=system.is_strict)
    system.settle()
    return is_held
