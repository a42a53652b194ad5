"""How a dead letter that has moved to Kafka is found by its id, with a table of fixed size in Redis.

An id hashes to one of its shard's chains. Redis holds a link to each chain's newest record, and every record holds the
link to the one before it. The first record of the id along its chain says what became of the job: either it is the
dead letter, or it says that the dead letter has been retried or purged.

A record counts only once Redis links to it, and the script that sets the link also deletes the job or brings it back.
So a record that is sent twice, or sent by a service that then dies, is on no chain and does no harm.
"""

import math
import struct
from typing import NamedTuple, Self

from tickwheel.internal.store.ids import created_ms, digest, shard_of

# The shards share these chains, which take 2 MiB in all.
_CHAINS = 2**17
_LAYOUT = struct.Struct("<QII")
_OFFSET_BITS = 44
LINK_BYTES = _LAYOUT.size


class Chain(NamedTuple):
    shard: int
    number: int


def chains_in_a_shard(shards: int) -> int:
    return _CHAINS // shards


def chain_of(id: str, shards: int) -> Chain:
    return Chain(shard_of(id), int(digest(id)[:8], 16) % chains_in_a_shard(shards))


class Link(NamedTuple):
    """The place of a record. The times are the latest from there to the chain's end, so a look-up can stop early."""

    partition: int = 0
    offset: int = 0
    created_second: int = 0
    ended_second: int = 0

    @classmethod
    def unpack(cls, packed: bytes) -> Self:
        place, created, ended = _LAYOUT.unpack(packed)
        partition, offset = divmod(place, 2**_OFFSET_BITS)
        return cls(partition, offset, created, ended)

    def pack(self) -> bytes:
        return _LAYOUT.pack(self.partition << _OFFSET_BITS | self.offset, self.created_second, self.ended_second)

    def followed_by(self, place: tuple[int, int], id: str, ended_ms: int) -> "Link":
        """Return the link to a new record of this chain."""
        created, ended = math.ceil(created_ms(id) / 1000), math.ceil(ended_ms / 1000)
        return Link(*place, max(self.created_second, created), max(self.ended_second, ended))

    def may_lead_to(self, id: str, ended_after_ms: int) -> bool:
        return self.created_second * 1000 >= created_ms(id) and self.ended_second * 1000 > ended_after_ms
