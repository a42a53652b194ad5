"""Deciding a schedule's next jobs, and what becomes of late ones. These functions are handed the time."""

import math
from typing import Any

from tickwheel.internal.model.settings import Settings
from tickwheel.internal.store.jobs.state import CATCH_UP, MAY_MISFIRE, OCCURRENCE
from tickwheel.internal.store.schedules.stored_schedule import SHORTEST_LEAD_MS, StoredSchedule, look_at
from tickwheel.internal.timing import Occurrence

_HORIZON_MS = 2 * SHORTEST_LEAD_MS
_MOST_PER_LOOK = 100
_MOST_BYTES_PER_LOOK = 4 * 1024 * 1024

# This is the due time and id of a stored job that is past its grace.
Late = tuple[int, str]


def needs_verdict(schedule: StoredSchedule, now_ms: int) -> bool:
    if schedule.has_returned:
        return True
    late_until_ms = _late_until(schedule, now_ms)
    if schedule.plan.cursor_ms >= late_until_ms:
        return False
    first = schedule.next_after(schedule.plan.cursor_ms)
    return first is not None and first.at_ms <= late_until_ms


def decide(schedule: StoredSchedule, now_ms: int, late: list[Late] | None, settings: Settings) -> dict[str, Any]:
    """Return a decision for plan.lua. `late` is None unless the schedule needs a verdict."""
    plan, cursor_ms = schedule.plan, schedule.plan.cursor_ms
    verdict, making, look_at_ms = None, [], None
    room = max(1, _MOST_BYTES_PER_LOOK // (len(schedule.raw_spec) + 1))
    if late is not None:
        verdict, catch_ups = _judge(schedule, now_ms, late)
        making = [(each, OCCURRENCE | CATCH_UP) for each in catch_ups[:room]]
        cursor_ms = max(cursor_ms, _late_until(schedule, now_ms))
        if len(catch_ups) > room:
            # The others are still late at the next look, which comes at once, and are fewer than the rule allows.
            cursor_ms, look_at_ms = catch_ups[room - 1].at_ms, now_ms

    while look_at_ms is None and not plan.paused and (occurrence := schedule.next_after(cursor_ms)):
        due_ms = occurrence.at_ms + plan.jitter_ms
        look_ms = look_at(schedule.id, due_ms, cursor_ms + plan.jitter_ms)
        if (look_ms > now_ms and due_ms > now_ms + _HORIZON_MS) or len(making) >= min(room, _MOST_PER_LOOK):
            look_at_ms = look_ms
            break
        # An occurrence that was within its grace at a verdict cannot misfire again, however late it then starts.
        is_judged = verdict is not None and due_ms <= now_ms
        making.append((occurrence, OCCURRENCE if is_judged else OCCURRENCE | MAY_MISFIRE))
        cursor_ms = occurrence.at_ms

    make: list[Any] = []
    for occurrence, flags in making:
        own_body = schedule.is_templated and schedule.body(occurrence, settings)
        make += occurrence.at_ms, occurrence.at_ms + plan.jitter_ms, flags, own_body
    return {
        "id": schedule.id,
        "plan": schedule.raw_plan,
        "look_at": look_at_ms,
        "cursor": cursor_ms,
        "keep": schedule.rows_to_keep(settings),
        "queue_id": plan.queue_id,
        "type": schedule.spec.job_type,
        "rules": schedule.rules(),
        "body": schedule.body(making[0][0], settings) if making and not schedule.is_templated else b"",
        "make": make,
        "verdict": verdict,
    }


def _judge(schedule: StoredSchedule, now_ms: int, late: list[Late]) -> tuple[dict[str, Any], list[Occurrence]]:
    """Apply the misfire rule once, over the late jobs and the late times that have no job yet."""
    spec, plan, late_until_ms = schedule.spec, schedule.plan, _late_until(schedule, now_ms)
    allowed = 0 if plan.paused else {"skip": 0, "latest": 1, "all": spec.misfire_limit}[spec.misfire]
    unmade_from_ms = late_until_ms if plan.paused else plan.cursor_ms
    catch_ups = spec.last_between(unmade_from_ms, late_until_ms, plan.created_ms, allowed)
    # A job that was due before the last verdict is not offered a second catch-up.
    candidates = [id for due_ms, id in late if due_ms >= plan.judged_ms]
    run = candidates[max(0, len(candidates) - (allowed - len(catch_ups))) :]
    reason = f"it was found more than {spec.misfire_grace_seconds:g} s late, and misfire is {spec.misfire!r}"
    verdict = {
        "judged": late_until_ms + plan.jitter_ms + 1,
        "run": run,
        "miss": sorted({id for _, id in late} - set(run)),
        **schedule.missed(unmade_from_ms, catch_ups[0].at_ms - 1 if catch_ups else late_until_ms, reason),
    }
    return verdict, catch_ups


def _late_until(schedule: StoredSchedule, now_ms: int) -> int:
    """Return the latest nominal time that is past its grace."""
    return now_ms - math.ceil(schedule.spec.misfire_grace_seconds * 1000) - schedule.plan.jitter_ms - 1
