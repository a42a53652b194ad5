"""Rebuilding the shards that are behind their journal. The others go on working, and keep all that they have.

A shard refuses every other call from when it is found behind until the last step here. So nothing has run on it
meanwhile, and a rebuild that was interrupted is simply cleared away by the next.
"""

import asyncio
import secrets
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field

from tickwheel.errors import SetupError
from tickwheel.internal.kafka.journal_topic import Frame, JournalTopic
from tickwheel.internal.model.queue_ids import queue_id_of
from tickwheel.internal.runtime.journal.replay import replay
from tickwheel.internal.runtime.journal.salvage import find_newer, shard_of_record
from tickwheel.internal.store import Store
from tickwheel.internal.store.backup.export import read_records, scan_names
from tickwheel.internal.store.backup.loader import Loader, Source, place_schedule
from tickwheel.internal.store.backup.records import Job, Record
from tickwheel.internal.store.backup.workflows import scan_workflow_ids
from tickwheel.internal.store.ids import created_ms, shard_for, shard_of
from tickwheel.internal.store.journal.entries import as_lines
from tickwheel.internal.store.schedules.stored_schedule import Damaged

_INTERRUPTION = "it may have been running when Redis lost its data"
_RECORDS_IN_A_STEP = 1000
# The webhook of a job that ended this soon before the journal's last write is sent again.
_OWED_MS = 10_000


@dataclass
class Rebuilt:
    """`counts` is by kind of record, and `last_ms` is the time of the journal's last write."""

    shards: list[int] = field(default_factory=list)
    counts: Counter[str] = field(default_factory=Counter)
    last_ms: int = 0
    warnings: list[str] = field(default_factory=list)


