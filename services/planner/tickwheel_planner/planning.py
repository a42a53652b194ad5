"""Making the occurrences of the schedules on the shards that this planner owns."""

import logging
from collections.abc import Callable, Collection
from contextlib import suppress
from typing import Any

from tickwheel.internal.store import Store
from tickwheel.internal.store.jobs.limits import over_limit
from tickwheel.internal.store.schedules.stored_schedule import EDIT_STEP, Damaged, StoredSchedule
from tickwheel_planner import metrics
from tickwheel_planner.occurrences import Late, decide, needs_verdict

log = logging.getLogger(__name__)

_BATCH = 200
# This can be long, because hints wake the planner sooner, and so does each renewal of the shards' leases.
_POLL_SECONDS = 60.0
# Occurrences are made seconds ahead, so waiting a moment for a fuller batch makes none late.
_GATHER_SECONDS = 0.25
_MOST_WRITES = 1000
_MOST_BYTES = 4 * 1024 * 1024
_DAMAGE_RETRY_MS = 60_000
_OUTBOX_RETRY_MS = 2000


class Planning:
    def __init__(self, store: Store, shards: Callable[[], Collection[int]]) -> None:
        self._store = store
        self._shards = shards
        # This says when to try again on each shard whose outbox is full.
        self._held_until: dict[int, float] = {}

    async def run_once(self) -> float:
        clock, pause = self._store.clock, _POLL_SECONDS
        for shard, wanted_ms in (await self._store.schedules.next_looks(self._shards())).items():
            look_ms = max(wanted_ms, self._held_until.get(shard, 0))
            if look_ms > clock.now():
                pause = min(pause, max(_GATHER_SECONDS, clock.seconds_until(look_ms)))
            else:
                pause = min(pause, 0 if await self.plan_shard(shard) else _GATHER_SECONDS)
        return pause

    async def plan_shard(self, shard: int) -> bool:
        """Plan one batch. Returns whether more schedules may be waiting."""
        schedules = self._store.schedules
        batch, now_ms, _ = await schedules.unplanned(shard, _BATCH)
        failures = await self._store.unstarted_runs.remake([each for each in batch if _may_be_outdated(each)])
        late = await schedules.late_occurrences(shard, [each.id for each in batch if _needs_verdict(each, now_ms)])
        decisions, writes, size = [], 0, 0
        for schedule in batch:
            if schedule.id in failures:
                decision = _damaged(schedule, now_ms, failures[schedule.id])
            else:
                decision = self._decide(schedule, now_ms, late.get(schedule.id))
            decisions.append(decision)
            jobs, verdict = len(decision.get("make", ())) // 4, decision.get("verdict")
            writes += jobs + (len(verdict["times"]) + len(verdict["miss"]) if verdict else 0)
            size += jobs * len(schedule.raw_spec)
            if writes >= _MOST_WRITES or size >= _MOST_BYTES or schedule is batch[-1]:
                if not await self._carry_out(shard, decisions):
                    return False
                decisions, writes, size = [], 0, 0
        return len(batch) == _BATCH or bool(late)

    async def _carry_out(self, shard: int, decisions: list[dict[str, Any]]) -> bool:
        if (done := await self._store.schedules.carry_out(shard, decisions)) is None:
            if shard not in self._held_until:
                log.warning("the schedules of shard %d wait: %s", shard, over_limit(b"backlog"))
            self._held_until[shard] = self._store.clock.now() + _OUTBOX_RETRY_MS
            return False
        self._held_until.pop(shard, None)
        metrics.SCHEDULES_PLANNED.inc(done)
        return True

    def _decide(self, schedule: StoredSchedule, now_ms: int, late: list[Late] | None) -> dict[str, Any]:
        try:
            return decide(schedule, now_ms, late, self._store.settings)
        except Exception as error:
            # Whatever is wrong with one schedule, the others must not stop.
            return _damaged(schedule, now_ms, error)


def _damaged(schedule: StoredSchedule, now_ms: int, error: Exception) -> dict[str, Any]:
    if schedule.raw_plan:
        log.error("the schedule %s is damaged and makes no jobs: %s", schedule.id, error)
        metrics.SCHEDULES_DAMAGED.inc()
    damage = str(error) or repr(error)
    return {"id": schedule.id, "plan": schedule.raw_plan, "damage": damage, "look_at": now_ms + _DAMAGE_RETRY_MS}


def _may_be_outdated(schedule: StoredSchedule) -> bool:
    """Return whether its jobs may be of an earlier version: some were returned, or it has made none since an edit."""
    with suppress(Damaged):
        plan = schedule.plan
        return schedule.has_returned or (plan.epoch >= EDIT_STEP and plan.cursor_ms <= plan.floor_ms)
    return False


def _needs_verdict(schedule: StoredSchedule, now_ms: int) -> bool:
    with suppress(Exception):  # it is reported when the decision fails in the same way
        return needs_verdict(schedule, now_ms)
    return False
