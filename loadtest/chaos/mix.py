"""The kinds of job in the workload, and how common each is."""

import math
import random
from datetime import UTC, datetime
from typing import Any, NamedTuple

from loadtest.chaos.ledger import Accepted, now

_KEYS = 40
_RETRY_SECONDS = 0.3
# These are shares of ten thousand.
_SHARES = {
    "delayed": 7400,
    "immediate": 1500,
    "intake": 200,
    "retried": 200,
    "doomed": 10,
    "cancelled": 40,
    "wait": 300,
    "ordered": 245,
    "skip": 60,
    "replace": 40,
    "long": 5,
}


class Order(NamedTuple):
    """A job to send, and what to note once it is acknowledged."""

    kind: str
    fields: dict[str, Any]
    note: Accepted


def random_orders(rng: random.Random, numbers: list[int]) -> list[Order]:
    kinds = rng.choices(list(_SHARES), list(_SHARES.values()), k=len(numbers))
    return [_random_order(rng, kind, number) for kind, number in zip(kinds, numbers, strict=True)]


def order(kind: str, number: int, *, delay: float = 0, ends: str = "completed", **details: Any) -> Order:
    """`seconds` and `failures` are for the handler. Other details are fields of the job."""
    payload = {"number": number} | {name: details.pop(name) for name in ("seconds", "failures") if name in details}
    # However many faults a job meets, it is not to be given up.
    fields = {"type": "work", "payload": payload, "max_lost_leases": 100, **details}
    due = math.ceil((now() + delay) * 1000) / 1000 if delay else 0
    if due:
        fields["scheduled_at"] = datetime.fromtimestamp(due, UTC).isoformat(timespec="milliseconds")
    if payload.get("failures"):
        fields["backoff"] = {"kind": "fixed", "delay_seconds": _RETRY_SECONDS}
    key, overlap, limit = fields.get("key", ""), fields.get("overlap", "allow"), fields.get("key_limit", 1)
    return Order(kind, fields, Accepted(number, "", 0, due, ends, key, overlap, limit, _RETRY_SECONDS))


def _random_order(rng: random.Random, kind: str, number: int) -> Order:
    delay, place = rng.uniform(0.05, 3), rng.randrange(_KEYS)
    keyed: dict[str, Any] = {"key": f"{kind}-{place}", "overlap": kind, "seconds": rng.uniform(0, 0.1)}
    match kind:
        case "delayed":
            return order(kind, number, delay=delay)
        case "intake":
            return order(kind, number, delay=delay, idempotency_key=f"intake-{number}")
        case "retried":
            return order(kind, number, failures=rng.randint(1, 2))
        case "doomed":
            return order(kind, number, failures=1000, max_retries=1, ends="deadlettered")
        case "cancelled":
            # The job falls due about when its cancel arrives, so that the two race.
            return order(kind, number, delay=delay / 10, seconds=0.1, ends="completed cancelled")
        case "wait":
            # These jobs fall due on whole seconds, so that they contend for their keys.
            bunched = math.ceil(now() + delay) - now()
            return order(kind, number, delay=bunched, key_limit=1 + place % 3, **keyed)
        case "ordered":
            return order(kind, number, failures=int(rng.random() < 0.1), **keyed)
        case "skip" | "replace":
            ends = "completed skipped" if kind == "skip" else "completed cancelled"
            return order(kind, number, delay=delay, ends=ends, **keyed | {"key": f"{kind}-{place % 4}"})
        case "long":
            return order(kind, number, seconds=rng.uniform(1, 5), key=f"long-{place}", overlap="wait")
    # The job runs for long enough that a fault finds some running.
    return order(kind, number, seconds=rng.uniform(0, 0.3))
