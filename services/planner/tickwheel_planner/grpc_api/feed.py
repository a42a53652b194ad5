"""One queue's jobs, on their way down a stream to one worker.

A job is leased before it is sent, so a feed claims only what its worker has room for. A claim is never cancelled,
since its jobs would then be leased to nobody. A feed that has ended hands back whatever its last claim brings.
"""

import asyncio
import time
from collections.abc import Awaitable, Callable, Coroutine, Mapping, Sequence
from contextlib import suppress
from functools import lru_cache
from typing import Any

from tickwheel.errors import TickwheelError, Unavailable
from tickwheel.internal.model.delivery import Delivery
from tickwheel.internal.runtime.loops import RETRY_SECONDS, Alarm
from tickwheel.internal.store.jobs import state as states
from tickwheel.internal.store.jobs.stored_jobs import StoredJob, batches_by_shard
from tickwheel_planner import metrics
from tickwheel_planner.grpc_api import conversions, messages
from tickwheel_planner.grpc_api.calls import Call
from tickwheel_planner.remote_jobs import AttemptId, Lease, Watched
from tickwheel_planner.worker_requests import Claim

MOST_JOBS = 1000
_MOST_CLAIMED = 500
_BATCH_BYTES = 64 * 1024
_WAIT_SECONDS = 20
_ANNOUNCE_SECONDS = 30
_FIRST_LOOK_SECONDS = 0.05
# A worker whose stream has gone may still be alive, so it has this long to report or renew by another call.
_LAST_CHANCE_MS = 2000
_NOT_SENT = "its worker's stream ended before it was sent"
# Jobs that are claimed together mostly have the same state.
_unpack_state = lru_cache(maxsize=16)(states.unpack_state)


