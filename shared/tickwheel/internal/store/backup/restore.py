"""Restoring a backup.

While it lasts, the format row says so and no service will start. Nothing can then have run, so a restore that was
interrupted is simply cleared away by the next.
"""

import asyncio
import secrets
from collections import Counter
from collections.abc import Iterator

from tickwheel.errors import Conflict
from tickwheel.internal.model.fields import DEFAULT_TENANT
from tickwheel.internal.model.topic_names import jobs_topic
from tickwheel.internal.store import Store
from tickwheel.internal.store.backup.conversions import job_shard, on_shard
from tickwheel.internal.store.backup.export import running_services
from tickwheel.internal.store.backup.file import Reader
from tickwheel.internal.store.backup.keyspace import delete_keys, scan_keys
from tickwheel.internal.store.backup.loader import Loader, Source, place_schedule
from tickwheel.internal.store.backup.workflows import find_new_ids
from tickwheel.internal.store.cluster.members import NEWEST_FORMAT
from tickwheel.internal.store.cluster.tables import Row, Table
from tickwheel.internal.store.ids import shard_of


def check_backup(reader: Reader, namespace: str, shards: int) -> Iterator[tuple[str, str, str]]:
    """Read the whole file, or raise. Yields (kind, old id, new id) for each id that this many shards will change."""
    for record in reader:
        if record["kind"] == "queue":
            jobs_topic(namespace, record["name"])  # a longer namespace leaves less room for the name
        elif record["kind"] == "job" or record["kind"] == "schedule":
            shard = job_shard(record, shards) if record["kind"] == "job" else place_schedule(record, shards)[1]
            if shard != shard_of(record["id"]):
                yield record["kind"], record["id"], on_shard(record["id"], shard)


async def restore(store: Store, reader: Reader, *, replace: bool = False) -> Counter[str]:
    """Write a file that has passed `check_backup`. Returns how much there was of each kind."""
    store.shards.journal.ignores_behind = True
    await store.check_servers()
    if running := await running_services(store):
        raise Conflict(
            f"services are running in the namespace {store.settings.namespace!r} ({', '.join(running)}); "
            "stop them all, then restore"
        )
    if not replace:
        await refuse_if_holding_data(store)
    # A restore repeats no write, so it would otherwise fail on every run while a replica is lost.
    await asyncio.gather(*(primary.sit_out_first_wait() for primary in store.shards.routes.primaries.values()))
    header, claim = reader.header, _Claim(store)
    source = Source(header["namespace"], header["shards"], "it was running when the backup was made")
    loader = Loader(store, source, find_new_ids(reader, store.shards.count), claim.check)
    await claim.take()
    await delete_keys(store.shards, but=b"table:format")
    await store.format.switch(is_restore=True)
    await loader.load(reader)
    await store.webhooks.copy_to_shards()
    await claim.release()
    return loader.counts


async def refuse_if_holding_data(store: Store) -> None:
    if await _holds_data(store):
        raise Conflict(
            f"the namespace {store.settings.namespace!r} already holds data; restore into an empty Redis or another "
            "TICKWHEEL_NAMESPACE, or give --replace to delete that data first"
        )


async def _holds_data(store: Store) -> bool:
    """Return whether a restore would overwrite anything. What services write as they start does not count."""
    stored = await Table(store.shards, "format").get("format")
    if stored and "restoring" in stored:
        return False
    if stored and stored["version"] > NEWEST_FORMAT:
        return True
    async for page in scan_keys(store.shards, kind="hash"):
        if any(
            name.removeprefix(b"v2:") in (b"states", b"plans", b"table:api-keys", b"table:webhooks") for _, name in page
        ):
            return True
    tenants, queues = await store.tenants.all(), await store.queues.of_tenant(None)
    is_set_up = any(name != DEFAULT_TENANT or len(row) > 1 for name, row in tenants.items())
    return is_set_up or any(row["version"] for row in queues.values())


class _Claim:
    """A restore's hold on the format row, which keeps services and other restores away."""

    def __init__(self, store: Store) -> None:
        self._table = Table(store.shards, "format")
        self._row: Row = {"version": NEWEST_FORMAT, "shards": store.shards.count}
        self._token = secrets.token_hex(8)

    async def take(self) -> None:
        await self._table.update("format", lambda _: self._row | {"restoring": self._token})

    async def check(self) -> None:
        await self._write_if_still_ours(self._row | {"restoring": self._token})

    async def release(self) -> None:
        await self._write_if_still_ours(self._row)

    async def _write_if_still_ours(self, new: Row) -> None:
        def change(row: Row | None) -> Row:
            if row is None or row.get("restoring") != self._token:
                raise Conflict("another restore has begun in this namespace, or Redis has lost this one's writes")
            return new

        await self._table.update("format", change)
