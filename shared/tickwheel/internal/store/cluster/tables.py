"""Small cluster-wide tables of JSON rows, changed by compare-and-set."""

import math
import time
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import orjson

from tickwheel.errors import Unavailable
from tickwheel.internal.store.redis.shards import Shards

Row = dict[str, Any]
# A copy of a table is used for this long: past a stock Cluster's failover, yet soon enough the end of a revoked key.
STALE_SECONDS = 60.0


class Action(NamedTuple):
    """An operator's action, for the audit log."""

    event: str
    details: dict[str, Any]


class Share(NamedTuple):
    """A limit on the rows whose fields start alike."""

    prefix: str
    most: int


class TableFull(Exception):
    pass


class ShareFull(Exception):
    pass


class Table:
    def __init__(self, shards: Shards, name: str, most: int | None = None) -> None:
        self._shards = shards
        self._name = name
        self._most = most
        self._copy: dict[str, bytes] = {}
        self._copied_at = -math.inf

    async def keep_copy(self) -> None:
        """Read the whole table, so that reads can be answered for a while if its shard goes away."""
        began = time.monotonic()
        self._copy, self._copied_at = await self._read(None), began

    def recall(self, fields: Sequence[str] | None, outage: Unavailable) -> dict[str, Row]:
        """Return rows from the copy. If it is too old, or lacks a row that may be newer, `outage` is raised."""
        if time.monotonic() - self._copied_at > STALE_SECONDS or not self._copy.keys() >= set(fields or ()):
            raise outage
        return {field: orjson.loads(self._copy[field]) for field in (self._copy if fields is None else fields)}

    async def read(self, fields: Sequence[str] | None = None) -> dict[str, Row]:
        try:
            return {field: orjson.loads(value) for field, value in (await self._read(fields)).items()}
        except Unavailable as outage:
            return self.recall(fields, outage)

    async def get(self, field: str) -> Row | None:
        return (await self.read([field])).get(field)

    async def update(
        self,
        field: str,
        change: Callable[[Row | None], Row | None],
        action: Action | None = None,
        share: Share | None = None,
    ) -> Row | None:
        """Replace a row by what `change` makes of it, and return that. None is no row."""
        while True:
            # An action reads durably. It may repeat one that no replica has yet, and it would then write nothing to
            # wait for.
            seen = (await self._read([field], durably=action is not None)).get(field)
            row = change(None if seen is None else orjson.loads(seen))
            value = None if row is None else orjson.dumps(row)
            if value == seen:
                return row
            verdict = await self._shards.run_durably(
                "cluster/write_table",
                0,
                table=self._name,
                field=field,
                seen=seen,
                value=value,
                most=self._most,
                event=action,
                share=share,
            )
            if verdict == b"full":
                raise TableFull
            if verdict == b"share full":
                raise ShareFull
            if verdict == b"ok":
                self._correct_copy(field, value)
                return row

    async def _read(self, fields: Sequence[str] | None, durably: bool = False) -> dict[str, bytes]:
        run = self._shards.run_durably if durably else self._shards.run
        flat = await run("cluster/read_table", 0, table=self._name, fields=fields)
        rows = dict(zip(map(bytes.decode, flat[::2]), flat[1::2], strict=True))
        for field in fields or ():
            self._correct_copy(field, rows.get(field))
        return rows

    def _correct_copy(self, field: str, value: bytes | None) -> None:
        if value is None:
            self._copy.pop(field, None)
        elif self._copied_at > -math.inf:
            self._copy[field] = value