class Feed:
    def __init__(self, call: Call, claim: Claim, most_jobs: int, send: Callable[..., Awaitable[None]]) -> None:
        self._call = call
        self._store, self._jobs = call.context.store, call.context.remote_jobs
        self._send = send
        self.claim = claim
        # This many may be unreported at once.
        self.most_jobs = most_jobs
        # This many more have been asked for. None means that there is no end to them.
        self.wanted: int | None = 0
        # This job's lease ran out, so the worker may be frozen. It is sent no more while this is set.
        self.lapsed_id: str | None = None
        # If this is true, several jobs may share a message.
        self.is_batched = False
        self.alarm = Alarm()
        self._held: dict[AttemptId, StoredJob] = {}
        self._unsent: set[AttemptId] = set()
        self._announce_at = 0.0
        self._is_stopped = self._has_ended = False

    @property
    def unreported(self) -> int:
        return len(self._held)

    async def run(self, is_reported_elsewhere: bool) -> None:
        """Send jobs until stopped. If reports may go to another planner, a full feed looks for them in Redis."""
        pause = _FIRST_LOOK_SECONDS
        while not self._is_stopped:
            try:
                if self._room():
                    pause = _FIRST_LOOK_SECONDS
                    await self.send_due(_WAIT_SECONDS)
                elif is_reported_elsewhere and pause < 1:
                    await self.alarm.sleep(pause)
                    pause *= 2
                    if not self._room():
                        await self.check()
                else:
                    await self.alarm.sleep(_WAIT_SECONDS)
            except Unavailable:
                await asyncio.sleep(RETRY_SECONDS)

    async def send_due(self, wait_seconds: float = 0) -> None:
        if not (limit := min(self._room(), _MOST_CLAIMED)):
            return

        async def has_left() -> bool:
            await self._call.check_key()
            return self._room() < limit

        await self._call.check_key()
        claim = self.claim.model_copy(update={"limit": limit, "wait_seconds": wait_seconds})
        lease, deliveries = await self._jobs.claim(self._call.tenant, claim, has_left)
        if self._has_ended:
            await self._jobs.hand_back({each.id: lease.id for each in deliveries}, _NOT_SENT)
        elif deliveries:
            await self._send_claimed(lease, deliveries)
        else:
            await asyncio.sleep(0)  # a planner that is stopping does not wait

    async def check(self) -> None:
        """Keep the worker listed, and forget the jobs that it no longer holds."""
        if time.monotonic() > self._announce_at:
            await self._call.context.workers.note_alive(
                self._call.tenant, self.claim.worker_id, {}, self.claim.queue_name
            )
            self._announce_at = time.monotonic() + _ANNOUNCE_SECONDS
        if not (held := dict(self._held)):
            return
        found = await self._store.jobs.read_states({id for id, _ in held})
        for (id, lease_id), job in held.items():
            state = states.unpack_state(found[id]) if id in found else None
            if state is None or (state.status, state.lease_id) != (states.PROCESSING, lease_id):
                if state and state.lost > job.state.lost and (id, lease_id) in self._held:
                    self.lapsed_id = id
                self._forget((id, lease_id))

    def stop(self) -> None:
        """Begin no more claims."""
        self._is_stopped = True
        self.alarm.ring()

    def end(self, has_worker_gone: bool) -> Coroutine[Any, Any, None]:
        """Send nothing more. Await the result to free the jobs."""
        self.stop()
        self._has_ended = True
        unsent = dict(self._unsent)
        # Only time can tell that work has stopped. So a job that must not overlap another, or cannot run again,
        # keeps its whole lease.
        abandoned = {
            id: lease_id
            for (id, lease_id), job in self._held.items()
            if has_worker_gone and (id, lease_id) not in self._unsent and _may_overlap(job.state.rules)
        }
        for attempt in list(self._held):
            self._forget(attempt)
        return self._free(unsent, abandoned)

    async def _free(self, unsent: Mapping[str, str], abandoned: Mapping[str, str]) -> None:
        await self._jobs.hand_back(unsent, _NOT_SENT)
        for shard, ids in batches_by_shard(abandoned, self._store.shards.count):
            with suppress(TickwheelError):  # their leases then run out as they were to
                await self._store.attempts.renew(shard, ids, [abandoned[id] for id in ids], _LAST_CHANCE_MS)

    def _room(self) -> int:
        if self._is_stopped or self.lapsed_id:
            return 0
        room = max(0, self.most_jobs - len(self._held))
        return room if self.wanted is None else min(room, self.wanted)

    async def _send_claimed(self, lease: Lease, deliveries: Sequence[Delivery]) -> None:
        metrics.CLAIMED_OVER_GRPC.inc(len(deliveries))
        if self.wanted is not None:
            self.wanted = max(0, self.wanted - len(deliveries))
        jobs = [self._hold(each, lease) for each in deliveries]
        ready: dict[AttemptId, messages.ProcessResponse] = {}
        size = 0
        for delivery, job in zip(deliveries, jobs, strict=True):
            if (attempt := (job.id, lease.id)) in self._unsent:
                response = ready[attempt] = messages.ProcessResponse()
                conversions.write_claimed(response.job, delivery, job.state, lease)
                size += response.ByteSize() if self.is_batched else _BATCH_BYTES
            if ready and (size >= _BATCH_BYTES or job is jobs[-1]):
                self._unsent.difference_update(ready)
                await self._send(*ready.values())
                ready, size = {}, 0

    def _hold(self, delivery: Delivery, lease: Lease) -> StoredJob:
        attempt = delivery.id, lease.id
        options = {name: value for name, value in delivery.body.items() if name not in ("payload", "results", "tags")}
        job = self._held[attempt] = StoredJob(delivery.id, _unpack_state(delivery.state), options, None, [], "")
        self._jobs.watched[attempt] = Watched(job, self._forget)
        self._unsent.add(attempt)
        return job

    def _forget(self, attempt: AttemptId) -> None:
        self._held.pop(attempt, None)
        self._jobs.watched.pop(attempt, None)
        self._unsent.discard(attempt)
        self.alarm.ring()


def _may_overlap(rules: states.Rules) -> bool:
    return rules.overlap == "allow" and rules.max_lost_leases > 0
