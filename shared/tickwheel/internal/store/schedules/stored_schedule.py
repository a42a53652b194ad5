"""A schedule as the store keeps it, and what follows from that: its due times and its jobs."""

import math
import struct
from functools import cached_property
from typing import Any, NamedTuple, Self

import orjson

from tickwheel.errors import InvalidInput
from tickwheel.internal.model.job_body import body_options
from tickwheel.internal.model.queue_ids import split_queue_id
from tickwheel.internal.model.settings import Settings
from tickwheel.internal.store.jobs.new_job import sla_ms
from tickwheel.internal.store.jobs.state import PackedTags, Rules
from tickwheel.internal.store.search.terms import pack_tags
from tickwheel.internal.timing import Occurrence, fill_template, has_placeholders, jitter_ms
from tickwheel.internal.timing.schedule_spec import ScheduleSpec, validate_schedule

_PLAN_HEAD = struct.Struct("<IIBdddddddd")
_BODY_OPTIONS = (
    "max_retries",
    "backoff",
    "timeout_seconds",
    "sla_seconds",
    "tags",
    "completion_webhook",
    "completion_webhook_secret",
)
SHORTEST_LEAD_MS = 5_000
_LONGEST_LEAD_MS = 600_000
MOST_MISSED_LISTED = 1000
# An edit of a schedule's work adds this to its epoch. A pause adds one.
EDIT_STEP = 0x10000


class Plan(NamedTuple):
    """See lua_lib/plans.lua."""

    epoch: int
    version: int
    paused: bool
    cursor_ms: int
    floor_ms: int
    judged_ms: int
    trimmed_ms: int
    made: int
    created_ms: int
    updated_ms: int
    jitter_ms: int
    queue_id: str
    owner: str
    name: str


class Progress(NamedTuple):
    damage: str | None = None
    future_runs: int = 0
    last_run_ms: int | None = None


class Damaged(Exception):
    """A stored schedule cannot be read."""


