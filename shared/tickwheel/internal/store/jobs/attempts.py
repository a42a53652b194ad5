"""An attempt's transitions: claim, renew, step and finish. Each is safe to repeat after a lost reply."""

from collections import defaultdict
from collections.abc import AsyncIterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import orjson

from tickwheel.errors import LeaseLost
from tickwheel.internal.model.delivery import Delivery
from tickwheel.internal.model.outcomes import Outcome
from tickwheel.internal.model.values import steps_are_full
from tickwheel.internal.store.cluster.queues import Queues
from tickwheel.internal.store.jobs.heads import ABOVE_ALL, LOWEST, Head, Heads
from tickwheel.internal.store.jobs.state import PENDING, QUARANTINED_AFTER, STATE_HEAD
from tickwheel.internal.store.redis.shards import Shards

# A claim refuses a job with one of these, or with a positive number of milliseconds to wait.
DROPPED, PAUSED, _THROTTLED = 0, -1, -2
_MOST_CLAIMED = 500

# These are the outcomes that recorded nothing, by their index.
Refused = dict[int, Literal["lost", "repeat"]]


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
    # These are the queue's heads on that shard, after the claim.
    heads: list[Head]
    # If a rate limit held jobs back, this is how long until it allows another.
    wait_ms: int = 0
    body_bytes: int = 0


class Handoff(NamedTuple):
    """An executor's offer to run `most` of the jobs that get the keys which it frees."""

    queue_id: str
    claimer: Claimer
    lease_id: str
    most: int


