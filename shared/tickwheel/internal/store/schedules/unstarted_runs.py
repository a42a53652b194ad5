"""Finding a schedule's jobs that have not started, and giving them the work of its latest version.

An edit of what jobs do raises the schedule's epoch, and from then on no job of an earlier epoch can start. Whoever made
the edit then remakes those jobs in place, and a planner does the same in case they died. A job that neither reaches is
returned to its schedule when it falls due or is claimed, and remade then. So no backlog makes an edit a long script.
"""

import asyncio
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence

from tickwheel.errors import Unavailable
from tickwheel.internal.store.ids import shard_of
from tickwheel.internal.store.jobs.state import State, unpack_state
from tickwheel.internal.store.jobs.stored_jobs import batches_by_shard
from tickwheel.internal.store.redis.shards import Shards
from tickwheel.internal.store.schedules.stored_schedule import EDIT_STEP, StoredSchedule

# Few schedules go in one call, because each may have thousands of jobs to read.
_READ_AT_ONCE = 20
_MOST_JOBS = 500
_MOST_BYTES = 4 * 1024 * 1024

# This holds jobs' states by schedule id, and then by job id.
Found = defaultdict[str, dict[str, State]]


class UnstartedRuns:
    def __init__(self, shards: Shards) -> None:
        self._shards = shards

    async def read(self, schedule_ids: Iterable[str]) -> Found:
        """Return the unstarted jobs in the schedules' histories, and those that were returned to their schedules."""
        found: Found = defaultdict(dict)

        async def read(shard: int, ids: list[str]) -> None:
            for first in range(0, len(ids), _READ_AT_ONCE):
                _, jobs = await self._shards.run(
                    "schedules/unstarted_runs", shard, ids=ids[first : first + _READ_AT_ONCE]
                )
                _add(found, jobs)

        await asyncio.gather(*(read(*batch) for batch in batches_by_shard(schedule_ids, self._shards.count)))
        return found

    async def remake(
        self, schedules: Sequence[StoredSchedule], old_queue_ids: Mapping[str, str] | None = None
    ) -> dict[str, Exception]:
        """Give unstarted jobs their schedule's latest work. Returns the error of each schedule for which that failed.

        `old_queue_ids` names the queue to search for each schedule's jobs that are too old for its history.
        """
        found = await self.read(each.id for each in schedules)
        for shard, queue_id in {(shard_of(id), queue_id) for id, queue_id in (old_queue_ids or {}).items()}:
            # The order matters, because a job that gets its key moves from the first index to another.
            for index in ("waiting", "pending", "prioritized", "blocked"):
                await self._search(found, shard, queue_id, index)
        failures = {}
        for schedule in schedules:
            try:
                await self._remake(schedule, found[schedule.id])
            except Unavailable:
                raise
            except Exception as error:
                # Whatever is wrong with one schedule, the others must not stop.
                failures[schedule.id] = error
        return failures

    async def _search(self, found: Found, shard: int, queue_id: str, index: str) -> None:
        cursor = None
        while cursor != b"0":
            cursor, jobs = await self._shards.run(
                "schedules/unstarted_runs", shard, queue_id=queue_id, index=index, cursor=cursor or 0
            )
            _add(found, jobs)

    async def _remake(self, schedule: StoredSchedule, jobs: dict[str, State]) -> None:
        plan = schedule.plan
        edits = plan.epoch // EDIT_STEP
        outdated = [(id, job) for id, job in sorted(jobs.items()) if job.rules.epoch // EDIT_STEP != edits]
        runs, size = [], 0
        for id, job in outdated:
            # The job keeps its own count of pauses, so a job that a pause has voided stays void.
            rules = job.rules._replace(epoch=edits * EDIT_STEP + job.rules.epoch % EDIT_STEP, tags=schedule.tags)
            body = schedule.body(schedule.occurrence_at(job.first_due_ms), self._shards.settings, rules.overlap)
            runs.append((id, rules.pack(), body))
            size += len(body)
            if len(runs) >= _MOST_JOBS or size >= _MOST_BYTES or id == outdated[-1][0]:
                work = {"epoch": plan.epoch, "queue_id": plan.queue_id, "type": schedule.spec.job_type}
                await self._shards.run("schedules/remake_runs", shard_of(id), id=schedule.id, runs=runs, **work)
                runs, size = [], 0


def _add(found: Found, jobs: list[tuple[bytes, bytes]]) -> None:
    for id, packed in jobs:
        state = unpack_state(packed)
        found[state.rules.schedule_id][id.decode()] = state
