"""The topic of the dead letters that have left Redis. store/dead_letters/chains.py explains its chains."""

import asyncio
import math
import struct
import time
from collections import defaultdict
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, Self

import orjson

from tickwheel.errors import Unavailable
from tickwheel.internal.kafka.place_reader import Place, PlaceReader
from tickwheel.internal.kafka.producer import ConfirmingProducer
from tickwheel.internal.model.queue_ids import split_queue_id
from tickwheel.internal.model.topic_names import dead_topic
from tickwheel.internal.store import Store
from tickwheel.internal.store.backup.records import Job
from tickwheel.internal.store.dead_letters.chains import Link, chain_of
from tickwheel.internal.store.dead_letters.moved import Letter
from tickwheel.internal.store.ids import shard_of

_VERSION = 2
# A record of this size fits the limit that Kafka gives a topic by default.
_PART_BYTES = 512 * 1024
# This is less than the 30 s for which clients wait, so that they get the reason.
_LONGEST_SEARCH_SECONDS = 20
# There are few threads, so that look-ups cannot starve the planner's other work.
_THREADS = ThreadPoolExecutor(4, "dead-letters")


class DeadTopicWriter:
    """Each method returns the place of each dead letter's new record, once Kafka has confirmed them all."""

    def __init__(self, store: Store, producer: ConfirmingProducer) -> None:
        self._topic = dead_topic(store.settings.namespace)
        self._keep_ms = store.moved.keep_ms
        self._producer = producer

    async def write(self, letters: Sequence[Letter]) -> list[Place]:
        contents: list[dict[str, Any]] = []
        for letter in letters:
            id, whole = letter.record["id"], orjson.dumps(letter.record)
            if len(whole) <= _PART_BYTES:
                contents.append({"dead_letter": orjson.Fragment(whole)})
            else:
                parts = {f"{id}/{at}": whole[at : at + _PART_BYTES] for at in range(0, len(whole), _PART_BYTES)}
                contents.append({"parts": await self._send(parts)})
        return await self._append(letters, contents)

    async def write_removals(self, letters: Sequence[Letter], action: str) -> list[Place]:
        return await self._append(letters, [{"removed_by": action}] * len(letters))

    async def _append(self, letters: Sequence[Letter], contents: Sequence[dict[str, Any]]) -> list[Place]:
        values = {}
        for letter, content in zip(letters, contents, strict=True):
            id = letter.record["id"]
            values[id] = orjson.dumps({"v": _VERSION, "id": id, "previous": letter.link.pack().hex(), **content})
        return await self._send(values)

    async def _send(self, values: Mapping[str, bytes]) -> list[Place]:
        places: dict[bytes, Place] = {}
        records = [(key.encode(), value) for key, value in values.items()]
        await self._producer.send(
            self._topic, self._keep_ms, records, hash_key=lambda key: shard_of(key.decode()), places=places
        )
        return [places[key] for key, _ in records]


class DeadTopicReader:
    """Finds moved dead letters for one request. It connects to Kafka only if a chain may lead to one."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._reader: PlaceReader | None = None
        self._reading: asyncio.Future[Any] | None = None
        self._give_up_at = time.monotonic() + _LONGEST_SEARCH_SECONDS

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        # A request that is cancelled leaves its thread at work with the consumer.
        self._give_up_at = 0
        if self._reading is not None:
            self._reading.add_done_callback(lambda _: self._reader and _THREADS.submit(self._reader.close))

    async def find(self, tenant: str, links: Mapping[str, Link]) -> dict[str, Letter]:
        """Follow each id's chain from its link. Returns the dead letters of the tenant that are in their time."""
        ended_after_ms = int(self._store.clock.now()) - self._store.moved.keep_ms
        if not (links := {id: link for id, link in links.items() if link.may_lead_to(id, ended_after_ms)}):
            return {}
        self._reading = asyncio.get_running_loop().run_in_executor(_THREADS, self._follow, links, ended_after_ms)
        found = await asyncio.shield(self._reading)
        # Kafka still has those of deleted queues, which ended before any present queue of that name was made.
        rows = await self._store.queues.of_tenant(tenant) if found else {}
        made_ms = {split_queue_id(queue_id)[1]: row["created_ms"] for queue_id, row in rows.items()}
        return {
            id: Letter(record, links[id])
            for id, record in found.items()
            if record["tenant"] == tenant and record["ended_ms"] > ended_after_ms
            if record["ended_ms"] >= made_ms.get(record["queue_name"], math.inf)
        }

    def _follow(self, links: Mapping[str, Link], ended_after_ms: int) -> dict[str, Job]:
        found, visited, shards = {}, defaultdict[str, set[Place]](set), self._store.shards.count
        while links:
            values, onward = self._read([link[:2] for link in links.values()]), {}
            for id, link in links.items():
                # A link into a topic that was made anew can lead anywhere, and the chain ends there.
                entry = _parse(values.get(link[:2]))
                if not entry or chain_of(entry["id"], shards) != chain_of(id, shards) or link[:2] in visited[id]:
                    continue
                visited[id].add(link[:2])
                if entry["id"] != id:
                    if entry["previous"].may_lead_to(id, ended_after_ms):
                        onward[id] = entry["previous"]
                elif record := entry.get("dead_letter") or self._join(entry.get("parts", ())):
                    found[id] = record
            links = onward
        return found

    def _join(self, parts: Sequence[Sequence[int]]) -> Any:
        places = [(partition, offset) for partition, offset in parts]
        values = self._read(places)
        return (
            orjson.loads(b"".join(map(values.__getitem__, places))) if places and len(values) == len(places) else None
        )

    def _read(self, places: Sequence[Place]) -> dict[Place, bytes]:
        topic = dead_topic(self._store.settings.namespace)
        if time.monotonic() > self._give_up_at:
            raise Unavailable(f"looking for dead letters in the topic {topic} took too long; ask for fewer at once")
        self._reader = self._reader or PlaceReader(self._store.settings, topic)
        return self._reader.read(places)


def _parse(value: bytes | None) -> dict[str, Any] | None:
    """Return a record of a chain, or None for anything else."""
    try:
        entry: dict[str, Any] = orjson.loads(value or b"")
        shard_of(entry["id"])
        return entry | {"previous": Link.unpack(bytes.fromhex(entry["previous"]))}
    except (ValueError, LookupError, TypeError, struct.error):
        return None
