"""The kinds of job in the workload, and how common each is."""

import math
import random
from datetime import UTC, datetime
from typing import Any, NamedTuple

from loadtest.chaos.http_worker import QUEUE
from loadtest.chaos.ledger import now
from loadtest.chaos.notes import Accepted

HANDLERS = ("async", "thread", "process", "command", "http")
LONG_SECONDS = (120, 180)
_FOR_THE_HANDLER = ("seconds", "until", "failures", "ignores_stop", "answers", "wait")
_KEYS = 40
_RETRY_SECONDS = 0.3
# These are shares of ten thousand.
_SHARES = {
    "bunched": 5000,
    "lined up": 1000,
    "delayed": 1600,
    "immediate": 1400,
    "intake": 200,
    "retried": 150,
    "doomed": 10,
    "cancelled": 40,
    "once": 50,
    "wait": 250,
    "ordered": 200,
    "skip": 55,
    "replace": 40,
    "slow": 5,
}
_SHARES_IN_FORMAT_2 = {"prioritized": 600, "rated": 100, "debounce": 100}


class Submission(NamedTuple):
    """A job to send, and what to note once it is acknowledged."""

    kind: str
    fields: dict[str, Any]
    note: Accepted


def submission(
    kind: str, number: int, *, handler: str = "async", due: float = 0, ends: str = "completed", **details: Any
) -> Submission:
    """`details` are fields of the job, but for `is_held` and those that a handler reads from its payload."""
    is_held = details.pop("is_held", False)
    payload = {"number": number} | {name: details.pop(name) for name in _FOR_THE_HANDLER if name in details}
    fields = {"type": handler, "payload": payload, **details}
    if due := math.ceil(due * 1000) / 1000:
        fields["scheduled_at"] = as_text(due)
    if handler == "http":
        fields["queue_name"] = QUEUE
    if payload.get("failures"):
        fields["backoff"] = {"kind": "fixed", "delay_seconds": _RETRY_SECONDS}
    if "until" in payload:
        # However many faults a long job meets, it is not to be given up.
        fields["max_lost_leases"] = 100
    key, overlap, limit = fields.get("key", ""), fields.get("overlap", "allow"), fields.get("key_limit", 1)
    is_long, runs_once = "until" in payload, fields.get("max_lost_leases") == 0
    note = Accepted(number, "", 0, due, ends, key, overlap, limit, _RETRY_SECONDS, is_long, runs_once)
    note = note._replace(key_rate=fields.get("key_rate", 0), is_held=is_held)
    return Submission(kind, fields, note)


def as_text(at: float) -> str:
    return datetime.fromtimestamp(at, UTC).isoformat(timespec="milliseconds")


def random_submissions(rng: random.Random, numbers: list[int], has_format_2: bool) -> list[Submission]:
    shares = _SHARES | (_SHARES_IN_FORMAT_2 if has_format_2 else {})
    kinds = rng.choices(list(shares), list(shares.values()), k=len(numbers))
    return [_random_job(rng, kind, number) for kind, number in zip(kinds, numbers, strict=True)]


def costly_job(rng: random.Random, handler: str, number: int) -> Submission:
    """Return a short job for a handler that costs a process or a request. Half share a key with other kinds."""
    details: dict[str, Any] = {"seconds": rng.uniform(0, 0.5), "failures": int(rng.random() < 0.1)}
    if rng.random() < 0.5:
        details |= {"key": f"wait-{3 * rng.randrange(2)}", "overlap": "wait"}
    return submission("costly", number, handler=handler, **details)


def waiting_handler(rng: random.Random) -> str:
    """Choose among the kinds of handler that can wait. A worker process is costly, and so is rare."""
    return rng.choices(("async", "thread", "process"), (12, 7, 1))[0]


def key_holder_and_next(handler: str, numbers: tuple[int, int], **details: Any) -> list[Submission]:
    """Return a keyed job, and another that waits for its key, and so shows whether the key passes on too soon."""
    keyed: dict[str, Any] = {"key": f"held-{numbers[0]}", "overlap": "wait"}
    holder = submission("holder", numbers[0], handler=handler, **keyed, **details)
    return [holder, submission("next", numbers[1], due=now() + 1, seconds=0.1, **keyed)]


def _random_job(rng: random.Random, kind: str, number: int) -> Submission:
    due, place = now() + rng.uniform(0.05, 3), rng.randrange(_KEYS)
    handler = "thread" if rng.random() < 0.25 else "async"
    keyed: dict[str, Any] = {"key": f"{kind}-{place}", "overlap": kind, "seconds": rng.uniform(0, 0.1)}
    details: dict[str, Any]
    match kind:
        case "bunched":
            # These fall due together on whole seconds, as the jobs of schedules do.
            return submission(kind, number, due=math.ceil(due))
        case "delayed":
            return submission(kind, number, due=due)
        case "intake":
            details = {"due": due, "idempotency_key": f"intake-{number}"}
        case "retried":
            details = {"failures": rng.randint(1, 2)}
        case "doomed":
            details = {"failures": 1000, "max_retries": 1, "ends": "deadlettered"}
        case "cancelled":
            # The job falls due about when its cancel arrives, so that the two race.
            details = {"due": now() + rng.uniform(0, 0.3), "seconds": 0.1, "ends": "completed cancelled"}
        case "once":
            details = {"seconds": rng.uniform(0, 1), "max_lost_leases": 0}
        case "wait":
            # These jobs fall due on whole seconds, so that they contend for their keys.
            details = keyed | {"due": math.ceil(due), "key_limit": 1 + place % 3}
        case "ordered":
            details = keyed | {"failures": int(rng.random() < 0.1)}
        case "lined up":
            # Each second these form long lines, in which most jobs start by a handoff.
            details = {"key": f"line-{place % 2}", "overlap": "ordered", "due": math.ceil(now()) + 1, "seconds": 0.01}
        case "skip" | "replace":
            ends = "completed skipped" if kind == "skip" else "completed cancelled"
            details = keyed | {"due": due, "ends": ends, "key": f"{kind}-{place % 4}"}
        case "prioritized":
            details = {"due": math.ceil(due), "priority": rng.randint(-2, 2), "failures": int(rng.random() < 0.02)}
            if rng.random() < 0.1:
                details |= keyed | {"key": f"wait-{3 * (place // 3)}", "overlap": "wait"}
        case "rated":
            details = {"key": f"rated-{place % 8}", "overlap": rng.choice(["allow", "wait"]), "key_rate": 5}
        case "debounce":
            # A job has one type, and no submit asks for an earlier time than the one before.
            return submission(kind, number, due=now() + 0.3, **keyed | {"key": f"debounce-{place % 4}"})
        case "slow":
            details = keyed | {"seconds": rng.uniform(1, 5), "overlap": "wait"}
        case _:
            # The job runs for long enough that a fault finds some running.
            details = {"seconds": rng.uniform(0, 0.3)}
    return submission(kind, number, handler=handler, **details)
