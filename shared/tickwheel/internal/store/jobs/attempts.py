"""An attempt's transitions: claim, renew, step and finish. Each is safe to repeat after a lost reply."""

from collections.abc import AsyncIterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import orjson

from tickwheel.errors import LeaseLost
from tickwheel.internal.model.delivery import Delivery
from tickwheel.internal.model.outcomes import Outcome
from tickwheel.internal.model.values import steps_are_full
from tickwheel.internal.store.cluster.queues import Queues
from tickwheel.internal.store.jobs.state import QUARANTINED_AFTER, unpack_state
from tickwheel.internal.store.redis.shards import Shards

# A claim refuses a job with one of these, or with a positive number of milliseconds to wait.
DROPPED, PAUSED, _THROTTLED = 0, -1, -2


@dataclass(frozen=True)
class Claimer:
    """The executor or worker that claims. `types` maps each type that it can run to True; None is any type."""

    worker: str
    lease_ms: int
    types: Mapping[str, bool] | None = None
    # lua_lib/leases.lua says which jobs get this in place of `lease_ms`.
    short_lease_ms: int | None = None


class Claimed(NamedTuple):
    deliveries: list[Delivery]
    quarantined_ids: set[str]
    # If a rate limit held jobs back, this is how long until it allows another.
    wait_ms: int
    body_bytes: int = 0


