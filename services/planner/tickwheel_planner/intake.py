"""Taking jobs and schedules from the intake topic.

An offset is committed only once its record is in Redis or on the rejected topic. Redis also keeps, for each partition,
the last offset that was applied, so reading the topic again repeats nothing.
"""

import asyncio
import logging
from collections import defaultdict, deque
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain, groupby, takewhile
from typing import Any

from tickwheel.errors import Conflict, InvalidInput, NotFound, TickwheelError, TooLarge
from tickwheel.internal.kafka.consumer import GroupConsumer, Received
from tickwheel.internal.kafka.producer import ConfirmingProducer
from tickwheel.internal.kafka.topics import EVENTS_RETENTION_MS, INTAKE_RETENTION_MS, Topics
from tickwheel.internal.model.fields import DEFAULT_TENANT
from tickwheel.internal.model.topic_names import intake_topic, rejected_topic
from tickwheel.internal.model.values import parse_json
from tickwheel.internal.runtime.loops import Alarm
from tickwheel.internal.store import Store
from tickwheel.internal.store.jobs.new_job import NewJob
from tickwheel.internal.store.schedules.change import dropped_warnings
from tickwheel.internal.timing.schedule_spec import validate_schedule
from tickwheel_planner import metrics
from tickwheel_planner.admission import Admission
from tickwheel_planner.pace import Pace

log = logging.getLogger(__name__)

_KINDS = ("job", "schedule", "delete_schedule")
_ACTOR = "intake"
_MOST_HELD = 2000
_IDLE_SECONDS = 2.0
_MOST_REJECTED_BYTES = 1_000_000


@dataclass
class _Record:
    offset: int
    kind: str = ""
    tenant: str = ""
    content: Any = None
    refusal: TickwheelError | None = None