class Rebuild:
    """`on_progress` is told what share of the work is done, from 0 to 1."""

    def __init__(
        self, store: Store, topic: JournalTopic, on_progress: Callable[[float], None] = lambda _: None
    ) -> None:
        self._store = store
        self._shards = store.shards
        self._topic = topic
        self._on_progress = on_progress
        self._rebuilt = Rebuilt()
        self._last: dict[int, Frame] = {}
        # Each shard lost its data no later than this.
        self._lost_by_ms: dict[int, int] = {}
        self._paused_ms: dict[str, int] = {}
        # This has each queue that has work, with a time when it had some.
        self._used_queues: dict[str, int] = {}

    async def run(self) -> Rebuilt:
        await self._store.check_servers()
        if uncleared := await self._take_shards():
            await self._save_what_is_newer(uncleared)
        if not self._last:
            return self._rebuilt
        for shard in self._last:
            await self._clear(shard)
        await self._store.format.open()
        await self._bind_surviving_names()
        for shard in self._last:
            await self._load(shard)
        await self._mend_queues()
        await self._store.webhooks.copy_to_shards()
        await self._have_survivors_ask_again()
        await self._let_shards_go_on()
        return self._rebuilt

    async def _take_shards(self) -> list[int]:
        """Take each shard that is behind. Returns those that no earlier rebuild has begun to clear."""
        frames, token = await self._read_last_frames(), secrets.token_hex(8)
        # A rebuild repeats no write, so it would otherwise fail on every run while a replica is lost.
        await asyncio.gather(*(primary.sit_out_first_wait() for primary in self._shards.routes.primaries.values()))
        for shard in self._shards.all:
            last = frames.get(shard) or Frame(0, 0, 1, False, True, self._shards.count)
            await self._store.journal.compare(shard, last.position)
            if await self._shards.run_durably("journal/begin_rebuild", shard, token=token, even_if_behind=True):
                self._last[shard], self._shards.journal.rebuilding[shard] = last, token
        progress = {shard: (await self._store.journal.statuses([shard]))[shard].progress for shard in self._last}
        for shard, last in self._last.items():
            noticed_ms = progress[shard].noticed_ms
            self._lost_by_ms[shard] = noticed_ms if noticed_ms >= last.position - 1 else int(self._store.clock.now())
            self._rebuilt.last_ms = max(self._rebuilt.last_ms, last.position)
        return [shard for shard in self._last if not progress[shard].is_cleared]

    async def _read_last_frames(self) -> dict[int, Frame]:
        frames, count = await asyncio.to_thread(self._topic.last_frames), self._shards.count
        if not frames:
            raise SetupError(
                f"Kafka has no journal in the topic {self._topic.name}; check TICKWHEEL_KAFKA_BOOTSTRAP and "
                "TICKWHEEL_NAMESPACE. Only services with TICKWHEEL_JOURNAL=1 start one"
            )
        if (shards := max(frames.values()).shards) != count:
            raise SetupError(f"the journal has {shards} shards, but TICKWHEEL_SHARDS is {count}; set it to {shards}")
        return frames

    async def _save_what_is_newer(self, shards: list[int]) -> None:
        """Add it to the journal, where it outlasts an interruption."""
        held: defaultdict[int, list[Record]] = defaultdict(list)
        async for record in read_records(self._store, shards, self._rebuilt.warnings):
            held[shard_of_record(record)].append(record)
        for shard in shards:
            last, entries = self._last[shard], []
            if held[shard] or await self._has_jobs(shard):
                journal = await asyncio.to_thread(replay, self._topic, shard, last)
                entries = await find_newer(self._store, shard, held.pop(shard), last, journal)
            frame = last._replace(position=last.position + 1, is_whole=True, is_rebuild=True)
            await self._topic.append(shard, frame, as_lines(entries))
            self._last[shard] = frame

    async def _has_jobs(self, shard: int) -> bool:
        async for ids in scan_names(self._store, shard, "jobs"):
            if ids:
                return True
        return False

    async def _clear(self, shard: int) -> None:
        cursor = None
        while cursor != b"0":
            cursor = await self._shards.run_durably("journal/clear", shard, cursor=cursor or b"0")

    async def _bind_surviving_names(self) -> None:
        """A schedule's name may be on another shard than the schedule."""
        for shard in self._survivors():
            async for ids in scan_names(self._store, shard, "schedules"):
                names = defaultdict(list)
                for id, stored in (await self._store.schedules.read(map(bytes.decode, ids), progress=False)).items():
                    with suppress(Damaged):
                        if shard_for(stored.tenant, stored.plan.name, self._shards.count) in self._last:
                            names[stored.tenant].append((stored.plan.name, "", id))
                        self._used_queues[stored.plan.queue_id] = stored.plan.created_ms
                for tenant, entries in names.items():
                    await self._store.schedules.bind_names(tenant, entries)

    async def _load(self, shard: int) -> None:
        last, settings = self._last[shard], self._store.settings
        contents, gaps, as_of_ms = await asyncio.to_thread(replay, self._topic, shard, last)
        if gaps or not last.is_complete:
            cause = "lacks records that Kafka had confirmed" if gaps else "was not yet complete"
            self._rebuilt.warnings.append(f"the journal of shard {shard} {cause}, so jobs or changes may be missing")
        # The first shard has the queues, and so is loaded first.
        rows = await self._store.queues.of_tenant(None)
        self._paused_ms = {queue_id: row["paused_ms"] for queue_id, row in rows.items() if "paused_ms" in row}
        loader = Loader(self._store, Source(settings.namespace, settings.shards, _INTERRUPTION))
        await loader.load(self._prepared(shard, contents.records(), as_of_ms))
        self._rebuilt.counts += loader.counts
        self._rebuilt.shards.append(shard)

    def _prepared(self, shard: int, records: list[Record], as_of_ms: int) -> Iterator[Record]:
        for count, record in enumerate(records):
            if count % _RECORDS_IN_A_STEP == 0:
                self._on_progress((len(self._rebuilt.shards) + count / len(records)) / len(self._last))
            if record["kind"] == "queue" and "paused_ms" in record["fields"]:
                self._paused_ms[record["name"]] = record["fields"]["paused_ms"]
            elif record["kind"] == "schedule":
                self._note_use(record["tenant"], place_schedule(record, self._shards.count)[0].queue_name, record["id"])
            elif record["kind"] == "workflow":
                for member in record["members"]:
                    if member["ending"] is None and "job" in member:
                        self._note_use(record["tenant"], member["job"]["queue_name"], record["id"])
            elif record["kind"] == "job":
                queue_id = self._note_use(record["tenant"], record["queue_name"], record["id"])
                if "has_webhook" in record and record.get("ended_ms", 0) > as_of_ms - _OWED_MS:
                    record["owes_webhook"] = True
                if record["max_lost_leases"] == 0 and self._may_have_started(shard, queue_id, record, as_of_ms):
                    record["status"] = "processing"
                    self._rebuilt.counts["in_doubt"] += 1
            yield record

    def _note_use(self, tenant: str, queue_name: str, by_id: str) -> str:
        """Return the queue's id."""
        if (queue_id := queue_id_of(tenant, queue_name)) not in self._used_queues:
            self._used_queues[queue_id] = created_ms(by_id)
        return queue_id

    def _may_have_started(self, shard: int, queue_id: str, job: Job, as_of_ms: int) -> bool:
        """A job that must not start twice can have started unjournalled only if the journal has its time."""
        if job["status"] == "processing":
            return True
        if "ended_ms" in job or job.get("is_blocked") or job["due_ms"] > self._lost_by_ms[shard]:
            return False
        return self._paused_ms.get(queue_id, as_of_ms) >= as_of_ms

    async def _mend_queues(self) -> None:
        """A new queue's row does not wait for the journal, and each shard has its own copy of a pause or a limit."""
        await self._store.tenants.ensure_default()
        for shard in self._survivors():
            for queue_id in await self._shards.run("journal/used_queues", shard):
                self._used_queues.setdefault(queue_id.decode(), int(self._store.clock.now()))
        rows = await self._store.queues.of_tenant(None)
        for queue_id in self._used_queues.keys() - rows.keys():
            await self._store.queues.revive(queue_id, self._used_queues[queue_id])
        for queue_id, row in rows.items():
            if row["version"] and 0 not in self._last:
                await self._store.queues.copy_mode(queue_id, row)

    async def _have_survivors_ask_again(self) -> None:
        if not (survivors := self._survivors()):
            return
        for shard in survivors:
            async for job_ids in scan_names(self._store, shard, "jobs"):
                await self._shards.run_durably("journal/ask_again", shard, job_ids=job_ids, workflow_ids=[])
        async for ids in scan_workflow_ids(self._store, survivors):
            for id in ids:
                await self._shards.run_durably("journal/ask_again", shard_of(id), job_ids=[], workflow_ids=[id])

    async def _let_shards_go_on(self) -> None:
        await self._store.data_loss.record_rebuild(self._last)
        # Services start once the first shard goes on, so that is the last to do so.
        for shard, last in reversed(self._last.items()):
            args = {"position": last.position, "start": last.start, "is_complete": int(last.is_complete)}
            await self._shards.run_durably("journal/end_rebuild", shard, **args)
            del self._shards.journal.rebuilding[shard]
        self._on_progress(1)

    def _survivors(self) -> list[int]:
        return [shard for shard in self._shards.all if shard not in self._last]
