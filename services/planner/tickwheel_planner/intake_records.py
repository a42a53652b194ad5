"""Turning intake records into jobs and schedules."""

import asyncio
import logging
from collections import defaultdict
from contextlib import nullcontext, suppress
from dataclasses import dataclass
from itertools import groupby
from typing import Any

from confluent_kafka import Message

from tickwheel.errors import Conflict, InvalidInput, NotFound, TickwheelError, TooLarge
from tickwheel.internal.model.fields import DEFAULT_TENANT
from tickwheel.internal.model.values import parse_json
from tickwheel.internal.store import Store
from tickwheel.internal.store.jobs.new_job import NewJob
from tickwheel.internal.store.schedules.change import dropped_warnings
from tickwheel.internal.timing.schedule_spec import validate_schedule
from tickwheel_planner import metrics
from tickwheel_planner.admission import Admission
from tickwheel_planner.declarers import deletion_warnings, replacement_warnings
from tickwheel_planner.pace import Pace

log = logging.getLogger(__name__)

_KINDS = ("job", "schedule", "delete_schedule")
_ACTOR = "intake"


@dataclass
class _Record:
    offset: int
    kind: str = ""
    tenant: str = ""
    content: Any = None
    refusal: TickwheelError | None = None


class IntakeRecords:
    def __init__(self, store: Store, admission: Admission) -> None:
        self._store = store
        self._admission = admission
        self._capped_turns: defaultdict[str, asyncio.Lock] = defaultdict(asyncio.Lock)

    async def apply(self, partition: str, messages: list[Message]) -> list[tuple[Message, TickwheelError]]:
        """Apply a partition's records in order, and return those that were refused. A repeat applies none twice."""
        records, pace = [], Pace()
        for message in messages:
            if pace.is_due():
                await pace.rest()
            records.append(self._read(message.offset() or 0, message.value()))
        for (kind, tenant), alike in groupby(records, lambda record: (record.kind, record.tenant)):
            if kind:
                await self._apply_alike(partition, kind, tenant, list(alike))
        return [(message, each.refusal) for message, each in zip(messages, records, strict=True) if each.refusal]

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
            if isinstance(job, TickwheelError):
                record.refusal = job
            else:
                valid.append((record, job))
        # The submit rate is not checked, because waiting for it would hold up other tenants' records. Only the cap on
        # stored jobs applies. Partitions take turns under it, since a count misses jobs that are yet to be written.
        is_capped = (await self._admission.tenants.get(tenant)).get("max_stored_jobs") is not None
        async with self._capped_turns[tenant] if is_capped else nullcontext():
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
        position, warnings = (partition, record.offset), list[str]()
        if record.kind == "schedule":
            spec = validate_schedule(record.content)
            [verdict] = await store.schedule_edits.declare(tenant, [spec], _ACTOR, intake_position=position)
            if isinstance(verdict, TickwheelError):
                raise verdict
            warnings += dropped_warnings(spec.name, verdict.dropped)
            if verdict.action != "unchanged":
                warnings += [f"schedule {spec.name!r}: {warning}" for warning in spec.warnings()]
            if verdict.action == "update":
                warnings += await replacement_warnings(store, tenant, [spec])
        elif not isinstance(record.content, str):
            raise InvalidInput("delete_schedule: must be a schedule's name")
        else:
            with suppress(NotFound):  # it is gone, which is what was asked for
                if deleted := await store.schedule_edits.delete(tenant, record.content, _ACTOR, position):
                    warnings += await deletion_warnings(store, deleted)
        for warning in warnings:
            log.warning("tenant %r: %s", tenant, warning)
