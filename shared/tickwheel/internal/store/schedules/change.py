"""Working out what a new version of a schedule does to the runs of the old one. It is handed the time."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import orjson

from tickwheel.errors import InvalidInput
from tickwheel.internal.model.fields import format_utc
from tickwheel.internal.model.queue_ids import queue_id_of
from tickwheel.internal.model.settings import Settings
from tickwheel.internal.store.cluster.tables import Action
from tickwheel.internal.store.jobs.state import OCCURRENCE, State
from tickwheel.internal.store.schedules.stored_schedule import (
    EDIT_STEP,
    Damaged,
    Plan,
    StoredSchedule,
    look_at,
    offset_ms,
)
from tickwheel.internal.timing import Timing
from tickwheel.internal.timing.schedule_spec import ScheduleSpec

_TIMING_FIELDS = frozenset(Timing.model_fields)
_WORK_FIELDS = frozenset({"payload_template", "workflow", "type", "queue_name"})
_REMARKS = frozenset({"description", "metadata", "owner"})
_UNMADE_MARGIN_MS = 5_000
_MOST_TIMES_QUOTED = 5


class Dropped(NamedTuple):
    """A run whose time had come, and which a change has cancelled or recorded as missed."""

    scheduled_ms: int
    job_id: str | None


def changed_fields(old: bytes, new: bytes) -> set[str]:
    before, after = orjson.loads(old), orjson.loads(new)

    # Compared as JSON, since in Python 1 == True.
    def text(fields: dict[str, Any], name: str) -> bytes:
        return orjson.dumps(fields.get(name), option=orjson.OPT_SORT_KEYS)

    return {name for name in before.keys() | after.keys() if text(before, name) != text(after, name)}


def check_fires(spec: ScheduleSpec, now_ms: int) -> None:
    """An interval's days depend on when it is created, so validation could not tell."""
    if spec.calendar and spec.ends_at is None and spec.next_after(now_ms, now_ms) is None:
        raise InvalidInput("calendar: this never fires, since the calendar closes every day that it is due on")


def dropped_warnings(name: str, dropped: Sequence[Dropped]) -> list[str]:
    """One sentence about the dropped runs, if there are any."""
    if not dropped:
        return []
    times = ", ".join(format_utc(run.scheduled_ms) for run in dropped[:_MOST_TIMES_QUOTED])
    more = f" and {len(dropped) - _MOST_TIMES_QUOTED:,} more" if len(dropped) > _MOST_TIMES_QUOTED else ""
    return [f"after this change, {name!r} will not run for {times}{more}; to make one up, trigger it for that time"]


