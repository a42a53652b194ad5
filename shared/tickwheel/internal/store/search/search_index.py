"""Reading the search index, and adding to it the jobs that were stored before the switch to format 2."""

from collections.abc import AsyncIterator, Sequence
from functools import partial

from tickwheel.errors import Unavailable
from tickwheel.internal.store.jobs.stored_jobs import Jobs
from tickwheel.internal.store.queries.merging import FIRST_PAGE, Position, Source, merge
from tickwheel.internal.store.redis.shards import Shards
from tickwheel.internal.store.search.terms import pack_tags

# The index is in order of id alone. No job has this score in any other list, so a cursor shows which kind it is of.
BY_ID = 0.0
_ADDED_AT_ONCE = 300


class SearchIndex:
    def __init__(self, shards: Shards, jobs: Jobs) -> None:
        self._shards = shards
        self._jobs = jobs

    async def look_up(
        self, tenant: str, terms: Sequence[str], after_id: str | None, ascending: bool
    ) -> AsyncIterator[Position] | None:
        """Return the jobs that have any of the terms, in order of age; or None while the index lacks some jobs."""
        args = {"tenant": tenant, "ascending": ascending}

        async def read_on(shard: int, term: str, after: Position, count: int) -> list[Position]:
            reply = await self._shards.run("search/look_up", shard, terms=[term], after=after.id, count=count, **args)
            if reply is False:
                raise Unavailable("Redis has gone back to before its search index was complete; search again")
            return _positions(reply[0])

        replies = await self._shards.sweep_all("search/look_up", terms=terms, after=after_id, count=FIRST_PAGE, **args)
        if any(reply is False for reply in replies):
            return None
        sources = [
            Source(_positions(ids), FIRST_PAGE, partial(read_on, shard, term))
            for shard, reply in enumerate(replies)
            for term, ids in zip(terms, reply, strict=True)
        ]
        return merge(sources, ascending)

    async def add_earlier_jobs(self, shard: int) -> bool:
        """Add the next few of a shard's jobs from format 1. Returns False if there were none left."""
        if not (step := await self._shards.run("search/next_unindexed", shard, count=_ADDED_AT_ONCE)):
            return False
        cursor, next_cursor, ids = step
        jobs = await self._jobs.read(None, map(bytes.decode, ids), entries=1)
        tags = [packed.pack() if (packed := pack_tags(job.body.get("tags"))) else b"" for job in jobs.values()]
        await self._shards.run(
            "search/add_to_index", shard, ids=list(jobs), tags=tags, cursor=cursor, next_cursor=next_cursor
        )
        return True


def _positions(ids: list[bytes]) -> list[Position]:
    return [Position(BY_ID, id.decode()) for id in ids]
