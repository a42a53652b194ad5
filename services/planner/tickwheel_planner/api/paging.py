"""One page of a list, and how to get the next.

A filter with no index is a search, which may have to read a million jobs. A caller that follows cursors gets what one
step of it found, even if that is nothing. Any other would take a short page for the end, so for it the search goes on
until the page is full or the list is over, and fails if that takes too long. In the same way, a page of large rows is
cut short only for a caller that follows cursors.
"""

import time
from bisect import bisect_right
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Annotated, TypeVar

from fastapi import Header, Query, Request, Response

from tickwheel.errors import InvalidInput
from tickwheel.internal.store.queries.listing import Position
from tickwheel_planner.api.cursors import Cursor, read_cursor, write_cursor
from tickwheel_planner.api.reply_size import ReplySize

Row = TypeVar("Row")
# A filter is given ids, and returns those that pass it.
IdFilter = Callable[[list[str]], Awaitable[list[str]]]

_STEP = 10_000
_FIRST_BATCH, _LARGEST_BATCH = 250, 2500
# This is less than the 30 s for which clients wait, so that they get the reason.
_LONGEST_SEARCH_SECONDS = 20

Offset = Annotated[int, Query(ge=0, le=10_000)]
CursorText = Annotated[str | None, Query(description="The last reply's X-Next-Cursor, to go on from there.")]
_FollowsCursor = Annotated[bool, Header(description="Lets a search answer after one step, with a short page.")]


@dataclass
class Page:
    limit: int
    offset: int
    response: Response
    # This is the path of the list. It is None on a route that takes no cursor.
    path: str | None = None
    after: Position | None = None
    may_be_short: bool = False

    def note_more(self, has_more: bool) -> None:
        """Set the paging headers for a list whose rows have no position, and so are counted from its start."""
        self._note_next(Cursor(None, self.offset + self.limit) if has_more else None)

    def note_total(self, total: int) -> None:
        self.response.headers["X-Total-Count"] = str(total)

    async def ranked(self, ids: Sequence[str]) -> AsyncIterator[Position]:
        """Yield the positions in a sorted list from beyond `after`, or from its rank if that row has gone."""
        first = 0
        if self.after:
            first = ids.index(self.after.id) + 1 if self.after.id in ids else max(0, int(self.after.score))
        for rank in range(first, len(ids)):
            yield Position(rank, ids[rank])

    def cut(self, everything: list[Row], name: Callable[[Row], str] | None = None) -> list[Row]:
        """Return this page of a list that is all in memory. Give `name` if the list is sorted by it."""
        first = self.offset + (bisect_right(everything, self.after.id, key=name) if name and self.after else 0)
        rows, has_more = everything[first : first + self.limit], len(everything) > first + self.limit
        if name and has_more:
            self._note_next(Cursor(Position(0, name(rows[-1]))))
        else:
            self.note_more(has_more)
        return rows

    async def fill(
        self,
        positions: AsyncIterator[Position],
        read: Callable[[list[str]], Awaitable[Mapping[str, Row]]],
        matching: IdFilter | None = None,
        *,
        reply_size: ReplySize | None = None,
    ) -> list[Row]:
        """Return this page of the ids in `positions`, which starts at `self.after`, that are `matching`.

        `read` leaves out what has gone or changed since the index was read, and later rows take its place.
        """
        found: list[tuple[Position, Row]] = []
        seen: set[str] = set()  # a job that moves meanwhile can turn up twice
        last_read = self.after
        skip, searched, give_up_at = self.offset, 0, time.monotonic() + _LONGEST_SEARCH_SECONDS
        while True:
            # One row more than the page tells whether there is another.
            size = min(_FIRST_BATCH + searched, _LARGEST_BATCH) if matching else skip + self.limit + 1 - len(found)
            batch = await next_positions(positions, size)
            place_of = {position.id: position for position in batch if position.id not in seen}
            ids = list(place_of)
            if matching:
                ids = await matching(ids)
            seen.update(ids)
            ids, skip = ids[skip:], max(0, skip - len(ids))
            while ids and (room := self.limit + 1 - len(found)):
                wanted = ids[:room]
                fitting = await reply_size.admit(wanted, room - 1) if reply_size else wanted
                rows = await read(fitting)
                found += [(place_of[id], rows[id]) for id in fitting if id in rows]
                ids, last_read = ids[len(fitting) :], place_of[fitting[-1]] if fitting else last_read
                if fitting != wanted and (self.may_be_short or len(found) == self.limit):
                    self._note_next(Cursor(last_read))
                    return [row for _, row in found]
            searched += len(batch)

            if len(found) > self.limit:
                self._note_next(Cursor(found[self.limit - 1][0]))
            elif len(batch) < size:
                self._note_next(None)
            elif matching and searched >= _STEP and (self.may_be_short or len(found) == self.limit):
                self._note_next(Cursor(batch[-1], skip))
            elif time.monotonic() > give_up_at:
                raise _too_long(searched)
            else:
                continue
            return [row for _, row in found[: self.limit]]

    def _note_next(self, cursor: Cursor | None) -> None:
        self.response.headers["X-Has-More"] = "true" if cursor else "false"
        if cursor and self.path:
            self.response.headers["X-Next-Cursor"] = write_cursor(cursor, self.path)


async def requested_page(
    request: Request,
    response: Response,
    limit: Annotated[int, Query(ge=1, le=100)] = 50,
    offset: Offset = 0,
    cursor: CursorText = None,
    x_follows_cursor: _FollowsCursor = False,
) -> Page:
    path = request.scope["path"]
    if not cursor:
        return Page(limit, offset, response, path, may_be_short=x_follows_cursor)
    if offset:
        raise InvalidInput("cursor: it already says where to go on from, so leave out offset")
    after, skip = read_cursor(cursor, path)
    return Page(limit, skip, response, path, after, may_be_short=True)


async def next_positions(positions: AsyncIterator[Position], count: int) -> list[Position]:
    taken = []
    async for position in positions:
        taken.append(position)
        if len(taken) == count:
            break
    return taken


def _too_long(searched: int) -> InvalidInput:
    return InvalidInput(
        f"the page was still not full after a search of {searched:,} rows; filter by queue_name or status as well, "
        "upgrade the client, or send the header X-Follows-Cursor: true and pass each X-Next-Cursor as cursor",
        code="SEARCH_TOO_LONG",
    )
