"""Writing new jobs: dividing them among shards in batches, and sharing a script call among concurrent submits."""

import asyncio
import random
from collections import defaultdict, deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from tickwheel.errors import Conflict, TickwheelError
from tickwheel.internal.model.queue_ids import split_queue_id
from tickwheel.internal.store.ids import digest, id_tail, shard_for
from tickwheel.internal.store.jobs.limits import limit_arguments, over_limit
from tickwheel.internal.store.jobs.new_job import NewJob
from tickwheel.internal.store.redis.shards import Shards

# Jobs that fall due together are cheaper on one shard, where one call serves them all.
KEYLESS_BATCH = 500
_MOST_JOBS = 1000
_MOST_BYTES = 4 * 1024 * 1024


class Request(NamedTuple):
    """Makes a submit safe to repeat: `name` stands for its Idempotency-Key, and `digest` for its body.

    With `one_shard`, all its jobs that could go anywhere go to the shard of its name.
    """

    name: str
    digest: str
    one_shard: bool = False


class Accepted(NamedTuple):
    """`id` is empty for an intake record that was applied before."""

    id: str
    created: bool
    # This is true of a job that an earlier try of the same request created.
    replayed: bool = False


Verdict = Accepted | TickwheelError


@dataclass
class _Batch:
    shard: int
    # These are the positions of its jobs in the caller's list.
    places: list[int] = field(default_factory=list)
    size: int = 0
    args: dict[str, Any] = field(default_factory=dict)


