"""Reading, retrying and purging jobs by id, whether they are in Redis or are dead letters that have moved to Kafka."""

import asyncio
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from typing import Literal

from tickwheel.errors import Unavailable
from tickwheel.internal.kafka.producer import ConfirmingProducer
from tickwheel.internal.model.queue_ids import split_queue_id
from tickwheel.internal.model.step_names import StepsToClear
from tickwheel.internal.runtime.dead_topic import DeadTopicReader, DeadTopicWriter
from tickwheel.internal.store import Store
from tickwheel.internal.store.dead_letters.chains import Chain, Link, chain_of
from tickwheel.internal.store.dead_letters.moved import Letter, as_stored_job, steps_and_waits
from tickwheel.internal.store.jobs.state import HAS_WAITS
from tickwheel.internal.store.jobs.stored_jobs import StoredJob, batches_by_shard, no_such_job

Action = Literal["retry", "purge"]

# This many dead letters are in memory at once.
_BATCH = 100
_MOST_TRIES = 10


async def get_job(store: Store, tenant: str, id: str, *, entries: int = 10) -> StoredJob:
    if found := await read_jobs(store, tenant, [id], entries=entries):
        return found[id]
    raise no_such_job(id)


async def read_jobs(
    store: Store, tenant: str, ids: Sequence[str], *, entries: int = 10, brief: bool = False
) -> dict[str, StoredJob]:
    """Return those of the jobs that exist and are the tenant's, with the newest entries of their logs."""
    found = await store.jobs.read(tenant, ids, entries=entries, brief=brief)
    if not (missing := [id for id in ids if id not in found]):
        return found
    links = await _read_links(store, missing)
    # A job that has no link is in Redis, perhaps because it has just been retried.
    found |= await store.jobs.read(tenant, (id for id in missing if id not in links), entries=entries, brief=brief)
    with DeadTopicReader(store) as reader:
        for batch in _in_batches(links):
            for id, letter in (await reader.find(tenant, batch)).items():
                found[id] = as_stored_job(letter.record, entries, brief=brief)
    return found


async def read_steps_and_waits(store: Store, job: StoredJob) -> tuple[dict[str, bytes], dict[str, bytes]]:
    if job.is_moved and (links := await _read_links(store, [job.id])):
        with DeadTopicReader(store) as reader:
            for letter in (await reader.find(split_queue_id(job.state.queue_id)[0], links)).values():
                return steps_and_waits(letter.record)
    return await store.waits.steps(job.id), await store.waits.read(job.id) if job.state.flags & HAS_WAITS else {}


class DeadLetterActions:
    def __init__(self, store: Store) -> None:
        self._store = store

    @cached_property
    def _topic(self) -> DeadTopicWriter:
        return DeadTopicWriter(self._store, ConfirmingProducer(self._store.settings))

    async def act(
        self, tenant: str, ids: Sequence[str], action: Action, actor: str, clear_steps: StepsToClear | None = None
    ) -> list[str]:
        """Retry or purge dead letters. Returns those of the ids that were the tenant's dead letters."""
        with DeadTopicReader(self._store) as reader:
            # The moved ones are the older, and go first so that jobs which share a key run again in their first order.
            links = await _read_links(self._store, ids)
            done = await self._take_back(reader, tenant, links, action, actor, clear_steps)
            stored = [id for id in ids if id not in links]
            done += await self._store.jobs.act_on_dead_letters(tenant, stored, action, actor, clear_steps)
            # One may have moved in between.
            links = await _read_links(self._store, set(stored).difference(done))
            return done + await self._take_back(reader, tenant, links, action, actor, clear_steps)

    async def _take_back(
        self,
        reader: DeadTopicReader,
        tenant: str,
        links: dict[str, Link],
        action: Action,
        actor: str,
        clear_steps: StepsToClear | None,
    ) -> list[str]:
        done = []
        for batch in _in_batches(links):
            tries = 0
            while found := await reader.find(tenant, batch):
                if (tries := tries + 1) > _MOST_TRIES:
                    raise Unavailable("other dead letters kept moving at the same moment; try again")
                letters = self._one_of_each_chain(found[id] for id in sorted(found))
                places = await self._topic.write_removals(letters, action)
                for letter, place in zip(letters, places, strict=True):
                    if await self._store.moved.take_back(letter, place, action, actor, clear_steps):
                        done.append(id := letter.record["id"])
                        del found[id]
                        tries = 0
                # The chains of the others have changed, so they are looked for again.
                batch = await _read_links(self._store, found)
        return done

    def _one_of_each_chain(self, letters: Iterable[Letter]) -> list[Letter]:
        first: dict[Chain, Letter] = {}
        for letter in letters:
            first.setdefault(chain_of(letter.record["id"], self._store.shards.count), letter)
        return list(first.values())


async def _read_links(store: Store, ids: Iterable[str]) -> dict[str, Link]:
    replies = await asyncio.gather(*(store.moved.links(*batch) for batch in batches_by_shard(ids, store.shards.count)))
    return {id: link for links in replies for id, link in links.items()}


def _in_batches(links: dict[str, Link]) -> Iterator[dict[str, Link]]:
    """Divide the links, oldest job first."""
    ids = sorted(links)
    return ({id: links[id] for id in ids[first : first + _BATCH]} for first in range(0, len(ids), _BATCH))
