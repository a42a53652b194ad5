"""The runs of a schedule that an operator asks for: triggers and backfills."""

from collections.abc import Awaitable, Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

from tickwheel.errors import Conflict, InvalidInput
from tickwheel.internal.model.fields import format_utc
from tickwheel.internal.store.cluster.tables import Action
from tickwheel.internal.store.ids import id_tail, shard_of
from tickwheel.internal.store.jobs.limits import limit_arguments, over_limit
from tickwheel.internal.store.redis.shards import Shards
from tickwheel.internal.store.schedules.stored_schedule import StoredSchedule
from tickwheel.internal.timing import Occurrence

MOST_BACKFILLED = 1000
# This callback is told how many jobs are about to be made, and raises to refuse them. It is not called for a repeated
# request.
Admit = Callable[[int], Awaitable[None]]


class Run(NamedTuple):
    scheduled_ms: int
    # This is None for a time that a backfill left out.
    job_id: str | None


class ScheduleRuns:
    """Each method returns None if the schedule has changed since it was read. `request` makes it safe to repeat."""

    def __init__(self, shards: Shards) -> None:
        self._shards = shards

    async def trigger(
        self,
        schedule: StoredSchedule,
        actor: str,
        scheduled_ms: int | None = None,
        request: str | None = None,
        admit: Admit | None = None,
    ) -> Run | None:
        now_ms = int(self._shards.clock.now())
        if scheduled_ms is None:
            occurrence = Occurrence(now_ms, now_ms)
        elif scheduled_ms > now_ms:
            raise InvalidInput("scheduled_at: is the past time to run again, so it cannot be in the future")
        else:
            occurrence = schedule.occurrence_at(scheduled_ms)
        event = _action("schedule_triggered", schedule, actor, scheduled_at=occurrence.at_ms)
        runs = await self._run(
            schedule, [occurrence], admit, with_sla=scheduled_ms is None, event=event, request=request
        )
        return runs[0] if runs else None

    async def backfill(
        self,
        schedule: StoredSchedule,
        from_ms: int,
        to_ms: int,
        force: bool,
        actor: str,
        request: str | None = None,
        admit: Admit | None = None,
    ) -> list[Run] | None:
        spec, anchor_ms = schedule.spec, schedule.plan.created_ms
        if to_ms < from_ms:
            raise InvalidInput("to: is before from; swap them")
        to_ms = min(to_ms, int(self._shards.clock.now()))
        if spec.every_seconds and anchor_ms >= from_ms:
            # An interval counts from its creation, so to reach before that it is counted back in whole steps.
            step_ms = spec.every_seconds * 1000
            anchor_ms -= ((anchor_ms - from_ms) // step_ms + 1) * step_ms
        occurrences = spec.last_between(from_ms - 1, to_ms, anchor_ms, MOST_BACKFILLED + 1)
        if len(occurrences) > MOST_BACKFILLED:
            raise InvalidInput(f"one backfill makes at most {MOST_BACKFILLED:,} runs; split the range")
        if len(occurrences) * len(schedule.raw_spec) > self._shards.settings.max_request_bytes:
            raise InvalidInput("these runs' payloads are together past TICKWHEEL_MAX_REQUEST_BYTES; split the range")
        event = _action("schedule_backfilled", schedule, actor, range=f"{format_utc(from_ms)}/{format_utc(to_ms)}")
        return await self._run(
            schedule, occurrences, admit, with_sla=False, event=event, request=request, backfill=True, force=force
        )

    async def _run(
        self,
        schedule: StoredSchedule,
        occurrences: Sequence[Occurrence],
        admit: Admit | None,
        *,
        with_sla: bool,
        **args: Any,
    ) -> list[Run] | None:
        settings, shard = self._shards.settings, shard_of(schedule.id)
        run = partial(
            self._shards.run_durably,
            "schedules/run",
            shard,
            id=schedule.id,
            version=schedule.plan.version,
            queue_id=schedule.plan.queue_id,
            type=schedule.spec.job_type,
            rules=schedule.rules(with_sla=with_sla),
            keep=schedule.rows_to_keep(settings),
            id_tail=id_tail(shard),
            **limit_arguments(settings),
            **args,
        )
        runs = [(each.at_ms, schedule.body(each, settings)) for each in occurrences]
        if admit:
            count = await run(runs=[(at_ms,) for at_ms, _ in runs], count_only=True)
            if isinstance(count, int) and count:
                await admit(count)
        reply = await run(runs=runs)
        if reply == b"stale":
            return None
        if reply in (b"backlog", b"no_room"):
            raise over_limit(reply)
        if reply == b"trimmed":
            raise Conflict(
                f"from: times up to {format_utc(schedule.plan.trimmed_ms)} have left the history, so it is not known "
                "whether they ran; start later, or set force to run them regardless"
            )
        return [Run(at_ms, id.decode() if id else None) for at_ms, id in reply]


def _action(event: str, schedule: StoredSchedule, actor: str, **details: Any) -> Action:
    about = {"tenant": schedule.tenant, "schedule": schedule.spec.name, "schedule_id": schedule.id, "actor": actor}
    return Action(event, about | details)
