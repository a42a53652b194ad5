"""The event outbox, and the counters that are made from it."""

from collections.abc import Mapping, Sequence
from itertools import repeat
from typing import Any, NamedTuple

import msgpack

from tickwheel.internal.store.jobs.state import State, unpack_state
from tickwheel.internal.store.redis.shards import Shards

_READ_BYTES = 64 * 1024


class Event(NamedTuple):
    """`state` is the job's state once the transition was made, or None for an event that concerns no job."""

    id: str
    name: str
    at_ms: int
    job_id: str
    state: State | None
    details: dict[str, Any]


class CounterSet(NamedTuple):
    """Increases to a set of counters, which is deleted `keep_ms` after it is first written."""

    name: str
    keep_ms: int
    increases: Mapping[str, int]


class Unrelayed(NamedTuple):
    batch_ids: list[bytes]
    events: list[Event]


class Outbox:
    def __init__(self, shards: Shards) -> None:
        self._shards = shards

    async def read(self, shard: int) -> Unrelayed:
        """A shard's oldest events. Replicas must have them first, or Kafka could be told what a failover undoes."""
        return _decode(shard, await self._shards.run_durably("events/read_events", shard, bytes=_READ_BYTES))

    async def confirm(self, shard: int, relayed: Unrelayed, counters: Sequence[CounterSet] = ()) -> bool:
        """Remove events that Kafka has, and count them. Returns False if someone already has."""
        done: bool = await self._shards.run(
            "events/confirm_events", shard, batches=relayed.batch_ids, events=len(relayed.events), counters=counters
        )
        return done

    async def read_counters(self, names: Sequence[str], fields: Sequence[str] | None = None) -> list[dict[str, int]]:
        """Each named set of counters, summed over the shards."""
        totals: list[dict[str, int]] = [{} for _ in names]
        for reply in await self._shards.sweep_all("events/read_counters", names=names, fields=fields):
            for total, flat in zip(totals, reply, strict=True):
                for field, count in zip(map(bytes.decode, flat[::2]), flat[1::2], strict=True):
                    total[field] = total.get(field, 0) + int(count)
        return totals


def _decode(shard: int, flat: list[bytes]) -> Unrelayed:
    events: list[Event] = []
    for batch_id, batch in zip(flat[::2], flat[1::2], strict=True):
        at_ms, values = msgpack.unpackb(batch, raw=True)
        stem, first = f"{batch_id.decode()}-{shard}", len(events)
        for place in range(0, len(values), 4):
            raw_name, ids, packed, raw_details = values[place : place + 4]
            name, details = raw_name.decode(), _as_text(raw_details or {})
            # The first release also grouped jobs that have keys, and stored a state for each.
            states = (
                map(unpack_state, packed)
                if isinstance(packed, list)
                else repeat(unpack_state(packed) if packed else None)
            )
            for job_id, state in zip(ids if isinstance(ids, list) else (ids,), states, strict=False):
                events.append(Event(f"{stem}-{len(events) - first}", name, at_ms, job_id.decode(), state, details))
    return Unrelayed(flat[::2], events)


def _as_text(value: Any) -> Any:
    if isinstance(value, dict):
        return {key.decode(): _as_text(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_as_text(item) for item in value]
    return value.decode() if isinstance(value, bytes) else value
