"""Restoring a backup.

While it lasts, the format row says so and no service will start. Nothing can then have run, so a restore that was
interrupted is simply cleared away by the next.
"""

import asyncio
import math
import secrets
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from typing import Any

from tickwheel.errors import Conflict, InvalidInput
from tickwheel.internal.model.fields import DEFAULT_TENANT
from tickwheel.internal.model.queue_ids import queue_id_of
from tickwheel.internal.model.topic_names import jobs_topic
from tickwheel.internal.store import Store
from tickwheel.internal.store.backup.conversions import TABLES, job_arguments, job_shard, on_shard, schedule_arguments
from tickwheel.internal.store.backup.export import running_services
from tickwheel.internal.store.backup.file import Reader
from tickwheel.internal.store.backup.keyspace import delete_keys, scan_keys
from tickwheel.internal.store.backup.moved import count_moved, restore_links
from tickwheel.internal.store.backup.records import (
    Header,
    IdempotencyRecord,
    MovedLinks,
    Record,
    Schedule,
    TableRow,
)
from tickwheel.internal.store.backup.waits import NewId
from tickwheel.internal.store.backup.workflows import find_new_ids, restore_workflow
from tickwheel.internal.store.cluster.members import NEWEST_FORMAT
from tickwheel.internal.store.cluster.tables import Row, Table
from tickwheel.internal.store.ids import shard_for, shard_of
from tickwheel.internal.timing.schedule_spec import ScheduleSpec, validate_schedule

_MOST_ITEMS, _MOST_BYTES = 1000, 4 * 1024 * 1024


def check_backup(reader: Reader, namespace: str, shards: int) -> Iterator[tuple[str, str, str]]:
    """Read the whole file, or raise. Yields (kind, old id, new id) for each id that this many shards will change."""
    for record in reader:
        if record["kind"] == "queue":
            jobs_topic(namespace, record["name"])  # a longer namespace leaves less room for the name
        elif record["kind"] == "job" or record["kind"] == "schedule":
            shard = job_shard(record, shards) if record["kind"] == "job" else _place(record, shards)[1]
            if shard != shard_of(record["id"]):
                yield record["kind"], record["id"], on_shard(record["id"], shard)


async def restore(store: Store, reader: Reader, *, replace: bool = False) -> Counter[str]:
    """Write a file that has passed `check_backup`. Returns how much there was of each kind."""
    await store.check_servers()
    if running := await running_services(store):
        raise Conflict(
            f"services are running in the namespace {store.settings.namespace!r} ({', '.join(running)}); "
            "stop them all, then restore"
        )
    if not replace and await _holds_data(store):
        raise Conflict(
            f"the namespace {store.settings.namespace!r} already holds data; restore into an empty Redis or another "
            "TICKWHEEL_NAMESPACE, or give --replace to delete that data first"
        )
    # A restore repeats no write, so it would otherwise fail on every run while a replica is lost.
    await asyncio.gather(*(primary.sit_out_first_wait() for primary in store.shards.routes.primaries.values()))
    writer = _Writer(store, reader.header, find_new_ids(reader, store.shards.count))
    await writer.begin()
    for record in reader:
        await writer.add(record)
    await writer.end()
    return writer.counts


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


def _place(saved: Schedule, shards: int) -> tuple[ScheduleSpec, int]:
    try:
        spec = validate_schedule(saved["definition"])
    except InvalidInput as error:
        raise InvalidInput(f"the schedule {saved['id']} in the backup cannot be read: {error}") from None
    return spec, shard_for(saved["tenant"], spec.job_key, shards)


