"""Making a backup. Services may be running."""

import math
from collections import Counter, defaultdict
from collections.abc import AsyncIterator, Callable, Collection
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, cast

from tickwheel import __version__
from tickwheel.errors import SetupError
from tickwheel.internal.model.fields import format_utc
from tickwheel.internal.model.settings import Settings
from tickwheel.internal.store import Store
from tickwheel.internal.store.backup.conversions import TABLES, idempotency_record, job_record, schedule_record
from tickwheel.internal.store.backup.file import writing
from tickwheel.internal.store.backup.keyspace import scan_keys
from tickwheel.internal.store.backup.moved import hold_and_read_links, hold_moves
from tickwheel.internal.store.backup.records import Header, Record
from tickwheel.internal.store.backup.workflows import export_workflows
from tickwheel.internal.store.cluster.tables import Table
from tickwheel.internal.store.format.stored_format import check_format
from tickwheel.internal.store.ids import shard_prefix
from tickwheel.internal.store.redis.connection import address
from tickwheel.internal.store.schedules.stored_schedule import Damaged, Progress, StoredSchedule

_MOST_PASSES_WHILE_RUNNING = 10


@dataclass
class Summary:
    """`counts` is by kind of record, with dead letters counted apart from jobs."""

    shards: int
    counts: Counter[str] = field(default_factory=Counter)
    warnings: list[str] = field(default_factory=list)


async def running_services(store: Store) -> list[str]:
    return [role for role in ("planner", "dispatcher", "executor") if await store.members.alive(role)]


async def back_up(settings: Settings, path: Path, test_clock: Callable[[], float] | None = None) -> Summary:
    store = Store(replace(settings, shards=await _stored_shards(settings)), test_clock)
    try:
        summary = Summary(store.shards.count)
        if await running_services(store):
            summary.warnings.append(
                "services are running, so a restore would lose what is submitted from now on and repeat what runs; "
                "to move the data, stop them and back up again"
            )
        # A backup holds no messages. Those that running services send later are made good at the restore.
        await store.courier.carry_all(_MOST_PASSES_WHILE_RUNNING if summary.warnings else math.inf)
        for shard in store.shards.all:  # nor does it hold feeds, so the webhooks that are owed become jobs now
            await store.deliveries.make_owed(shard, _MOST_PASSES_WHILE_RUNNING if summary.warnings else None)
        header: Header = {
            "tickwheel_backup": 1,
            "release": __version__,
            "created_at": format_utc(int(store.clock.now())),
            "namespace": settings.namespace,
            "shards": store.shards.count,
        }
        with writing(path, header) as write:
            async for record in read_records(store, store.shards.all, summary.warnings):
                write(record)
                kind = "dead_letter" if record.get("status") == "deadletter" else record["kind"]
                summary.counts[kind] += not record.get("is_hidden")
        return summary
    finally:
        await store.close()


async def _stored_shards(settings: Settings) -> int:
    """Return the shard count that Redis holds. TICKWHEEL_SHARDS may already be set to the count for the restore."""
    store = Store(settings)
    try:
        stored = await Table(store.shards, "format").get("format")
    finally:
        await store.close()
    if stored is None:
        raise SetupError(
            f"Redis at {address(settings.redis_url)} has nothing in the namespace {settings.namespace!r}; "
            "check TICKWHEEL_REDIS_URL and TICKWHEEL_NAMESPACE"
        )
    check_format(stored)
    return int(stored["shards"])


async def read_records(store: Store, shards: Collection[int], warnings: list[str]) -> AsyncIterator[Record]:
    """Yield every record of these shards.

    Intake offsets come first, so that none covers a job that the file lacks. Workflows come before jobs, so that
    none counts on a job that had ended unseen. Tables come last, so that they have the tenant and queue of every job.
    """
    if 0 in shards:
        async for mark in _intake_marks(store):
            yield mark
    async for workflow in export_workflows(store, shards):
        yield workflow
    for shard in shards:
        if links := await hold_and_read_links(store, shard):
            yield links
        async for (id, plan, spec), outcomes, jobs, left_ids in _export(store, shard, "schedules"):
            try:
                yield schedule_record(StoredSchedule(id.decode(), plan, spec, False, Progress()), outcomes)
            except Damaged as damage:
                warnings.append(f"the schedule {id.decode()} is left out, since {damage}; declare it again")
            for job in jobs:
                yield job_record(job)
            async for job in _read(store, shard, "jobs", left_ids, in_histories=True):
                yield job_record(job)
        async for job in _export(store, shard, "jobs"):
            yield job_record(job)
        await hold_moves(store, shard, 0)
    async for record in _idempotency_records(store, shards):
        yield record
    for kind, table in TABLES.items() if 0 in shards else ():
        for name, fields in (await Table(store.shards, table).read()).items():
            yield {"kind": cast(Any, kind), "name": name, "fields": fields}


async def _intake_marks(store: Store) -> AsyncIterator[Record]:
    async for names in scan_names(store, 0, "intake_offsets"):
        for partition in (name.decode().removesuffix(":all") for name in names if name.endswith(b":all")):
            offset = await store.submission.intake_offset(partition)
            yield {"kind": "intake_mark", "partition": partition, "offset": offset}


async def scan_names(store: Store, shard: int, of: str) -> AsyncIterator[list[bytes]]:
    cursor = None
    while cursor != b"0":
        cursor, names = await store.shards.run("backup/scan_fields", shard, of=of, cursor=cursor or b"0")
        yield names


async def _export(store: Store, shard: int, of: str) -> AsyncIterator[Any]:
    async for ids in scan_names(store, shard, of):
        async for row in _read(store, shard, of, ids):
            yield row


async def _read(store: Store, shard: int, of: str, ids: list[bytes], **args: Any) -> AsyncIterator[Any]:
    while ids:
        await hold_moves(store, shard)
        done, rows = await store.shards.run(f"backup/export_{of}", shard, ids=ids, **args)
        del ids[:done]
        for row in rows:
            yield row


async def _idempotency_records(store: Store, wanted: Collection[int]) -> AsyncIterator[Record]:
    shards, start = store.shards, b"idempotency:"
    shard_at = {shard_prefix(store.settings.namespace, shard, shards.count).encode(): shard for shard in shards.all}
    async for page in scan_keys(shards, "idempotency:*"):
        digests = defaultdict(list)
        for prefix, name in page:
            if name.startswith(start):
                digests[shard_at[prefix]].append(name.removeprefix(start))
        for shard in digests.keys() & set(wanted):
            for row in await shards.run("backup/export_idempotency_records", shard, digests=digests[shard]):
                yield idempotency_record(shard, row)