class Submission:
    def __init__(self, shards: Shards) -> None:
        self._shards = shards
        self._keyless_position = random.randrange(shards.count) * KEYLESS_BATCH
        self._waiting: defaultdict[int, deque[tuple[_Batch, asyncio.Future[Any]]]] = defaultdict(deque)
        self._writers: dict[int, asyncio.Task[None]] = {}

    async def submit(
        self, jobs: Sequence[NewJob], request: Request | None = None, holds_keys: bool = False
    ) -> list[Verdict]:
        """Store jobs, and say what became of each.

        With a `request`, an outage raises, and the call can be repeated. Without one, it raises only if no job was
        stored for certain. With `holds_keys`, the jobs' idempotency keys last until `release_keys`.
        """
        if request is None:
            start, self._keyless_position = self._keyless_position // KEYLESS_BATCH, self._keyless_position + len(jobs)
            batches = _split_into_batches(jobs, self._keyless_shards(start, len(jobs), avoid_absent=True))
            replies = await self._write_all(batches, jobs, holds_keys)
            if replies and all(isinstance(reply, TickwheelError) for reply in replies):
                self._keyless_position += KEYLESS_BATCH  # the next request tries another shard
                raise replies[0]
            return _verdicts(batches, replies, len(jobs))

        batches = self._batches_of(jobs, request)
        for number, batch in enumerate(batches):
            batch.args.update(request=f"{request.name}:{number}", digest=digest(request.digest, repr(batch.places)))
            batch.args.update(tenant=split_queue_id(jobs[0].queue_id)[0], is_first=number == 0)
        # The same key with another body may use other shards, so the shard that the key alone decides is written first,
        # to detect the conflict.
        replies = []
        for stage in filter(None, (batches[:1], batches[1:])):
            replies += await self._write_all(stage, jobs, holds_keys)
            for reply in replies:
                if isinstance(reply, TickwheelError):
                    raise reply
        return _verdicts(batches, replies, len(jobs))

    async def release_keys(self, tenant: str, names: Iterable[tuple[str | None, str]]) -> int:
        """Let held idempotency keys expire as others do. Each is named with its job's `key`. Returns how many."""
        settings, digests = self._shards.settings, defaultdict(list)
        for key, idempotency_key in names:
            shard = shard_for(tenant, key or idempotency_key, settings.shards)
            digests[shard].append(digest(tenant, key or "", idempotency_key))
        keep_ms = settings.keep_idempotency_keys_seconds * 1000
        calls = (
            self._shards.run_durably("jobs/release_idempotency_keys", shard, digests=some, keep_key_ms=keep_ms)
            for shard, some in digests.items()
        )
        return sum(await asyncio.gather(*calls))

    def would_reach(self, jobs: Sequence[NewJob], request: Request) -> bool:
        """Return False if the request needs a shard that is known to be away."""
        shards = self._shards
        if not shards.is_cluster or all(map(shards.takes_writes, shards.all)):
            return True
        return all(shards.takes_writes(batch.shard) for batch in self._batches_of(jobs, request))

    async def has_seen(self, request: Request) -> bool:
        return bool(await self._shards.run("jobs/has_request", self._home_of(request), request=f"{request.name}:0"))

    async def submit_from_intake(self, jobs: Sequence[NewJob], partition: str, offsets: Sequence[int]) -> list[Verdict]:
        """Store the jobs of one intake partition, in order of offset. Repeating the call stores none twice."""
        start = int(digest(partition)[:8], 16)
        batches = _split_into_batches(
            jobs, [(start + offset // KEYLESS_BATCH) % self._shards.count for offset in offsets]
        )
        for batch in batches:
            batch.args.update(partition=partition, offsets=[offsets[place] for place in batch.places])
        replies: list[Any] = []
        for batch in batches:
            # Batches are written one at a time, so that a later batch's offset cannot pass over an earlier batch that
            # failed.
            replies += await self._write_all([batch], jobs)
            if isinstance(replies[-1], TickwheelError):
                raise replies[-1]
        return _verdicts(batches, replies, len(jobs))

    async def intake_offset(self, partition: str, offset: int | None = None) -> int:
        """Advance an intake partition to `offset`, if given. Returns the offset up to which it is applied in full."""
        applied: int = await self._shards.run_durably(
            "jobs/intake_offset", 0, partition=f"{partition}:all", offset=offset
        )
        return applied

    def _home_of(self, request: Request) -> int:
        """Return the shard that gets the request's first batch, whatever its jobs are."""
        return int(request.name[:8], 16) % self._shards.count

    def _batches_of(self, jobs: Sequence[NewJob], request: Request) -> list[_Batch]:
        """A repeat must find its earlier writes, so these shards follow from the request alone."""
        home = self._home_of(request)
        keyless = [home] * len(jobs) if request.one_shard else self._keyless_shards(home, len(jobs))
        return _split_into_batches(jobs, keyless, first=home)

    def _keyless_shards(self, start: int, count: int, avoid_absent: bool = False) -> list[int]:
        runs = [(start + run) % self._shards.count for run in range(count // KEYLESS_BATCH + 1)]
        if avoid_absent:
            runs = [self._shards.next_writable(shard) for shard in runs]
        return [runs[place // KEYLESS_BATCH] for place in range(count)]

    async def _write_all(self, batches: list[_Batch], jobs: Sequence[NewJob], holds_keys: bool = False) -> list[Any]:
        loop, futures = asyncio.get_running_loop(), []
        for batch in batches:
            batch.args["jobs"] = [value for place in batch.places for value in jobs[place][:5]]
            if holds_keys:
                batch.args["holds_keys"] = True
            futures.append(loop.create_future())
            self._waiting[batch.shard].append((batch, futures[-1]))
            if batch.shard not in self._writers:
                self._writers[batch.shard] = loop.create_task(self._write_waiting(batch.shard), name="submit")
        return [await future for future in futures]

    async def _write_waiting(self, shard: int) -> None:
        """Write a shard's waiting batches.

        Whatever arrives during one call goes in the next, so batches form under load and a lone job never waits.
        """
        waiting, settings = self._waiting[shard], self._shards.settings
        try:
            while waiting:
                call = list(_take_for_one_call(waiting))
                try:
                    replies = await self._shards.run_durably(
                        "jobs/submit",
                        shard,
                        batches=[batch.args for batch, _ in call],
                        id_tail=id_tail(shard),
                        keep_key_ms=settings.keep_idempotency_keys_seconds * 1000,
                        **limit_arguments(settings),
                    )
                except Exception as error:
                    # The batches that are still waiting fail too, rather than each wait for a timeout of its own.
                    call += waiting
                    waiting.clear()
                    replies = [error if isinstance(error, TickwheelError) else TickwheelError(repr(error))] * len(call)
                for (_, future), reply in zip(call, replies, strict=True):
                    if not future.done():
                        future.set_result(_refusal(reply) if isinstance(reply, bytes) else reply)
        finally:
            del self._writers[shard]


def _split_into_batches(jobs: Sequence[NewJob], keyless_shards: list[int], first: int | None = None) -> list[_Batch]:
    batches = [] if first is None else [_Batch(first)]
    open_batches = {batch.shard: batch for batch in batches}
    for place, job in enumerate(jobs):
        shard = keyless_shards[place] if job.shard is None else job.shard
        batch = open_batches.get(shard)
        if batch is None or len(batch.places) == _MOST_JOBS or batch.size > _MOST_BYTES:
            batch = open_batches[shard] = _Batch(shard)
            batches.append(batch)
        batch.places.append(place)
        batch.size += len(job.body)
    return batches


def _take_for_one_call(
    waiting: deque[tuple[_Batch, asyncio.Future[Any]]],
) -> Iterator[tuple[_Batch, asyncio.Future[Any]]]:
    jobs = size = 0
    while waiting and (
        not jobs or (jobs + len(waiting[0][0].places) <= _MOST_JOBS and size + waiting[0][0].size <= _MOST_BYTES)
    ):
        batch, future = waiting.popleft()
        jobs, size = jobs + max(1, len(batch.places)), size + batch.size
        yield batch, future


def _refusal(word: bytes) -> TickwheelError:
    if word == b"conflict":
        return Conflict("this Idempotency-Key was used for a different request in the last ten minutes")
    return over_limit(word)


def _verdicts(batches: list[_Batch], replies: list[Any], count: int) -> list[Verdict]:
    verdicts: list[Any] = [None] * count
    for batch, reply in zip(batches, replies, strict=True):
        if isinstance(reply, TickwheelError):
            for place in batch.places:
                verdicts[place] = reply
            continue
        stem, exceptions, is_first_time = reply[0].decode(), reply[1], len(reply) == 2
        for position, place in enumerate(batch.places):
            verdicts[place] = Accepted(f"{stem}{position:04x}", is_first_time, not is_first_time)
        for position, word in zip(exceptions[::2], exceptions[1::2], strict=True):
            if word == b"conflict":
                verdict: Verdict = Conflict("idempotency_key: already used by a job of another type or queue")
            else:
                verdict = Accepted("" if word == b"replay" else word.decode(), False)
            verdicts[batch.places[position]] = verdict
    return verdicts
