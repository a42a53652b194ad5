"""Recording outcomes. Those that come in during a shard's call, or just after it, go together in its next."""

import logging
from collections import Counter
from collections.abc import Awaitable, Callable, Mapping, Sequence
from functools import partial

from tickwheel.internal.model.outcomes import Outcome
from tickwheel.internal.runtime.lifecycle import Lifecycle
from tickwheel.internal.runtime.loops import Alarm, persist
from tickwheel.internal.store import Store
from tickwheel.internal.store.jobs.attempts import Claimed, Handoff, Refused
from tickwheel_executor.attempt import Attempt
from tickwheel_executor.log_sender import LogSender

log = logging.getLogger(__name__)

# A call costs as much as thirty outcomes, so outcomes are gathered for this long, or until there are
# `_ENOUGH_OUTCOMES`.
_GATHER_SECONDS = 0.02
_ENOUGH_OUTCOMES = 200
_MOST_OUTCOMES = 1000
_MOST_BYTES = 4 * 1024 * 1024
_FAILURE_BYTES = 16_384


Finish = Callable[[Handoff | None], Awaitable[tuple[Refused, Claimed]]]


async def finish_plainly(finish: Finish, handoff: Handoff | None = None) -> Refused:
    """Repeat the call until Redis answers. It claims nothing."""
    return (await persist("recording outcomes", partial(finish, handoff and handoff._replace(most=0))))[0]


class Finisher:
    def __init__(self, store: Store, lifecycle: Lifecycle, on_recorded: Callable[[Sequence[Attempt]], None]) -> None:
        self._store = store
        self._lifecycle = lifecycle
        self._on_recorded = on_recorded
        self.logs = LogSender(store, lifecycle)
        # This makes a call that has outcomes of jobs with keys, and may add a handoff to it.
        self.finish_holders: Callable[[Finish, list[Attempt]], Awaitable[Refused]] = lambda finish, _: finish_plainly(
            finish
        )
        self._waiting: dict[int, tuple[list[Attempt], list[Outcome], Alarm]] = {}

    def add(self, shard: int, outcomes: Mapping[Attempt, Outcome]) -> None:
        if (waiting := self._waiting.get(shard)) is None:
            waiting = self._waiting[shard] = [], [], Alarm()
            self._lifecycle.spawn("finish", self._record_waiting(shard))
        attempts, their_outcomes, alarm = waiting
        attempts.extend(outcomes)
        their_outcomes.extend(outcomes.values())
        # The outcome of a job with a key or a workflow is sent at once, because another job may be waiting for it.
        bodies = (each.delivery.body for each in outcomes)
        if len(attempts) >= _ENOUGH_OUTCOMES or any("key" in body or "member" in body for body in bodies):
            alarm.ring()

    async def _record_waiting(self, shard: int) -> None:
        attempts, outcomes, alarm = self._waiting[shard]
        while attempts:
            count = _batch_size(outcomes)
            await self._record(shard, attempts[:count], outcomes[:count])
            del attempts[:count], outcomes[:count]
            await alarm.sleep(0 if len(attempts) >= _ENOUGH_OUTCOMES else _GATHER_SECONDS)
        del self._waiting[shard]

    async def _record(self, shard: int, attempts: list[Attempt], outcomes: list[Outcome]) -> None:
        # Lines go first, since they need the lease, and whoever sees the outcome must find them all.
        if with_logs := [each for each in attempts if each.log]:
            await self.logs.send_the_rest(shard, with_logs)
        ids, leases = [each.delivery.id for each in attempts], [each.lease.id for each in attempts]
        finish = partial(self._store.attempts.finish_and_claim, shard, ids, leases, outcomes)
        holders = [each for each in attempts if each.delivery.holds_key]
        refused = await (self.finish_holders(finish, holders) if holders else finish_plainly(finish))
        kinds = ["completed" if outcome is True else outcome["kind"] for outcome in outcomes]
        if lost := [place for place, why in refused.items() if why == "lost"]:
            for place in lost:
                log.warning("the outcome came after its lease had run out", extra=attempts[place].about)
                kinds[place] = "lost"
            await self._excuse(shard, [attempts[place] for place in lost])
        for (queue, kind), count in Counter(zip([each.lease.queue for each in attempts], kinds, strict=True)).items():
            queue.outcomes[kind].inc(count)
        self._on_recorded(attempts)

    async def _excuse(self, shard: int, lost: list[Attempt]) -> None:
        """To Redis, an executor that could not reach it looked dead."""
        if cut_off := [each.delivery for each in lost if each.lease.is_cut_off or each.stop_reason == "outage"]:
            await persist("recording outcomes", partial(self._store.attempts.excuse, shard, cut_off))


def _batch_size(outcomes: list[Outcome]) -> int:
    size = 0
    for count, outcome in enumerate(outcomes[:_MOST_OUTCOMES], 1):
        if outcome is not True:
            size += len(outcome["result"]) if "result" in outcome else _FAILURE_BYTES
            if size > _MOST_BYTES:
                return count
    return min(len(outcomes), _MOST_OUTCOMES)