class Attempts:
    def __init__(self, shards: Shards, queues: Queues) -> None:
        self._shards = shards
        self._queues = queues

    async def claim_delivered(
        self, shard: int, queue_id: str, claimer: Claimer, lease_id: str, deliveries: Sequence[Delivery]
    ) -> dict[int, int]:
        """Lease delivered jobs. Returns the refusal of each job that was not leased, by its index."""
        args = {
            **_claim_args(queue_id, claimer, lease_id),
            "ids": [delivery.id for delivery in deliveries],
            "dispatches": [delivery.dispatch for delivery in deliveries],
        }
        refusals = _pairs(await self._shards.run_durably("jobs/claim_delivered", shard, **args))
        if throttled := sum(refusal == _THROTTLED for refusal in refusals.values()):
            allowance, wait_ms = await self._queues.take_starts(queue_id, throttled)
            if allowance:
                refusals = _pairs(
                    await self._shards.run_durably("jobs/claim_delivered", shard, **args, allowance=allowance)
                )
            return {place: max(wait_ms, 1) if each == _THROTTLED else each for place, each in refusals.items()}
        return refusals

    async def find_claimable(
        self, due_by: Mapping[str, int], claimer: Claimer, may_take_quarantined: bool
    ) -> list[tuple[int, int, str]]:
        """Return where `claim_direct` would find work, as (due time, shard, queue id), oldest first."""
        replies = await self._shards.sweep(
            "jobs/find_claimable",
            self._shards.all,
            due_by=due_by,
            types=claimer.types,
            may_take_quarantined=may_take_quarantined,
        )
        return sorted((due, shard, queue_id.decode()) for shard, found in replies.items() for queue_id, due in found)

    async def next_claimable(self, queue_ids: Sequence[str]) -> list[tuple[int, int, str]]:
        """Return where a claimer of any type would find work, now or soon, in the form of `find_claimable`."""
        replies = await self._shards.sweep("jobs/next_claimable", self._shards.all, queue_ids=queue_ids)
        return sorted((due, shard, queue_id.decode()) for shard, found in replies.items() for queue_id, due in found)

    async def find_pending(self, queue_ids: Sequence[str]) -> list[tuple[int, int, str]]:
        """Return where there are pending jobs, due or nearly so, in the form of `find_claimable`."""
        args = {"due_by": dict.fromkeys(queue_ids, 0), "types": {}, "with_early": True}
        replies = await self._shards.sweep("jobs/find_claimable", self._shards.all, **args)
        return sorted((due, shard, queue_id.decode()) for shard, found in replies.items() for queue_id, due in found)

    async def claim_direct(
        self,
        shard: int,
        queue_id: str,
        claimer: Claimer,
        lease_id: str,
        *,
        limit: int,
        due_by: int,
        may_take_quarantined: bool,
    ) -> Claimed:
        """Lease jobs straight from Redis: parked ones, those pending since `due_by`, and at most one quarantined."""
        args = {
            **_claim_args(queue_id, claimer, lease_id),
            "limit": min(limit, 1000),
            "due_by": due_by,
            "may_take_quarantined": may_take_quarantined,
        }
        ids, states, bodies, throttled = await self._shards.run_durably("jobs/claim_direct", shard, **args)
        wait_ms = 0
        if throttled:
            allowance, wait_ms = await self._queues.take_starts(queue_id, throttled)
            if allowance:
                ids, states, bodies, throttled = await self._shards.run_durably(
                    "jobs/claim_direct", shard, **args, allowance=allowance
                )
        claimed = Claimed([], set(), max(wait_ms, 1) if throttled else 0, sum(map(len, bodies)))
        for raw_id, packed, body in zip(ids, states, bodies, strict=True):
            id, state = raw_id.decode(), unpack_state(packed)
            claimed.deliveries.append(
                Delivery(
                    id,
                    state.dispatch,
                    state.attempt,
                    state.retries,
                    state.due_ms,
                    state.first_due_ms,
                    orjson.loads(body),
                )
            )
            if state.lost >= QUARANTINED_AFTER:
                claimed.quarantined_ids.add(id)
        return claimed

    async def renew(
        self, shard: int, ids: Sequence[str], lease_ids: Sequence[str], lease_ms: int, short_lease_ms: int | None = None
    ) -> dict[int, Literal["lost", "stop"]]:
        """Extend leases. Returns, by index, those that are lost and those whose job has been cancelled."""
        # A renewal waits for no replica, so that losing one stops no job.
        reply = await self._shards.run(
            "jobs/renew", shard, ids=ids, leases=lease_ids, lease_ms=lease_ms, short_lease_ms=short_lease_ms
        )
        return {place: word.decode() for place, word in _pairs(reply).items()}

    async def finish(
        self, shard: int, ids: Sequence[str], lease_ids: Sequence[str], outcomes: Sequence[Outcome]
    ) -> dict[int, Literal["lost", "repeat"]]:
        """Record how attempts ended. Returns, by index, those that recorded nothing."""
        reply = await self._shards.run_durably("jobs/finish", shard, ids=ids, leases=lease_ids, outcomes=outcomes)
        return {place: word.decode() for place, word in _pairs(reply).items()}

    async def excuse(self, shard: int, deliveries: Sequence[Delivery]) -> None:
        """Stop counting the leases that these attempts lost, since an outage was the cause."""
        ids, attempts = [each.id for each in deliveries], [each.attempt for each in deliveries]
        await self._shards.run("jobs/excuse", shard, ids=ids, attempts=attempts)

    async def leased_to(self, shard: int, worker: str) -> AsyncIterator[tuple[list[str], list[str]]]:
        """Yield an executor's running jobs in batches, as ids and their lease ids."""
        cursors = None
        while cursors != []:
            ids, leases, cursors = await self._shards.run("jobs/leased_to", shard, worker=worker, cursors=cursors)
            if ids:
                yield [id.decode() for id in ids], [lease.decode() for lease in leases]

    async def time_out(self, shard: int, id: str, lease_id: str, failure: Outcome) -> None:
        """Have `failure` recorded when this attempt reports, or when its lease runs out."""
        await self._shards.run_durably("jobs/time_out", shard, id=id, lease=lease_id, outcome=failure)

    async def step(self, shard: int, id: str, lease_id: str, name: str, result: bytes | None = None) -> bytes | None:
        """Return a step's recorded result, having first recorded `result` if there was none."""
        most = self._shards.settings.max_steps_bytes
        reply = await self._shards.run_durably(
            "jobs/step", shard, id=id, lease=lease_id, name=name, result=result, most_bytes=most
        )
        if reply == b"full":
            raise steps_are_full(most)
        if reply is False:
            raise LeaseLost(f"this attempt no longer holds job {id}, so step {name!r} belongs to another")
        return reply[0] or None


def _claim_args(queue_id: str, claimer: Claimer, lease_id: str) -> dict[str, Any]:
    return {
        "queue_id": queue_id,
        "lease": lease_id,
        "worker": claimer.worker,
        "lease_ms": claimer.lease_ms,
        "short_lease_ms": claimer.short_lease_ms,
        "types": claimer.types,
    }


def _pairs(flat: list[Any]) -> dict[int, Any]:
    return dict(zip(flat[::2], flat[1::2], strict=True))
