"""A job's packed state and rules, as lua_lib/jobs.lua and lua_lib/job_rules.lua lay them out."""

import struct
from typing import Any, NamedTuple

import msgpack

from tickwheel.internal.model.job_spec import DEFAULT_MAX_LOST_LEASES

STATE_HEAD = struct.Struct("<cHIIHHdddd")
_RULES_HEAD = struct.Struct("<cHHdddIB")

SCHEDULED, WAITING, PENDING, PARKED, RETURNED, PROCESSING = b"s", b"w", b"p", b"k", b"j", b"r"
THROTTLED, PRIORITIZED, BLOCKED = b"t", b"q", b"b"
COMPLETED, DEAD, CANCELLED, SKIPPED = b"c", b"d", b"x", b"n"
ENDED = frozenset((COMPLETED, DEAD, CANCELLED, SKIPPED))
# A job with one of these is on its way to any executor of its queue.
OFFERED = frozenset((PENDING, PRIORITIZED))
STATUS_NAMES = {
    SCHEDULED: "scheduled",
    BLOCKED: "scheduled",
    WAITING: "pending",
    PENDING: "pending",
    THROTTLED: "pending",
    PRIORITIZED: "pending",
    PARKED: "pending",
    RETURNED: "pending",
    PROCESSING: "processing",
    COMPLETED: "completed",
    DEAD: "deadletter",
    CANCELLED: "cancelled",
    SKIPPED: "skipped",
}

STOP, HAS_LOG_OR_STEPS, MAY_MISFIRE, CATCH_UP, OCCURRENCE, MISSED, IN_RATE_LINE = 4, 8, 32, 64, 128, 256, 1024
SUSPENDED, HAS_WAITS, HELD_BY_WORKFLOW, HAS_DEPENDENCIES = 2048, 4096, 8192, 16384
QUARANTINED_AFTER = 2


class PackedTags(NamedTuple):
    """A job's terms in the search index, and the copy of its tags that events carry."""

    terms: str
    json: str

    def pack(self) -> bytes:
        return f"\0x{self.terms}\0g{self.json}".encode()


# Packed rules that lack these bytes have no completion webhook.
WEBHOOK_MARK = b"\0h1"


class Rules(NamedTuple):
    """What the scripts must know of a job beyond its queue and type. A job with only defaults stores none."""

    overlap: str = "allow"
    key_limit: int = 1
    max_lost_leases: int = DEFAULT_MAX_LOST_LEASES
    expires_ms: int = 0
    grace_ms: int = 0
    sla_ms: int = -1
    epoch: int = 0
    supersedes: bool = False
    key: str = ""
    schedule_id: str = ""
    idempotency_digest: str = ""
    # Only events need these two.
    schedule_name: str = ""
    timezone: str = ""
    # These are the extras, which take no room unless they are used. search/terms.py makes the tags.
    priority: int = 0
    key_rate: float | None = None
    max_wait_ms: int | None = None
    workflow_id: str | None = None
    parent_id: str | None = None
    tags: PackedTags | None = None
    has_webhook: bool = False

    def pack(self) -> bytes:
        packed = _RULES_HEAD.pack(self.overlap[0].encode(), *self[1:8]) + "\0".join(self[8:13]).encode()
        extras = self.priority or None, self.key_rate, self.max_wait_ms, self.workflow_id, self.parent_id
        for letter, value in zip("prwmf", extras, strict=True):
            if value is not None:
                packed += f"\0{letter}{value}".encode()
        if self.has_webhook:
            packed += WEBHOOK_MARK
        return packed + self.tags.pack() if self.tags else packed

    @property
    def needs_format_2(self) -> str | None:
        """Name an option that format 1 cannot hold. Tags are not one, since their copy here can be added later."""
        uses = {"priority": self.priority, "key_rate": self.key_rate, "debounce": self.overlap == "debounce"}
        uses |= {"parent_job_id": self.parent_id is not None, "completion_webhook": self.has_webhook}
        return next((name for name, value in uses.items() if value), None)


_NO_RULES = Rules()
_OVERLAPS = {name[0].encode(): name for name in ("skip", "wait", "ordered", "replace", "debounce", "allow")}


def unpack_rules(packed: bytes) -> Rules:
    if not packed:
        return _NO_RULES
    overlap, limit, max_lost, expires, grace, sla, epoch, supersedes = _RULES_HEAD.unpack_from(packed)
    key, schedule_id, digest, name, zone, *extras = packed[_RULES_HEAD.size :].decode().split("\0")
    numbers = limit, max_lost, int(expires), int(grace), int(sla), epoch, supersedes
    rules = Rules(_OVERLAPS[overlap], *numbers, key, schedule_id, digest, name, zone)
    if not extras:
        return rules
    given = {extra[0]: extra[1:] for extra in extras}
    return rules._replace(
        priority=int(given.get("p", 0)),
        key_rate=(int if given["r"].isdigit() else float)(given["r"]) if "r" in given else None,
        max_wait_ms=int(given["w"]) if "w" in given else None,
        workflow_id=given.get("m"),
        parent_id=given.get("f"),
        tags=PackedTags(given["x"], given["g"]) if "x" in given else None,
        has_webhook="h" in given,
    )


def key_in(packed_rules: bytes) -> bytes:
    return packed_rules[_RULES_HEAD.size :].partition(b"\0")[0]


class State(NamedTuple):
    status: bytes
    flags: int
    dispatch: int
    attempt: int
    retries: int
    lost: int
    due_ms: int
    first_due_ms: int
    started_ms: int
    # This is the job's score in its index. For a job that has ended, it is the time of the ending.
    at_ms: int
    lease_id: str
    worker: str
    queue_id: str
    type: str
    rules: Rules


def split_names(packed: bytes) -> list[bytes]:
    """Return the lease id, worker, queue id and type in a packed state, and then its rules."""
    return packed[STATE_HEAD.size :].split(b"\0", 4)


def unpack_state(packed: bytes) -> State:
    status, flags, dispatch, attempt, retries, lost, due, first_due, started, at = STATE_HEAD.unpack_from(packed)
    lease, worker, queue_id, kind, rules = split_names(packed)
    return State(
        status,
        flags,
        dispatch,
        attempt,
        retries,
        lost,
        int(due),
        int(first_due),
        int(started),
        abs(int(at)),
        lease.decode(),
        worker.decode(),
        queue_id.decode(),
        kind.decode(),
        unpack_rules(rules),
    )


class LogEntry(NamedTuple):
    event: str
    at_ms: int
    attempt: int
    worker: str
    started_ms: int
    details: dict[str, Any]


def unpack_log_entry(packed: bytes) -> LogEntry:
    event, at, attempt, worker, started, details = msgpack.unpackb(packed)
    return LogEntry(event, at, attempt, worker, started, details or {})


def is_overdue(state: State, now_ms: float) -> bool:
    """Return whether a dispatcher should have taken the job seconds ago. lua_lib/backlog.lua has the same rule."""
    return state.status == SCHEDULED and state.at_ms // 1000 < now_ms // 1000 - 2
