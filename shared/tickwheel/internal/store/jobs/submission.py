"""Writing new jobs: dealing them to shards in runs, and sharing a script call among whoever submits at once."""

import asyncio
import random
from collections import defaultdict, deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from tickwheel.errors import Conflict, TickwheelError, Unavailable
from tickwheel.internal.store.ids import digest, id_tail
from tickwheel.internal.store.jobs.new_job import NewJob
from tickwheel.internal.store.redis.shards import Shards

KEEP_REQUEST_MS = 600_000
# Jobs that fall due together are cheaper on one shard, where one call serves them all.
KEYLESS_RUN = 500
_MOST_JOBS = 1000
_MOST_BYTES = 4 * 1024 * 1024


class Request(NamedTuple):
    """Makes a submit safe to repeat: `name` stands for its Idempotency-Key, and `digest` for its body."""

    name: str
    digest: str


class Accepted(NamedTuple):
    """`id` is empty for an intake record that was applied before."""

    id: str
    created: bool


Verdict = Accepted | TickwheelError


@dataclass
class _Run:
    shard: int
    places: list[int] = field(default_factory=list)
    size: int = 0
    args: dict[str, Any] = field(default_factory=dict)


class Submission:
    def __init__(self, shards: Shards) -> None:
        self._shards = shards
        self._dealt = random.randrange(shards.count) * KEYLESS_RUN
        self._waiting: defaultdict[int, deque[tuple[_Run, asyncio.Future[Any]]]] = defaultdict(deque)
        self._writers: dict[int, asyncio.Task[None]] = {}

    async def submit(self, jobs: Sequence[NewJob], request: Request | None = None) -> list[Verdict]:
        """Store jobs, and say what became of each.

        With a `request`, an outage raises, and the call can be repeated. Without one, it raises only if no job was
        stored for certain.
        """
        if request is None:
            start, self._dealt = self._dealt // KEYLESS_RUN, self._dealt + len(jobs)
            runs = _deal(jobs, self._keyless_shards(start, len(jobs)))
            replies = await self._write_all(runs, jobs)
            if replies and all(isinstance(reply, TickwheelError) for reply in replies):
                self._dealt += KEYLESS_RUN  # the next request tries another shard
                raise replies[0]
            return _verdicts(runs, replies, len(jobs))

        home = self._home_of(request)
        runs = _deal(jobs, self._keyless_shards(home, len(jobs)), first=home)
        for number, run in enumerate(runs):
            run.args.update(request=f"{request.name}:{number}", digest=digest(request.digest, repr(run.places)))
        # Another body may use other shards, so the one that the key alone decides is asked first.
        replies = []
        for stage in filter(None, (runs[:1], runs[1:])):
            replies += await self._write_all(stage, jobs)
            for reply in replies:
                if isinstance(reply, TickwheelError):
                    raise reply
        return _verdicts(runs, replies, len(jobs))

    async def has_seen(self, request: Request) -> bool:
        return bool(await self._shards.run("has_request", self._home_of(request), request=f"{request.name}:0"))

    async def submit_from_intake(self, jobs: Sequence[NewJob], partition: str, offsets: Sequence[int]) -> list[Verdict]:
        """Store the jobs of one intake partition, in order of offset. Repeating the call stores none twice."""
        start = int(digest(partition)[:8], 16)
        runs = _deal(jobs, [(start + offset // KEYLESS_RUN) % self._shards.count for offset in offsets])
        for run in runs:
            run.args.update(partition=partition, offsets=[offsets[place] for place in run.places])
        replies: list[Any] = []
        for run in runs:
            # One at a time: a later run's mark must not pass over an earlier run that failed.
            replies += await self._write_all([run], jobs)
            if isinstance(replies[-1], TickwheelError):
                raise replies[-1]
        return _verdicts(runs, replies, len(jobs))

    async def intake_mark(self, partition: str, offset: int | None = None) -> int:
        """The offset up to which an intake partition has been applied in full, after advancing it to `offset`."""
        mark: int = await self._shards.run_durably("mark", 0, partition=f"{partition}:all", offset=offset)
        return mark

    def _home_of(self, request: Request) -> int:
        return int(request.name[:8], 16) % self._shards.count

    def _keyless_shards(self, start: int, count: int) -> list[int]:
        return [(start + place // KEYLESS_RUN) % self._shards.count for place in range(count)]

    async def _write_all(self, runs: list[_Run], jobs: Sequence[NewJob]) -> list[Any]:
        loop, futures = asyncio.get_running_loop(), []
        for run in runs:
            run.args["jobs"] = [value for place in run.places for value in jobs[place][:5]]
            futures.append(loop.create_future())
            self._waiting[run.shard].append((run, futures[-1]))
            if run.shard not in self._writers:
                self._writers[run.shard] = loop.create_task(self._write_waiting(run.shard), name="submit")
        return [await future for future in futures]

    async def _write_waiting(self, shard: int) -> None:
        """Whatever arrives during one call goes in the next, so batches form under load and a lone job never waits."""
        waiting, settings = self._waiting[shard], self._shards.settings
        try:
            while waiting:
                batch = list(_take_batch(waiting))
                try:
                    replies = await self._shards.run_durably(
                        "submit",
                        shard,
                        runs=[run.args for run, _ in batch],
                        id_tail=id_tail(shard),
                        outbox_limit=max(1, settings.max_unrelayed_events // settings.shards),
                        keep_key_ms=settings.keep_idempotency_keys_seconds * 1000,
                        keep_request_ms=KEEP_REQUEST_MS,
                    )
                except Exception as error:
                    # Those behind fail too, rather than each wait out a timeout of its own.
                    batch += waiting
                    waiting.clear()
                    replies = [error if isinstance(error, TickwheelError) else TickwheelError(repr(error))] * len(batch)
                for (_, future), reply in zip(batch, replies, strict=True):
                    if not future.done():
                        future.set_result(_refusal(reply) if isinstance(reply, bytes) else reply)
        finally:
            del self._writers[shard]


def _deal(jobs: Sequence[NewJob], keyless_shards: list[int], first: int | None = None) -> list[_Run]:
    runs = [] if first is None else [_Run(first)]
    open_runs = {run.shard: run for run in runs}
    for place, job in enumerate(jobs):
        shard = keyless_shards[place] if job.shard is None else job.shard
        run = open_runs.get(shard)
        if run is None or len(run.places) == _MOST_JOBS or run.size > _MOST_BYTES:
            run = open_runs[shard] = _Run(shard)
            runs.append(run)
        run.places.append(place)
        run.size += len(job.body)
    return runs


def _take_batch(waiting: deque[tuple[_Run, asyncio.Future[Any]]]) -> Iterator[tuple[_Run, asyncio.Future[Any]]]:
    jobs = size = 0
    while waiting and (not jobs or (jobs + len(waiting[0][0].places) <= _MOST_JOBS and size < _MOST_BYTES)):
        run, future = waiting.popleft()
        jobs, size = jobs + max(1, len(run.places)), size + run.size
        yield run, future


def _refusal(word: bytes) -> TickwheelError:
    if word == b"conflict":
        return Conflict("this Idempotency-Key was used for a different request in the last ten minutes")
    return Unavailable("too many audit events await Kafka (TICKWHEEL_MAX_UNRELAYED_EVENTS); check the dispatchers")


def _verdicts(runs: list[_Run], replies: list[Any], count: int) -> list[Verdict]:
    verdicts: list[Any] = [None] * count
    for run, reply in zip(runs, replies, strict=True):
        if isinstance(reply, TickwheelError):
            for place in run.places:
                verdicts[place] = reply
            continue
        stem, exceptions, is_first_time = reply[0].decode(), reply[1], len(reply) == 2
        for position, place in enumerate(run.places):
            verdicts[place] = Accepted(f"{stem}{position:04x}", is_first_time)
        for position, word in zip(exceptions[::2], exceptions[1::2], strict=True):
            if word == b"conflict":
                verdict: Verdict = Conflict("idempotency_key: already used by a job of another type or queue")
            else:
                verdict = Accepted("" if word == b"replay" else word.decode(), False)
            verdicts[run.places[position]] = verdict
    return verdicts
