"""A job's packed state and rules, as lua_lib/jobs.lua and lua_lib/job_rules.lua lay them out."""

import struct
from typing import Any, NamedTuple

import msgpack

from tickwheel.internal.model.job_spec import DEFAULT_MAX_LOST_LEASES

STATE_HEAD = struct.Struct("<cHIIHHdddd")
_RULES_HEAD = struct.Struct("<cHHdddIB")

SCHEDULED, WAITING, PENDING, PARKED, RETURNED, PROCESSING = b"s", b"w", b"p", b"k", b"j", b"r"
COMPLETED, DEAD, CANCELLED, SKIPPED = b"c", b"d", b"x", b"n"
ENDED = frozenset((COMPLETED, DEAD, CANCELLED, SKIPPED))
STATUS_NAMES = {
    SCHEDULED: "scheduled",
    WAITING: "pending",
    PENDING: "pending",
    PARKED: "pending",
    RETURNED: "pending",
    PROCESSING: "processing",
    COMPLETED: "completed",
    DEAD: "deadletter",
    CANCELLED: "cancelled",
    SKIPPED: "skipped",
}

STOP, MAY_MISFIRE, CATCH_UP, OCCURRENCE, MISSED = 4, 32, 64, 128, 256
QUARANTINED_AFTER = 2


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

    def pack(self) -> bytes:
        head = _RULES_HEAD.pack(self.overlap[0].encode(), *self[1:8])
        return head + "\0".join(self[8:]).encode()


_NO_RULES = Rules()
_OVERLAPS = {name[0].encode(): name for name in ("skip", "wait", "ordered", "replace", "allow")}


def unpack_rules(packed: bytes) -> Rules:
    if not packed:
        return _NO_RULES
    overlap, limit, max_lost, expires, grace, sla, epoch, supersedes = _RULES_HEAD.unpack_from(packed)
    names = packed[_RULES_HEAD.size :].decode().split("\0")
    return Rules(_OVERLAPS[overlap], limit, max_lost, int(expires), int(grace), int(sla), epoch, supersedes, *names)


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