class Claimable(NamedTuple):
    # This says where there are jobs to rescue, as (due time, shard, queue id), oldest first.
    overdue: list[tuple[int, int, str]]
    prioritized_queue_ids: set[str]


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
        refusals = _refusals(await self._shards.run_durably("jobs/claim_delivered", shard, **args), deliveries)
        if throttled := sum(refusal == _THROTTLED for refusal in refusals.values()):
            allowance, wait_ms = await self._queues.take_starts(queue_id, throttled)
            if allowance:
                reply = await self._shards.run_durably("jobs/claim_delivered", shard, **args, allowance=allowance)
                refusals = _refusals(reply, deliveries)
            return {place: max(wait_ms, 1) if each == _THROTTLED else each for place, each in refusals.items()}
        return refusals

    async def are_current(self, shard: int, deliveries: Sequence[Delivery]) -> list[bool]:
        """Say of each record whether its job is still pending under its dispatch number."""
        states = await self._shards.run("jobs/read_states", shard, ids=[delivery.id for delivery in deliveries])
        heads = (STATE_HEAD.unpack_from(state) if state else None for state in states)
        return [
            head is not None and (head[0], head[2]) == (PENDING, delivery.dispatch)
            for head, delivery in zip(heads, deliveries, strict=True)
        ]

    async def find_claimable(
        self, due_by: Mapping[str, int], claimer: Claimer, may_take_quarantined: bool
    ) -> Claimable:
        replies = await self._shards.sweep(
            "jobs/find_claimable",
            self._shards.all,
            due_by=due_by,
            types=claimer.types,
            may_take_quarantined=may_take_quarantined,
        )
        return Claimable(
            sorted((due, shard, queue_id.decode()) for shard, (found, _) in replies.items() for queue_id, due in found),
            {queue_id.decode() for _, prioritized in replies.values() for queue_id in prioritized},
        )

    async def read_heads(self, queue_ids: Sequence[str], *, with_parked: bool = False) -> dict[str, Heads]:
        """Return the heads of those queues that are not paused and have any. Parked jobs come before all others."""
        found: defaultdict[str, Heads] = defaultdict(Heads)
        args = {"queue_ids": queue_ids, "parked_priority": ABOVE_ALL if with_parked else None}
        for shard, reply in (await self._shards.sweep("jobs/read_heads", self._shards.all, **args)).items():
            for queue_id, heads in reply:
                found[queue_id.decode()][shard] = list(map(Head._make, heads))
        return dict(found)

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
        lowest_priority: int = LOWEST,
        part: int = 0,
    ) -> Claimed:
        """Lease jobs straight from Redis: parked ones, at most one of them quarantined, and those of one priority.

        At priority 0 they must have been pending since `due_by`. `part` tells apart claims that share a lease.
        """
        args = {
            **_claim_args(queue_id, claimer, lease_id),
            "name": f"{lease_id}-{part}" if part else lease_id,
            "limit": min(limit, _MOST_CLAIMED),
            "due_by": due_by,
            "lowest_priority": lowest_priority,
            "may_take_quarantined": may_take_quarantined,
        }
        ids, states, bodies, throttled, heads = await self._shards.run_durably("jobs/claim_direct", shard, **args)
        wait_ms = 0
        if throttled:
            allowance, wait_ms = await self._queues.take_starts(queue_id, throttled)
            if allowance:
                ids, states, bodies, throttled, heads = await self._shards.run_durably(
                    "jobs/claim_direct", shard, **args, allowance=allowance
                )
        wait_ms = max(wait_ms, 1) if throttled else 0
        claimed = Claimed([], set(), list(map(Head._make, heads)), wait_ms, sum(map(len, bodies)))
        return _with_jobs(claimed, ids, states, bodies)

    async def renew(
        self, shard: int, ids: Sequence[str], lease_ids: Sequence[str], lease_ms: int, short_lease_ms: int | None = None
    ) -> dict[int, Literal["lost", "stop"]]:
        """Extend leases. Returns, by index, those that are lost and those whose job has been cancelled."""
        # A renewal waits for no replica, so that losing one stops no job. A shard that awaits its rebuild answers it
        # too, so that an attempt whose lease is gone stops before its job runs again.
        lengths = {"lease_ms": lease_ms, "short_lease_ms": short_lease_ms}
        reply = await self._shards.run("jobs/renew", shard, ids=ids, leases=lease_ids, even_if_behind=True, **lengths)
        return {place: word.decode() for place, word in _pairs(reply).items()}

    async def finish(
        self, shard: int, ids: Sequence[str], lease_ids: Sequence[str], outcomes: Sequence[Outcome]
    ) -> Refused:
        """Record how attempts ended."""
        return (await self.finish_and_claim(shard, ids, lease_ids, outcomes, None))[0]

    async def finish_and_claim(
        self,
        shard: int,
        ids: Sequence[str],
        lease_ids: Sequence[str],
        outcomes: Sequence[Outcome],
        handoff: Handoff | None,
    ) -> tuple[Refused, Claimed]:
        """Do as `finish` does, and lease the jobs that get these jobs' keys.

        Repeat it with a `most` of 0, which releases any jobs that the first try leased.
        """
        args: dict[str, Any] = {"ids": ids, "leases": lease_ids, "outcomes": outcomes}
        if handoff:
            args |= _claim_args(handoff.queue_id, handoff.claimer, handoff.lease_id) | {"most_handoffs": handoff.most}
        exceptions, jobs = await self._shards.run_durably("jobs/finish", shard, **args)
        refused = {place: word.decode() for place, word in _pairs(exceptions).items()}
        return refused, _with_jobs(Claimed([], set(), []), jobs[::3], jobs[1::3], jobs[2::3])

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


def _with_jobs(claimed: Claimed, ids: list[bytes], states: list[bytes], bodies: list[bytes]) -> Claimed:
    for raw_id, state, body in zip(ids, states, bodies, strict=True):
        _, _, dispatch, attempt, retries, lost, due_ms, first_due_ms, _, _ = STATE_HEAD.unpack_from(state)
        id, times = raw_id.decode(), (int(due_ms), int(first_due_ms))
        claimed.deliveries.append(Delivery(id, dispatch, attempt, retries, *times, orjson.loads(body)))
        claimed.deliveries[-1].state = state
        if lost >= QUARANTINED_AFTER:
            claimed.quarantined_ids.add(id)
    return claimed


def _refusals(exceptions: list[Any], deliveries: Sequence[Delivery]) -> dict[int, int]:
    """Return the refusals in a claim's reply, having given each debounced job the body that it now has."""
    refusals = _pairs(exceptions)
    for place in [place for place, answer in refusals.items() if isinstance(answer, bytes)]:
        deliveries[place].body = orjson.loads(refusals.pop(place))
    return refusals


def _pairs(flat: list[Any]) -> dict[int, Any]:
    return dict(zip(flat[::2], flat[1::2], strict=True))
