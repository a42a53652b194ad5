"""What a batch of events adds to the counters."""

from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterable
from functools import lru_cache
from typing import NamedTuple

from tickwheel.internal.store.events import counters
from tickwheel.internal.store.events.counters import DAY_MS, LATENESS_BOUNDS_MS, MINUTE_MS, STEP_MS
from tickwheel.internal.store.events.outbox import CounterSet, Event
from tickwheel.internal.store.jobs.state import ENDED, State
from tickwheel.internal.timing.instants import to_local

# These map an event's name to the counter that it raises, in the overview and in the reports.
_IN_BOTH = {name: name for name in ("completed", "deadlettered", "skipped", "missed", "sla_missed")}
_ACTIVITY = _IN_BOTH | {"failed": "failed", "lease_lost": "failed"}
_REPORTED = _IN_BOTH | {"retry_scheduled": "retries", "retry_succeeded": "retries_succeeded", "cancelled": "cancelled"}
# Every time zone starts its months on a quarter of an hour.
_QUARTER_MS = 900_000


class _Subject(NamedTuple):
    """Whose totals an event belongs to. `schedule` and `month` are empty for a job that has no schedule."""

    tenant: str
    type: str
    step: int
    schedule: str = ""
    month: str = ""


class Totals:
    def __init__(self, events: Iterable[Event]) -> None:
        self.events: Counter[str] = Counter()
        self.sla_missed = 0
        self._increases: defaultdict[tuple[str, int], defaultdict[str, int]] = defaultdict(lambda: defaultdict(int))

        # Nearly every event of a burst is a plain job's first attempt completing, so those are added up first.
        plain = []
        for event in events:
            _, name, at_ms, _, state, _ = event
            if state is None:
                self._add_jobless(event)
            elif name == "completed" and state.attempt == 1 and state.rules.sla_ms < 0 and not state.rules.schedule_id:
                plain.append((state.queue_id, state.type, at_ms // STEP_MS, _lateness_bucket(state)))
            else:
                self._add_of_job(name, at_ms, state)
                if name == "lease_lost":
                    lost_jobs = counters.lost_job_counters(state.worker)
                    self._increases[lost_jobs, counters.KEEP_LOST_JOBS_MS][event.job_id] += 1
        for (queue_id, type, step, bucket), count in Counter(plain).items():
            subject = _Subject(queue_id.partition("/")[0], type, step)
            self.events["completed"] += count
            self._add(subject, "completed", count)
            self._add_activity(subject, str(bucket), count)

    @property
    def counters(self) -> list[CounterSet]:
        return [CounterSet(name, keep_ms, increases) for (name, keep_ms), increases in self._increases.items()]

    def _add_of_job(self, name: str, at_ms: int, state: State) -> None:
        rules = state.rules
        month = _month(state.first_due_ms // _QUARTER_MS, rules.timezone) if rules.schedule_name else ""
        subject = _Subject(state.queue_id.partition("/")[0], state.type, at_ms // STEP_MS, rules.schedule_name, month)
        self.events[name] += 1
        self._add(subject, name)
        if name == "completed":
            if state.attempt == 1:
                self._add_activity(subject, str(_lateness_bucket(state)))
            # A late one is counted by its own event, when its deadline passes.
            if rules.sla_ms >= 0 and at_ms <= state.first_due_ms + rules.sla_ms:
                self._add_reported(subject, "on_time")
        elif name == "lease_lost" and state.status not in ENDED:
            self._add_reported(subject, "lost_lease_reruns")

    def _add_jobless(self, event: Event) -> None:
        details, count = event.details, event.details.get("count", 1) if event.name == "missed" else 1
        self.events[event.name] += count
        if event.name == "missed":
            month = _month(int(details["scheduled_at"]) // _QUARTER_MS, details["timezone"])
            subject = _Subject(details["tenant"], details["type"], event.at_ms // STEP_MS, details["schedule"], month)
            self._add(subject, "missed", count)
            # A missed time has no job that could still meet its SLA, so the SLA counts as missed at once.
            if details.get("sla_seconds") is not None:
                self._add(subject, "sla_missed", count)

    def _add(self, subject: _Subject, event_name: str, count: int = 1) -> None:
        if counter := _ACTIVITY.get(event_name):
            self._add_activity(subject, counter, count)
        if counter := _REPORTED.get(event_name):
            self._add_reported(subject, counter, count)
        if event_name == "sla_missed":
            self.sla_missed += count
            for tenant in (subject.tenant, counters.EVERY_TENANT) if subject.schedule else ():
                counter_set = counters.sla_counters(tenant, subject.step * STEP_MS // MINUTE_MS)
                self._increases[counter_set, counters.KEEP_SLA_MS][f"{subject.tenant}\t{subject.schedule}"] += count

    def _add_activity(self, subject: _Subject, field: str, count: int = 1) -> None:
        self._increases[counters.activity_counters(subject.tenant, subject.step), counters.KEEP_ACTIVITY_MS][field] += (
            count
        )

    def _add_reported(self, subject: _Subject, counter: str, count: int = 1) -> None:
        counter_set = counters.type_counters(subject.tenant, subject.step * STEP_MS // DAY_MS)
        self._increases[counter_set, counters.KEEP_TOTALS_MS][f"{subject.type}\t{counter}"] += count
        if subject.schedule:
            counter_set = counters.schedule_counters(subject.tenant, subject.month)
            self._increases[counter_set, counters.KEEP_TOTALS_MS][f"{subject.schedule}\t{counter}"] += count


def _lateness_bucket(state: State) -> int:
    return bisect_right(LATENESS_BOUNDS_MS, state.started_ms - state.due_ms)


@lru_cache(maxsize=4096)
def _month(quarter: int, zone: str) -> str:
    try:
        return f"{to_local(quarter * _QUARTER_MS, zone):%Y-%m}"
    except (ValueError, LookupError, OSError):
        # A zone that only a newer planner knows must not stop the relay.
        return f"{to_local(quarter * _QUARTER_MS, 'UTC'):%Y-%m}"
