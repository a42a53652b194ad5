"""The counters that are made from events: their names, their fields, and bounded ways to read them.

activity:TENANT:STEP     a counter, or a bucket of lateness -> count, for ten seconds; also a sample of the backlog
types:TENANT:DAY         "TYPE<tab>COUNTER" -> count, for a UTC day
schedules:TENANT:MONTH   "NAME<tab>COUNTER" -> count, for a month in the schedule's own time zone
sla:TENANT:MINUTE        "TENANT<tab>NAME" -> a schedule's missed SLAs; under the tenant *, everyone's
lost-jobs:WORKER         a job's id -> the leases of it that the worker lost
"""

from collections import Counter
from collections.abc import AsyncIterator, Sequence
from typing import NamedTuple

from tickwheel.internal.store.redis.shards import Shards

STEP_MS, MINUTE_MS, DAY_MS = 10_000, 60_000, 86_400_000
ACTIVITY_STEPS = 90
KEEP_ACTIVITY_MS = (ACTIVITY_STEPS + 6) * STEP_MS
# This is counted from a month's first day, so that the whole month is still there 13 months after its last day.
KEEP_TOTALS_MS = 14 * 31 * DAY_MS
SLA_MINUTES = 60
KEEP_SLA_MS = (SLA_MINUTES + 1) * MINUTE_MS
MOST_SLA_MISSES = 100
EVERY_TENANT = "*"
KEEP_LOST_JOBS_MS = 20 * MINUTE_MS

# Bucket n holds lateness from bound n - 1 up to but not including bound n. The last bound is about 25 days.
LATENESS_BOUNDS_MS = sorted({round(2 ** (half / 2)) for half in range(63)})

_SCAN_FIELDS = 1000


def activity_counters(tenant: str, step: int) -> str:
    return f"activity:{tenant}:{step}"


def type_counters(tenant: str, day: int) -> str:
    return f"types:{tenant}:{day}"


def schedule_counters(tenant: str, month: str) -> str:
    return f"schedules:{tenant}:{month}"


def sla_counters(tenant: str, minute: int) -> str:
    return f"sla:{tenant}:{minute}"


def lost_job_counters(worker: str) -> str:
    return f"lost-jobs:{worker}"


class MissedSla(NamedTuple):
    tenant: str
    schedule: str
    times: int
    last_minute_ms: int


async def scan_counters(shards: Shards, names: Sequence[str]) -> AsyncIterator[tuple[str, int]]:
    """Yield every field of the named sets of counters, shard by shard, in calls that stay small."""
    firsts = await shards.sweep_all("events/scan_counters", names=names, count=_SCAN_FIELDS // 4, place=1, cursor="0")
    for shard, (parts, place, cursor) in enumerate(firsts):
        seen: set[tuple[int, bytes]] = set()  # a scan can return a field twice
        while True:
            for number, flat in parts:
                for field, count in zip(flat[::2], flat[1::2], strict=True):
                    if (number, field) not in seen:
                        seen.add((number, field))
                        yield field.decode(), int(count)
            if place > len(names):
                break
            parts, place, cursor = await shards.run(
                "events/scan_counters", shard, names=names, count=_SCAN_FIELDS, place=place, cursor=cursor
            )


async def recent_sla_misses(shards: Shards, tenant: str, now_ms: int) -> list[MissedSla]:
    """Return up to 100 schedules that missed an SLA in the last hour, latest first."""
    minutes = [now_ms // MINUTE_MS - age for age in range(SLA_MINUTES + 1)]
    names = [sla_counters(tenant, minute) for minute in minutes]
    times: Counter[bytes] = Counter()
    latest: dict[bytes, int] = {}
    # A schedule has a field in each minute in which it missed, so this is more than 100.
    replies = await shards.sweep(
        "events/scan_counters", shards.all, names=names, count=5 * MOST_SLA_MISSES, place=1, cursor="0"
    )
    for parts, _, _ in replies.values():
        for place, flat in parts:
            for field, count in zip(flat[::2], flat[1::2], strict=True):
                times[field] += int(count)
                latest[field] = max(latest.get(field, 0), minutes[place - 1])
    found = []
    for field in sorted(latest, key=lambda field: (-latest[field], field))[:MOST_SLA_MISSES]:
        owner, _, schedule = field.decode().partition("\t")
        found.append(MissedSla(owner, schedule, times[field], latest[field] * MINUTE_MS))
    return found
