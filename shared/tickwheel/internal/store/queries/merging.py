"""Merging the sorted sets of many shards into one list, reading no further into each than the caller goes."""

import heapq
from collections.abc import AsyncIterator, Awaitable, Callable
from typing import NamedTuple

FIRST_PAGE = 8
_LARGEST_PAGE = 1024


class Position(NamedTuple):
    """A place in a list. Unlike a rank, it means the same whatever has come or gone since."""

    score: float
    id: str


class Source(NamedTuple):
    """A sorted set's first rows, of which `asked` were asked for, and a way to read so many more beyond a row."""

    rows: list[Position]
    asked: int
    read_on: Callable[[Position, int], Awaitable[list[Position]]]


async def merge(sources: list[Source], ascending: bool) -> AsyncIterator[Position]:
    """A position that is in two sources is given once."""
    sign, last = 1 if ascending else -1, None
    heads: list[tuple[float, int, int]] = []
    # Each source's next row is at the end of its list.
    rows = [sorted(source.rows, reverse=ascending) for source in sources]
    next_count = [source.asked * 3 if len(source.rows) == source.asked else 0 for source in sources]

    def offer(number: int) -> None:
        if rows[number]:
            score, id = rows[number][-1]
            heapq.heappush(heads, (sign * score, sign * int.from_bytes(id.encode()), number))

    for number in range(len(sources)):
        offer(number)
    while heads:
        number = heapq.heappop(heads)[2]
        if (position := rows[number].pop()) != last:
            yield (last := position)
        if not rows[number] and next_count[number]:
            count = min(max(next_count[number], FIRST_PAGE), _LARGEST_PAGE)
            rows[number] = sorted(await sources[number].read_on(position, count), reverse=ascending)
            next_count[number] = count * 4 if len(rows[number]) == count else 0
        offer(number)