class Change:
    """From `old`, which is None for a creation, to `new`. The latter is as it will be stored, but for its cursors."""

    def __init__(
        self,
        tenant: str,
        id: str,
        old: StoredSchedule | None,
        spec: ScheduleSpec,
        raw_spec: bytes,
        now_ms: int,
        paused: bool | None = None,
    ) -> None:
        self.old, self._now_ms = old, now_ms
        self.before = Plan(0, 0, False, now_ms, now_ms, 0, 0, 0, now_ms, now_ms, 0, "", "", "")
        self._fields = set(_TIMING_FIELDS | _WORK_FIELDS)
        # What cannot be read of a damaged schedule counts as changed, so declaring it again mends it.
        with suppress(Damaged, orjson.JSONDecodeError, AttributeError):
            if old is not None:
                self.before = old.plan
                self._fields = changed_fields(old.raw_spec, raw_spec)
        before = self.before
        paused = before.paused if paused is None else paused
        self.is_empty = not self._fields and paused == before.paused
        self.changes_work = bool(before.version and self._fields & _WORK_FIELDS)
        self._pauses = paused and not before.paused
        self._restarts = bool(before.version and self._fields - _REMARKS) or paused != before.paused
        self._keeps_times = paused == before.paused and not self._fields & _TIMING_FIELDS
        after = before._replace(
            epoch=(before.epoch + self._pauses + self.changes_work * EDIT_STEP) % 2**32,
            paused=paused,
            # The offset comes from the name, but a rename must not move the runs.
            jitter_ms=offset_ms(tenant, spec) if "jitter_seconds" in self._fields else before.jitter_ms,
            queue_id=queue_id_of(tenant, spec.queue_name),
        )
        self.new = StoredSchedule.of(id, after, spec, raw_spec)

    def check(self) -> None:
        if self._fields & _TIMING_FIELDS and self._first_look() is None:
            check_fires(self.new.spec, self._now_ms)

    @property
    def may_drop_jobs(self) -> bool:
        """Whether `put` and `foresee` need the schedule's unstarted jobs."""
        return self._restarts and not self.new.plan.paused and (self.changes_work or not self._keeps_times)

    def put(self, jobs: Mapping[str, State], actor: str, settings: Settings) -> dict[str, Any]:
        """What put.lua is to do."""
        new, plan, spec = self.new, self.new.plan, self.new.spec
        event = "edited" if self._fields else "paused" if plan.paused else "resumed"
        about = {"tenant": new.tenant, "schedule": spec.name, "schedule_id": new.id, "actor": actor}
        if self.before.name not in ("", spec.name):
            about["renamed_from"] = self.before.name
        return {
            "id": new.id,
            "version": self.before.version,
            "epoch": plan.epoch,
            "spec": new.raw_spec,
            "queue_id": plan.queue_id,
            "owner": spec.owner or "",
            "name": spec.name,
            "jitter": plan.jitter_ms,
            "paused": plan.paused,
            # A planner looks at once after a restart, since only Redis knows just where that leaves the cursor.
            "look_at": None if plan.paused else 0 if self._restarts else self._first_look(),
            "restart": self._restarts and self._restart(jobs, settings),
            "event": Action(f"schedule_{event if self.before.version else 'created'}", about),
        }

    def foresee(self, jobs: Mapping[str, State]) -> tuple[Dropped, ...]:
        """What put.lua would drop for an edit now."""
        dropped = [Dropped(at_ms, None) for at_ms in self._unmade()["times"] if self._lacks(at_ms)]
        dropped += [
            Dropped(job.first_due_ms, id)
            for id, job in jobs.items()
            if job.flags & OCCURRENCE and self._lacks(job.first_due_ms)
            if self.changes_work or job.due_ms > self._now_ms
        ]
        return tuple(sorted((run for run in dropped if run.scheduled_ms <= self._now_ms), key=lambda run: run[0]))

    def _restart(self, jobs: Mapping[str, State], settings: Settings) -> dict[str, Any]:
        new, unmade = self.new, self._unmade()
        # A planner may make any of the unmade times before the script runs, so they are judged with the jobs.
        times = {*unmade["times"], *(job.first_due_ms for job in jobs.values())}
        lacking = {at_ms for at_ms in times if self._lacks(at_ms)}
        kept = [at_ms for at_ms in unmade["times"] if at_ms not in lacking]
        return {
            **unmade,
            "times": [at_ms for at_ms in unmade["times"] if at_ms in lacking],
            "make": [(at_ms, new.body(new.occurrence_at(at_ms), settings)) for at_ms in kept],
            "lacking": list(lacking),
            "keeps_times": self._keeps_times,
            "changes_work": self.changes_work,
            "pauses": self._pauses,
            "queue_id": new.plan.queue_id,
            "type": new.spec.job_type,
            "rules": new.rules(),
        }

    def _unmade(self) -> dict[str, Any]:
        """The newest of the old version's times that no planner has reached, unless they can be left to one."""
        if self.old and self._restarts and not self._keeps_times and not self.before.paused:
            reason = f"the schedule was {'paused' if self._pauses else 'edited'} before a planner reached this time"
            with suppress(Damaged):
                return self.old.missed(self.before.cursor_ms, self._now_ms + _UNMADE_MARGIN_MS, reason)
        return {"times": []}

    def _lacks(self, at_ms: int) -> bool:
        found = None if self.new.plan.paused else self.new.next_after(at_ms - 1)
        return found is None or found.at_ms != at_ms

    def _first_look(self) -> int | None:
        jitter_ms = self.new.plan.jitter_ms
        first = None if self.new.plan.paused else self.new.next_after(self._now_ms - jitter_ms)
        return look_at(self.new.id, first.at_ms + jitter_ms, self._now_ms) if first else None
