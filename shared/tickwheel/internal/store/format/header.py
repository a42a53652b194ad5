"""Reading the header of a shard, which has its format and its write counters."""

from typing import NamedTuple

from tickwheel.internal.store.format.write_counters import Acknowledged
from tickwheel.internal.store.redis.shards import Shards


class Header(NamedTuple):
    format: int
    restored_at: int
    # This is the counter at the place that was asked for.
    writes: int
    # These are of the counter that rose last.
    latest_place: int
    latest_writes: int

    def lacks(self, known: Acknowledged) -> bool:
        return (self.restored_at, self.writes) < (known.restored_at, known.writes)


async def read_headers(shards: Shards) -> dict[int, Header]:
    """Return the header of each shard that can be reached, with this process's own counter."""
    replies = await shards.sweep("format/read_header", shards.all, place=shards.writes.place)
    return {shard: Header(*reply) for shard, reply in replies.items()}


async def confirm_header(shards: Shards, shard: int, place: int) -> Header:
    """Read a header as a write is acknowledged. A primary that has been replaced unawares cannot answer."""
    return Header(*await shards.run_durably("format/read_header", shard, place=place))