class Intake:
    def __init__(self, store: Store, admission: Admission, topics: Topics, producer: ConfirmingProducer) -> None:
        self.alarm = Alarm()
        name = intake_topic(store.settings.namespace)
        self.consumer = GroupConsumer(store.settings, topics, name, INTAKE_RETENTION_MS, self._receive, self._room)
        self._store = store
        self._admission = admission
        self._topics = topics
        self._producer = producer
        self._rejected_topic = rejected_topic(store.settings.namespace)
        self._loop = asyncio.get_running_loop()
        self._batches: deque[tuple[str, list[Received]]] = deque()

    async def run_once(self) -> float:
        """Apply the batches in hand. If a server is away they stay, and are applied again from their start."""
        if self.consumer.failure is not None:
            raise RuntimeError("reading the intake topic failed") from self.consumer.failure
        await self._producer.prepare(self._rejected_topic, EVENTS_RETENTION_MS)
        if not self._batches:
            return _IDLE_SECONDS
        topic_id = self._batches[0][0]
        # The batches are applied together, because asking Kafka for the topic's id costs more than applying a small
        # batch.
        batches = [batch for _, batch in takewhile(lambda each: each[0] == topic_id, self._batches.copy())]
        # If the topic was replaced, the batches are dropped and read again. Under the old topic's offsets, the new
        # topic's records would be mistaken for replays.
        if (await self._topics.ensure(self.consumer.name, INTAKE_RETENTION_MS)).id == topic_id:
            of_partition = defaultdict(list)
            for received in chain.from_iterable(batches):
                of_partition[received[0].partition()].append(received)
            for partition, records in of_partition.items():
                await self._apply(f"{topic_id}:{partition}", records)
        for _ in batches:
            self._batches.popleft()
        self.consumer.wake()
        return 0

    def _room(self) -> int:
        return _MOST_HELD - sum(len(batch) for _, batch in self._batches.copy())

    def _receive(self, batch: list[Received]) -> None:
        assert self.consumer.topic is not None
        self._batches.append((self.consumer.topic.id, batch))
        with suppress(RuntimeError):  # the loop has closed
            self._loop.call_soon_threadsafe(self.alarm.ring)

    async def _apply(self, partition: str, received: list[Received]) -> None:
        applied = await self._store.submission.intake_offset(partition)
        messages: dict[Any, Any] = {message.offset(): message for message, _ in received}
        records, pace = [], Pace()
        for offset in sorted(offset for offset in messages if offset > applied):
            if pace.is_due():
                await pace.rest()
            records.append(self._read(offset, messages[offset].value()))
        for (kind, tenant), alike in groupby(records, lambda record: (record.kind, record.tenant)):
            if kind:
                await self._apply_alike(partition, kind, tenant, list(alike))
        await asyncio.gather(*(self._reject(messages[each.offset], each.refusal) for each in records if each.refusal))
        if records:
            await self._store.submission.intake_offset(partition, records[-1].offset)
        for message, unsettled in received:
            unsettled.discard(message.offset())

    def _read(self, offset: int, value: bytes | None) -> _Record:
        try:
            if len(value or b"") > self._store.settings.max_request_bytes:
                raise TooLarge("the record is larger than TICKWHEEL_MAX_REQUEST_BYTES")
            record = parse_json(value or b"")
            kinds = [name for name in record if name != "tenant"] if isinstance(record, dict) else []
            if len(kinds) != 1 or kinds[0] not in _KINDS:
                found = f", not {', '.join(map(repr, kinds[:5])):.200}" if kinds else ""
                raise InvalidInput(
                    f"a record is an object with one of {', '.join(_KINDS)}, and optionally tenant{found}"
                )
            if not isinstance(tenant := DEFAULT_TENANT if record.get("tenant") is None else record["tenant"], str):
                raise InvalidInput("tenant: must be a tenant's name")
        except InvalidInput as error:
            return _Record(offset, refusal=error)
        return _Record(offset, kinds[0], tenant[:100], record[kinds[0]])

    async def _apply_alike(self, partition: str, kind: str, tenant: str, records: list[_Record]) -> None:
        pace = Pace()
        for group in [records] if kind == "job" else [[record] for record in records]:
            if pace.is_due():
                await pace.rest()
            try:
                await self._admission.tenants.get(tenant)
                await (self._submit if kind == "job" else self._change_schedule)(partition, tenant, group)
            except (InvalidInput, Conflict, NotFound) as error:
                for record in group:
                    record.refusal = record.refusal or error
            except TickwheelError:
                raise
            except Exception:
                # The record is rejected, because otherwise it would stop each planner in turn, and again at every
                # restart.
                log.exception("an intake record could not be applied")
                await self._reject_the_culprit(partition, kind, tenant, group)

    async def _reject_the_culprit(self, partition: str, kind: str, tenant: str, records: list[_Record]) -> None:
        if len(records) == 1:
            records[0].refusal = TickwheelError("the planner failed on this record; its log has the cause")
            return
        for record in records:
            await self._apply_alike(partition, kind, tenant, [record])

    async def _submit(self, partition: str, tenant: str, records: list[_Record]) -> None:
        valid: list[tuple[_Record, NewJob]] = []
        for record, job in zip(
            records, await self._admission.prepare(tenant, (each.content for each in records)), strict=True
        ):
            if isinstance(job, InvalidInput):
                record.refusal = job
            else:
                valid.append((record, job))
        # The submit rate is not checked, because waiting for it would hold up other tenants' records. Only the cap on
        # stored jobs applies.
        admitted, refusal = await self._admission.admit_some(tenant, len(valid))
        for record, _ in valid[admitted:]:
            record.refusal = refusal
        del valid[admitted:]
        offsets = [record.offset for record, _ in valid]
        verdicts = await self._store.submission.submit_from_intake([job for _, job in valid], partition, offsets)
        for (record, _), verdict in zip(valid, verdicts, strict=True):
            if isinstance(verdict, TickwheelError):
                record.refusal = verdict
            elif verdict.created:
                metrics.SUBMITTED_VIA_INTAKE.inc()

    async def _change_schedule(self, partition: str, tenant: str, records: list[_Record]) -> None:
        [record], store = records, self._store
        position = partition, record.offset
        if record.kind == "schedule":
            spec = validate_schedule(record.content)
            [verdict] = await store.schedule_edits.declare(tenant, [spec], _ACTOR, intake_position=position)
            if isinstance(verdict, TickwheelError):
                raise verdict
            for warning in dropped_warnings(spec.name, verdict.dropped):
                log.warning("tenant %r: %s", tenant, warning)
        elif not isinstance(record.content, str):
            raise InvalidInput("delete_schedule: must be a schedule's name")
        else:
            with suppress(NotFound):  # it is gone, which is what was asked for
                await store.schedule_edits.delete(tenant, record.content, _ACTOR, position)

    async def _reject(self, message: Any, refusal: TickwheelError | None) -> None:
        source = f"{message.topic()}[{message.partition()}]@{message.offset()}"
        value = message.value() or b""
        headers = [("error", str(refusal)[:2000].encode(errors="replace")), ("source", source.encode())]
        # A large record is truncated, because one that Kafka refused would block those behind it.
        if len(value) > _MOST_REJECTED_BYTES:
            headers.append(("truncated_from", str(len(value)).encode()))
        record = (message.key() or b"")[:1000] or None, value[:_MOST_REJECTED_BYTES]
        await self._producer.send(self._rejected_topic, EVENTS_RETENTION_MS, [record], headers)
        log.warning("rejected the intake record %s: %s", source, refusal)
        metrics.INTAKE_REJECTED.inc()