class _Writer:
    def __init__(self, store: Store, header: Header, new_id: NewId) -> None:
        self._new_id = new_id
        self.counts: Counter[str] = Counter()
        self._store = store
        self._old_shards, self._old_namespace = header["shards"], header["namespace"]
        self._format = Table(store.shards, "format")
        self._row: Row = {"version": NEWEST_FORMAT, "shards": store.shards.count}
        self._token = secrets.token_hex(8)
        self._batches: defaultdict[int, dict[str, list[Any]]] = defaultdict(
            lambda: {"schedules": [], "jobs": [], "idempotency_records": []}
        )
        self._items = self._bytes = 0

    async def begin(self) -> None:
        await self._format.update("format", lambda _: self._row | {"restoring": self._token})
        await delete_keys(self._store.shards, but=b"table:format")
        await self._store.format.switch(is_restore=True)

    async def add(self, record: Record) -> None:
        if record["kind"] == "job":
            shard = job_shard(record, self._store.shards.count)
            job = job_arguments(record, shard, self._new_id)
            self._hold(
                shard, "jobs", job, 1, sum(map(len, (job["body"], *job["log"], *job["steps"]))) + len(str(job["waits"]))
            )
        elif record["kind"] == "workflow":
            await restore_workflow(self._store, record, self._new_id)
            self.counts["workflow"] += not record["is_hidden"]
        elif record["kind"] == "schedule":
            await self._add_schedule(record)
        elif record["kind"] == "idempotency_key":
            self._add_idempotency_record(record)
        elif record["kind"] == "moved_dead_letters":
            await self._add_moved(record)
        elif record["kind"] == "intake_mark":
            await self._store.submission.intake_offset(record["partition"], record["offset"])
        else:
            await self._add_row(record)
        if self._items >= _MOST_ITEMS or self._bytes >= _MOST_BYTES:
            await self._flush()

    async def end(self) -> None:
        await self._flush()
        await self._store.webhooks.copy_to_shards()
        await self._format.update("format", self._if_still_ours(self._row))

    async def _add_schedule(self, saved: Schedule) -> None:
        spec, shard = _place(saved, self._store.shards.count)
        schedule = schedule_arguments(saved, spec, shard)
        # A name that was deleted and declared again during the backup can be in the file twice.
        if await self._store.schedules.bind_names(saved["tenant"], [(spec.name, "", schedule["id"])]) == [
            schedule["id"]
        ]:
            self._hold(shard, "schedules", schedule, 2 + len(saved["history"]) // 4, len(schedule["spec"]))

    def _add_idempotency_record(self, saved: IdempotencyRecord) -> None:
        """Write an idempotency record to every shard that its key could now hash to, since the hash itself is lost."""
        queue_id, shards = queue_id_of(saved["tenant"], saved["queue_name"]), self._store.shards.count
        record = {
            "id": saved["job_id"],
            "queue_id": queue_id,
            "type": saved["type"],
            "keep_until": saved["keep_until_ms"],
        }
        step = math.gcd(self._old_shards, shards)
        for shard in range(saved["shard"] % step, shards, step):
            self._hold(shard, "idempotency_records", {"digest": saved["digest"], **record}, 1, 0)

    async def _add_moved(self, saved: MovedLinks) -> None:
        """The links name places in one namespace's topic, and the chains follow from the number of shards."""
        if (self._old_namespace, self._old_shards) == (self._store.settings.namespace, self._store.shards.count):
            await restore_links(self._store, saved)
        else:
            self.counts["moved_left_out"] += count_moved(saved)

    async def _add_row(self, saved: TableRow) -> None:
        await Table(self._store.shards, TABLES[saved["kind"]]).update(saved["name"], lambda _: saved["fields"])
        if saved["kind"] == "queue" and saved["fields"]["version"]:
            await self._store.queues.copy_mode(saved["name"], saved["fields"])
        self.counts[saved["kind"]] += 1

    def _hold(self, shard: int, kind: str, arguments: dict[str, Any], items: int, size: int) -> None:
        self._batches[shard][kind].append(arguments)
        self._items, self._bytes = self._items + items, self._bytes + size

    async def _flush(self) -> None:
        await self._format.update("format", self._if_still_ours(self._row | {"restoring": self._token}))
        writes = (
            self._store.shards.run_durably("backup/restore", shard, **batch) for shard, batch in self._batches.items()
        )
        for schedules, jobs, dead_letters in await asyncio.gather(*writes):
            self.counts.update(schedule=schedules, job=jobs, dead_letter=dead_letters)
        self._batches.clear()
        self._items = self._bytes = 0

    def _if_still_ours(self, new: Row) -> Callable[[Row | None], Row]:
        def change(row: Row | None) -> Row:
            if row is None or row.get("restoring") != self._token:
                raise Conflict("another restore has begun in this namespace, or Redis has lost this one's writes")
            return new

        return change
