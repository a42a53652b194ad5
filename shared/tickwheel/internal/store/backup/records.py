"""The records of a backup and of the journal, independent of how Redis holds things. Times are epoch ms."""

from typing import Annotated, Any, Literal, NotRequired

import orjson
from pydantic import Field, StringConstraints
from typing_extensions import TypedDict

from tickwheel.internal.model.fields import (
    DependencyMode,
    JobOverlap,
    KeyLimit,
    KeyRate,
    Name,
    Priority,
    QueueName,
    TenantName,
)
from tickwheel.internal.timing.templates import has_local_month

BACKUP_FORMATS = (1, 2)

Id = Annotated[str, StringConstraints(pattern=r"^[0-9a-f]{8}-[0-9a-f]{4}-7[0-9a-f]{3}-8[0-9a-f]{3}-[0-9a-f]{12}$")]
Count = Annotated[int, Field(ge=0, lt=2**32)]
FlagName = Literal[
    "stopping",
    "may_misfire",
    "catch_up",
    "occurrence",
    "suspended",
    "has_waits",
    "held_by_workflow",
    "has_dependencies",
]
Ending = Literal["completed", "deadletter", "cancelled", "skipped"]


class Header(TypedDict):
    tickwheel_backup: int
    release: str
    created_at: str
    namespace: str
    shards: Annotated[int, Field(ge=1)]


class TableRow(TypedDict):
    """A tenant, API key, queue or outgoing webhook. An API key is named by its hash, and a queue by its queue id."""

    kind: Literal["tenant", "api_key", "queue", "webhook"]
    name: str
    fields: dict[str, Any]


class IntakeOffset(TypedDict):
    kind: Literal["intake_mark"]
    partition: str
    offset: int
    # With this, `partition` is a field of that one shard's offsets. Only the journal has such records.
    shard: NotRequired[Count]


class Run(TypedDict):
    scheduled_ms: int
    job_id: Id | None
    status: Literal["completed", "deadletter", "cancelled", "skipped", "missed"]
    reason: str
    started_ms: int
    ended_ms: int


class Schedule(TypedDict):
    """lua_lib/plans.lua explains the numbers. `history` has the runs whose jobs are not in the file."""

    kind: Literal["schedule"]
    id: Id
    tenant: TenantName
    definition: Any
    paused: bool
    epoch: Count
    version: Count
    cursor_ms: int
    floor_ms: int
    judged_ms: int
    trimmed_ms: int
    made: int
    created_ms: int
    updated_ms: int
    jitter_ms: int
    history: list[Run]


class Key(TypedDict):
    name: Name
    overlap: JobOverlap
    limit: KeyLimit
    # "next" is ahead of the jobs that wait. None means that the job has not yet asked for its key.
    turn: Literal["holds", "next", "waits"] | None
    rate: NotRequired[KeyRate]
    max_wait_ms: NotRequired[Annotated[int, Field(ge=0)]]


class MadeBy(TypedDict):
    id: Id
    name: Name
    timezone: Name
    epoch: Count
    grace_ms: int
    supersedes: bool


class Idempotency(TypedDict):
    digest: str
    # This is None once the key has lapsed, or passed to another job.
    keep_until_ms: int | None


class Event(TypedDict):
    event: str
    at_ms: int
    attempt: int
    worker: str
    started_ms: int
    details: dict[str, Any]


class Dependency(TypedDict):
    id: Id
    # It is true once the dependency has been heard to complete. Any other is asked again after a restore.
    has_completed: bool
    result: Any


class Waits(TypedDict):
    """A job's waits, by name. A wait for a signal has its timeout, or 0. Signals are those that have yet to be read."""

    sleeps: dict[str, int]
    signal_waits: dict[str, int]
    children: dict[str, Id]
    signals: dict[str, Any]
    signals_read: list[str]
    # Each of the waits for which it is suspended is a kind, a colon and a name.
    awaited: list[str]
    dependency_mode: DependencyMode
    dependencies: list[Dependency]