class StoredSchedule:
    """A stored schedule.

    Nothing is decoded until it is needed, so a damaged record fails only the code that uses it.
    """

    def __init__(self, id: str, raw_plan: bytes, raw_spec: bytes, has_returned: bool, progress: Progress) -> None:
        self.id = id
        self.raw_plan = raw_plan
        self.raw_spec = raw_spec
        self.has_returned = has_returned
        self.progress = progress

    @classmethod
    def of(cls, id: str, plan: Plan, spec: ScheduleSpec, raw_spec: bytes) -> Self:
        """Make a version of a schedule that is yet to be stored."""
        schedule = cls(id, b"", raw_spec, False, Progress())
        schedule.plan, schedule.spec = plan, spec
        return schedule

    @cached_property
    def plan(self) -> Plan:
        try:
            epoch, version, paused, *numbers = _PLAN_HEAD.unpack_from(self.raw_plan)
            queue_id, owner, name, _ = self.raw_plan[_PLAN_HEAD.size :].decode().split("\0")
            return Plan._make([epoch, version, bool(paused), *map(int, numbers), queue_id, owner, name])
        except (struct.error, ValueError, TypeError, OverflowError):
            raise Damaged("its stored plan cannot be read") from None

    @cached_property
    def spec(self) -> ScheduleSpec:
        try:
            return validate_schedule(orjson.loads(self.raw_spec))
        except (orjson.JSONDecodeError, InvalidInput) as error:
            raise Damaged(f"its stored definition cannot be read: {error}") from None

    @property
    def tenant(self) -> str:
        return split_queue_id(self.plan.queue_id)[0]

    def is_named(self, name: str) -> bool:
        """Return whether a name that is bound to this schedule counts. A rename can leave one that does not."""
        try:
            return self.plan.name == name
        except Damaged:
            return True

    def next_after(self, after_ms: int) -> Occurrence | None:
        return self.spec.next_after(after_ms, self.plan.created_ms)

    def occurrence_at(self, at_ms: int) -> Occurrence:
        """Return the occurrence for any time, since an operator may run one that is not a due time."""
        real = self.next_after(at_ms - 1)
        return real if real and real.at_ms == at_ms else Occurrence(at_ms, at_ms)

    def rules(self, *, with_sla: bool = True) -> bytes:
        spec = self.spec
        return Rules(
            overlap=spec.overlap,
            key_limit=spec.key_limit,
            max_lost_leases=spec.max_lost_leases,
            grace_ms=math.ceil(spec.misfire_grace_seconds * 1000),
            sla_ms=sla_ms(spec.sla_seconds if with_sla else None),
            epoch=self.plan.epoch,
            supersedes=spec.misfire == "latest" and spec.overlap in ("skip", "wait"),
            key=spec.job_key,
            schedule_id=self.id,
            schedule_name=spec.name,
            timezone=spec.timezone,
            priority=spec.priority,
            key_rate=spec.key_rate,
            tags=self.tags,
            has_webhook=spec.completion_webhook is not None,
        ).pack()

    @cached_property
    def tags(self) -> PackedTags | None:
        return pack_tags(orjson.loads(self.raw_spec).get("tags")) if self.spec.tags else None

    @cached_property
    def is_templated(self) -> bool:
        return has_placeholders(self.raw_spec)

    def body(self, occurrence: Occurrence, settings: Settings, overlap: str | None = None) -> bytes:
        """`overlap` is the rule of a job that an earlier version of the schedule made."""
        spec, payload = self.spec, self.spec.job_payload
        if self.is_templated:
            payload = fill_template(payload, name=spec.name, timezone=spec.timezone, occurrence=occurrence)
        given = spec.model_fields_set
        options = {name: getattr(spec, name) for name in _BODY_OPTIONS if name in given}
        if (overlap or spec.overlap) == "allow":
            options["overlap"] = "allow"  # this tells its executor that the job does not hold its key
        names = {"key": spec.job_key, "schedule": spec.name, "schedule_id": self.id}
        return orjson.dumps({"type": spec.job_type, "payload": payload, **names, **body_options(options, settings)})

    def rows_to_keep(self, settings: Settings) -> int:
        """Return how many history rows to keep. Under the misfire rule `all`, catch-ups are found in the history."""
        return max(settings.keep_schedule_runs, self.spec.misfire_limit if self.spec.misfire == "all" else 0)

    def missed(self, after_ms: int, until_ms: int, reason: str) -> dict[str, Any]:
        """Return the nominal times in (after, until], as lua_lib/history.lua records those that get no job."""
        spec, anchor_ms = self.spec, self.plan.created_ms
        times = [each.at_ms for each in spec.last_between(after_ms, until_ms, anchor_ms, MOST_MISSED_LISTED)]
        about = {
            "tenant": self.tenant,
            "schedule": spec.name,
            "schedule_id": self.id,
            "type": spec.job_type,
            "queue_name": spec.queue_name,
            "key": spec.job_key,
            "timezone": spec.timezone,
            "sla_seconds": spec.sla_seconds,
            "reason": reason,
        }
        if self.tags:
            about["tags_json"] = self.tags.json
        earlier = None
        if len(times) == MOST_MISSED_LISTED and (count := spec.count_between(after_ms, times[0] - 1, anchor_ms)):
            first = self.next_after(after_ms)
            earlier = {**about, "count": count, "scheduled_at": first.at_ms if first else after_ms}
        return {"times": times, "about": about, "earlier": earlier}


def offset_ms(tenant: str, spec: ScheduleSpec) -> int:
    return jitter_ms(tenant, spec.name, spec.jitter_seconds) if spec.jitter_seconds else 0


def look_at(schedule_id: str, due_ms: int, previous_ms: int) -> int:
    """Return when to make an occurrence: well before it is due, and away from the busy moments at each due time."""
    share = 0.25 + 0.5 * int(schedule_id[-4:], 16) / 0xFFFF
    return due_ms - max(SHORTEST_LEAD_MS, round(min(due_ms - previous_ms, _LONGEST_LEAD_MS) * share))
