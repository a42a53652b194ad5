"""Writing records into Redis, whether they come from a backup file or from the journal."""

import asyncio
import base64
import math
from collections import Counter, defaultdict
from collections.abc import Awaitable, Callable, Iterable
from typing import Any, NamedTuple

from tickwheel.errors import InvalidInput
from tickwheel.internal.model.queue_ids import queue_id_of
from tickwheel.internal.store import Store
from tickwheel.internal.store.backup.conversions import TABLES, job_arguments, job_shard, schedule_arguments
from tickwheel.internal.store.backup.moved import count_moved, restore_links
from tickwheel.internal.store.backup.records import (
    IdempotencyRecord,
    IntakeOffset,
    Job,
    MovedLinks,
    Record,
    Request,
    Schedule,
    TableRow,
)
from tickwheel.internal.store.backup.waits import NewId
from tickwheel.internal.store.backup.workflows import restore_workflow
from tickwheel.internal.store.cluster.tables import Table
from tickwheel.internal.store.ids import shard_for
from tickwheel.internal.tasks import cancel_all
from tickwheel.internal.timing.schedule_spec import ScheduleSpec, validate_schedule

_MOST_ITEMS, _MOST_BYTES = 1000, 4 * 1024 * 1024
_RECORDS_IN_A_TURN = 20
_LISTS = ("schedules", "jobs", "idempotency_records", "requests", "intake_offsets")

# This has the arguments of restore.lua for each shard.
_Batches = defaultdict[int, dict[str, list[Any]]]


class Source(NamedTuple):
    """Where records were made. `interruption` is the reason to give for a job that was running."""

    namespace: str
    shards: int
    interruption: str


def place_schedule(saved: Schedule, shards: int) -> tuple[ScheduleSpec, int]:
    try:
        spec = validate_schedule(saved["definition"])
    except InvalidInput as error:
        raise InvalidInput(f"the saved schedule {saved['id']} cannot be read: {error}") from None
    return spec, shard_for(saved["tenant"], spec.job_key, shards)


class Loader:
    """A workflow must come before its idempotency key, and a schedule before its jobs."""

    def __init__(
        self,
        store: Store,
        source: Source,
        new_id: NewId = str,
        before_write: Callable[[], Awaitable[None]] | None = None,
    ) -> None:
        self.counts: Counter[str] = Counter()
        self._store = store
        self._source = source
        self._new_id = new_id
        self._before_write = before_write
        self._batches: _Batches = defaultdict(lambda: {name: [] for name in _LISTS})
        self._items = self._bytes = 0
        self._writing: list[asyncio.Task[None]] = []

    async def load(self, records: Iterable[Record]) -> None:
        try:
            for count, record in enumerate(records):
                await self._add(record)
                if self._items >= _MOST_ITEMS or self._bytes >= _MOST_BYTES:
                    await self._start_writing()
                elif count % _RECORDS_IN_A_TURN == 0:
                    await asyncio.sleep(0)  # Redis writes one batch while the next is made
            await self._start_writing()
            await asyncio.gather(*self._writing)
        finally:
            await cancel_all(self._writing)

    async def _add(self, record: Record) -> None:
        if record["kind"] == "job":
            self._add_job(record)
        elif record["kind"] == "workflow":
            await restore_workflow(self._store, record, self._new_id)
            self.counts["workflow"] += not record["is_hidden"]
        elif record["kind"] == "schedule":
            await self._add_schedule(record)
        elif record["kind"] == "idempotency_key":
            self._add_idempotency_record(record)
        elif record["kind"] == "request":
            self._add_request(record)
        elif record["kind"] == "moved_dead_letters":
            await self._add_moved(record)
        elif record["kind"] == "intake_mark":
            self._add_intake_offset(record)
        else:
            await self._add_row(record)

    def _add_job(self, saved: Job) -> None:
        shard = job_shard(saved, self._store.shards.count)
        job = job_arguments(saved, shard, self._new_id)
        size = sum(map(len, (job["body"], job["result"] or b"", *job["log"], *job["steps"]))) + len(str(job["waits"]))
        self._hold(shard, "jobs", job, 1, size)

    async def _add_schedule(self, saved: Schedule) -> None:
        spec, shard = place_schedule(saved, self._store.shards.count)
        schedule = schedule_arguments(saved, spec, shard)
        # A name that was deleted and declared again during the backup can be in the file twice.
        [bound_id] = await self._store.schedules.bind_names(saved["tenant"], [(spec.name, "", schedule["id"])])
        if bound_id == schedule["id"]:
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
        step = math.gcd(self._source.shards, shards)
        for shard in range(saved["shard"] % step, shards, step):
            self._hold(shard, "idempotency_records", {"digest": saved["digest"], **record}, 1, 0)

    def _add_request(self, saved: Request) -> None:
        reply = base64.b64decode(saved["reply"])
        request = {"name": saved["name"], "reply": reply, "keep_until": saved["keep_until_ms"]}
        self._hold(saved["shard"], "requests", request, 1, len(reply))

    def _add_intake_offset(self, saved: IntakeOffset) -> None:
        field = saved["partition"] if "shard" in saved else f"{saved['partition']}:all"
        self._hold(saved.get("shard", 0), "intake_offsets", (field, saved["offset"]), 1, 0)

    async def _add_moved(self, saved: MovedLinks) -> None:
        """The links name places in one namespace's topic, and the chains follow from the number of shards."""
        if self._source[:2] == (self._store.settings.namespace, self._store.shards.count):
            await restore_links(self._store, saved)
        else:
            self.counts["moved_left_out"] += count_moved(saved)

    async def _add_row(self, saved: TableRow) -> None:
        await Table(self._store.shards, TABLES[saved["kind"]]).update(saved["name"], lambda _: saved["fields"])
        if saved["kind"] == "queue" and saved["fields"]["version"]:
            await self._store.queues.copy_mode(saved["name"], saved["fields"])
        self.counts[saved["kind"]] += 1

    def _hold(self, shard: int, kind: str, arguments: Any, items: int, size: int) -> None:
        self._batches[shard][kind].append(arguments)
        self._items, self._bytes = self._items + items, self._bytes + size

    async def _start_writing(self) -> None:
        await asyncio.gather(*self._writing)
        self._writing = [asyncio.create_task(self._write(self._batches.copy()), name="load")]
        self._batches.clear()
        self._items = self._bytes = 0

    async def _write(self, batches: _Batches) -> None:
        if self._before_write:
            await self._before_write()
        writes = (
            self._store.shards.run_durably("backup/restore", shard, interruption=self._source.interruption, **batch)
            for shard, batch in batches.items()
        )
        for schedules, jobs, dead_letters in await asyncio.gather(*writes):
            self.counts.update(schedule=schedules, job=jobs, dead_letter=dead_letters)