class Job(TypedDict):
    """`job` is what a Kafka record carries under that name: the payload, and the options that executors act on."""

    kind: Literal["job"]
    id: Id
    tenant: TenantName
    queue_name: QueueName
    type: Name
    # Only the journal has finished jobs, and only those whose endings others may ask for.
    status: Literal["scheduled", "pending", "processing"] | Ending
    job: dict[str, Any]
    scheduled_ms: int
    due_ms: int
    dispatch: Count
    attempts: Count
    retry_count: Annotated[int, Field(ge=0, lt=2**16)]
    lost_leases: Annotated[int, Field(ge=0, lt=2**16)]
    max_lost_leases: Annotated[int, Field(ge=0, lt=2**16)]
    priority: NotRequired[Priority]
    started_ms: NotRequired[int]
    worker: NotRequired[str]
    ended_ms: NotRequired[int]
    expires_ms: NotRequired[int]
    sla_ms: NotRequired[int]
    sla_open: NotRequired[bool]
    marks: NotRequired[list[FlagName]]
    key: NotRequired[Key]
    schedule: NotRequired[MadeBy]
    idempotency: NotRequired[Idempotency]
    steps: NotRequired[dict[str, Any]]
    events: NotRequired[list[Event]]
    workflow_id: NotRequired[Id]
    parent_job_id: NotRequired[Id]
    waits: NotRequired[Waits]
    # It has no time, since it waits for other jobs or a signal.
    is_blocked: NotRequired[bool]
    result: NotRequired[Any]
    has_webhook: NotRequired[bool]
    # It has ended, and its completion webhook may not have been sent.
    owes_webhook: NotRequired[bool]


class Member(TypedDict):
    """`job` is the job as it was submitted, which is kept until it has completed. `needs` are places of members."""

    id: Id
    name: Name
    mode: DependencyMode
    needs: list[Annotated[int, Field(ge=0, lt=2**16)]]
    ending: Ending | None
    result: NotRequired[Any]
    reason: NotRequired[str]
    job: NotRequired[Job]


class Workflow(TypedDict):
    kind: Literal["workflow"]
    id: Id
    tenant: TenantName
    name: str
    about: dict[str, Any]
    status: Literal["running", "completed", "failed", "cancelled"]
    ended_ms: int | None
    parent_job_id: Id | None
    wait: str | None
    is_hidden: bool
    cancel: dict[str, str] | None
    idempotency_digest: str | None
    retried_ms: NotRequired[int]
    members: Annotated[list[Member], Field(min_length=1)]


class IdempotencyRecord(TypedDict):
    """The idempotency key of a job that has finished. Only its digest is known, and the shard that it was on."""

    kind: Literal["idempotency_key"]
    digest: str
    shard: Count
    job_id: Id
    tenant: TenantName
    queue_name: QueueName
    type: Name
    keep_until_ms: int


class MovedLinks(TypedDict):
    """A shard's links to the dead letters in Kafka, in base64, and each queue's counts of them by period."""

    kind: Literal["moved_dead_letters"]
    shard: Count
    links: str
    counts: dict[str, dict[str, int]]


class Request(TypedDict):
    """The reply to a request with an Idempotency-Key, in base64. Only the journal has these."""

    kind: Literal["request"]
    name: str
    shard: Count
    reply: str
    keep_until_ms: int


Record = TableRow | IntakeOffset | Schedule | Job | Workflow | IdempotencyRecord | MovedLinks | Request


def needs_format_2(record: Record) -> bool:
    """A file is in format 1, which the first release can restore, unless it holds what that release would drop."""
    if record["kind"] == "job":
        key = record.get("key")
        uses_others = not {"priority", "workflow_id", "waits", "has_webhook"}.isdisjoint(
            record
        ) or "has_waits" in record.get("marks", ())
        return uses_others or bool(key and ("rate" in key or key["overlap"] == "debounce"))
    if record["kind"] == "schedule":
        definition = orjson.loads(orjson.dumps(record["definition"]))
        has_new_field = not {"priority", "key_rate", "workflow", "on_short_month", "completion_webhook"}.isdisjoint(
            definition
        )
        return has_new_field or has_local_month(definition.get("payload_template"))
    return record["kind"] in ("moved_dead_letters", "workflow", "webhook")
