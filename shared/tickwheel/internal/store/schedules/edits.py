"""Creating, changing and deleting schedules.

A schedule lives on the shard of its key, and its name on the shard of that name. So creating one takes two steps: bind
the name to a new id, then write the schedule. A name bound to no schedule counts as free. Before anyone binds it afresh
they put a tombstone on the old id, which stops a planner that froze between the steps from writing a second schedule.
Every other change is one script, which checks the version that its caller read. names.py explains a rename.
"""

import asyncio
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import orjson

from tickwheel.errors import Conflict, InvalidInput, NotFound, TickwheelError, Unavailable
from tickwheel.internal.model.queue_ids import queue_id_of
from tickwheel.internal.model.webhooks import check_host, refuse_delivery_queue
from tickwheel.internal.store.cluster.queues import Queues
from tickwheel.internal.store.cluster.tables import Action
from tickwheel.internal.store.format.stored_format import StoredFormat
from tickwheel.internal.store.ids import id_tail, new_schedule_id, shard_for, shard_of
from tickwheel.internal.store.redis.shards import Shards
from tickwheel.internal.store.schedules.change import Change, Dropped
from tickwheel.internal.store.schedules.names import ScheduleNames
from tickwheel.internal.store.schedules.quota import ScheduleQuota
from tickwheel.internal.store.schedules.schedules import Schedules
from tickwheel.internal.store.schedules.stored_schedule import Damaged, StoredSchedule
from tickwheel.internal.store.schedules.unstarted_runs import UnstartedRuns
from tickwheel.internal.timing.schedule_spec import ScheduleSpec, encode_spec
from tickwheel.internal.timing.templates import has_local_month

# An intake record's partition and offset.
IntakePosition = tuple[str, int]
# This is what put.lua returns for one schedule.
_Written = tuple[bytes, tuple[Dropped, ...]]

_MOST_TRIES = 20
_BATCH_WEIGHT = 1000


class Declared(NamedTuple):
    id: str
    action: Literal["create", "update", "unchanged"]
    dropped: tuple[Dropped, ...] = ()


@dataclass
class _Declaration:
    spec: ScheduleSpec
    raw_spec: bytes = b""
    id: str = ""
    verdict: Declared | TickwheelError | None = None


def check_replaceable(stored: StoredSchedule, spec: ScheduleSpec, shards: int) -> None:
    """Raise if a declaration may not take the place of a stored schedule."""
    with suppress(Damaged):
        if stored.plan.owner not in ("", spec.owner):
            raise Conflict(f"the schedule {spec.name!r} belongs to {stored.plan.owner!r}; declare it as that owner")
    check_same_key(stored, spec, shards)


def check_same_key(stored: StoredSchedule, spec: ScheduleSpec, shards: int) -> None:
    remedy = "delete the schedule and create it again"
    try:
        is_same = stored.spec.job_key == spec.job_key
        remedy = f"give the key {stored.spec.job_key!r}, or {remedy}"
    except Damaged:
        is_same = True
        with suppress(Damaged):
            is_same = shard_for(stored.tenant, spec.job_key, shards) == shard_of(stored.id)
    if not is_same:
        raise Conflict(f"key: the key of {spec.name!r} cannot be edited; {remedy}")


class ScheduleEdits:
    def __init__(
        self,
        shards: Shards,
        schedules: Schedules,
        queues: Queues,
        unstarted: UnstartedRuns,
        stored_format: StoredFormat,
    ) -> None:
        self._shards = shards
        self._schedules = schedules
        self._queues = queues
        self._unstarted = unstarted
        self._format = stored_format
        self._names = ScheduleNames(shards)
        self._quota = ScheduleQuota(shards, schedules, queues)

    async def declare(
        self,
        tenant: str,
        specs: Sequence[ScheduleSpec],
        actor: str,
        *,
        replace: bool = True,
        intake_position: IntakePosition | None = None,
        leaving: int = 0,
    ) -> list[Declared | TickwheelError]:
        """Create each schedule, or replace the one of its name if that differs. A paused one stays paused.

        `leaving` is how many schedules the caller will delete next, which do not count against the quota.
        """
        declarations, names = [_Declaration(spec) for spec in specs], set()
        for each in declarations:
            try:
                if each.spec.name in names:
                    raise InvalidInput(f"name: {each.spec.name!r} is given twice")
                names.add(each.spec.name)
                each.raw_spec = encode_spec(each.spec, self._shards.settings)
            except InvalidInput as error:
                each.verdict = error
        valid = [each for each in declarations if each.verdict is None]
        async with self._quota.admit(tenant, [each.spec.name for each in valid], leaving) as refusals:
            for each in valid:
                each.verdict = refusals.get(each.spec.name) or await self._make_queue(tenant, each.spec)
            for _ in range(_MOST_TRIES):
                if undecided := [each for each in valid if each.verdict is None]:
                    await self._try_to_declare(tenant, undecided, actor, replace, intake_position)
        return [each.verdict or _contended(each.spec.name) for each in declarations]

    async def check_quota(self, tenant: str, names: Sequence[str], leaving: int) -> None:
        """Raise unless there is room to declare all of these."""
        async with self._quota.admit(tenant, names, leaving) as refusals:
            if refusals:
                raise next(iter(refusals.values()))

    async def check_format(self, stored: StoredSchedule | None, spec: ScheduleSpec) -> None:
        """Raise if a service of format 1 may be alive, and would misread the schedule, or if a webhook is refused."""
        for queue_name, _ in spec.work:
            refuse_delivery_queue(queue_name)
        for url in spec.webhook_urls:
            await self._format.require("completion_webhook")
            # A schedule whose host has been taken off the list can still be paused or edited.
            if not (stored and orjson.dumps(url) in stored.raw_spec):
                check_host(url, self._shards.settings, "completion_webhook")
        if spec.workflow:
            await self._format.require("a workflow")
        if spec.priority or spec.key_rate:
            await self._format.require("priority" if spec.priority else "key_rate")
        if spec.falls_on_last:
            await self._format.require("on_short_month")
        # Such a service may itself have stored this text, and its schedule must stay editable during the upgrade.
        if has_local_month(spec.payload_template) and not (stored and has_local_month(stored.raw_spec)):
            await self._format.require("{{local_month}}")

    async def edit(
        self, tenant: str, stored: StoredSchedule, spec: ScheduleSpec, actor: str, *, paused: bool | None = None
    ) -> Declared | None:
        """Change, rename, pause or resume a schedule. Returns None if it has changed since it was read."""
        check_same_key(stored, spec, self._shards.count)
        change = self._change(tenant, stored.id, stored, spec, encode_spec(spec, self._shards.settings), paused)
        await self.check_format(stored, spec)
        if is_renamed := not stored.is_named(spec.name):
            await self._format.require("renaming a schedule")
            if not await self._names.reserve(tenant, spec.name, stored.id):
                return None
        await self._queues.ensure(queue_id_of(tenant, spec.queue_name))
        if change.is_empty:
            return Declared(stored.id, "unchanged")
        [(verdict, dropped)] = await self._carry_out([change], actor)
        if is_renamed and verdict == b"ok":
            with suppress(Unavailable):  # the old name is free already, and this only tidies up
                await self._names.free(tenant, stored.plan.name)
        return Declared(stored.id, "update", dropped) if verdict == b"ok" else None

    async def would_drop(
        self, tenant: str, edits: Sequence[tuple[StoredSchedule, ScheduleSpec]]
    ) -> list[tuple[Dropped, ...]]:
        """Return the runs that each edit would drop if it were made now."""
        settings = self._shards.settings
        changes = [self._change(tenant, old.id, old, spec, encode_spec(spec, settings)) for old, spec in edits]
        jobs = await self._unstarted.read(change.new.id for change in changes if change.may_drop_jobs)
        return [change.foresee(jobs[change.new.id]) for change in changes]

    async def delete(
        self, tenant: str, id_or_name: str, actor: str, intake_position: IntakePosition | None = None
    ) -> StoredSchedule | None:
        """Returns the schedule as it was, or None for an intake record that has been applied before."""
        stored, name = await self._schedules.get(tenant, id_or_name, durably=True), id_or_name
        with suppress(Damaged):
            name = stored.plan.name
        id = stored.id
        event = Action("schedule_deleted", {"tenant": tenant, "schedule": name, "schedule_id": id, "actor": actor})
        verdict = await self._shards.run_durably(
            "schedules/delete", shard_of(id), id=id, event=event, intake_position=intake_position
        )
        if verdict != b"replay":
            await self._schedules.bind_names(tenant, [(name, id, "")])
        if verdict == b"absent":
            raise NotFound(f"there is no schedule named {name!r}")
        return None if verdict == b"replay" else stored

    async def _make_queue(self, tenant: str, spec: ScheduleSpec) -> InvalidInput | None:
        try:
            await self._queues.ensure(queue_id_of(tenant, refuse_delivery_queue(spec.queue_name)))
        except InvalidInput as error:
            return error
        return None

    async def _try_to_declare(
        self,
        tenant: str,
        declarations: list[_Declaration],
        actor: str,
        replace: bool,
        intake_position: IntakePosition | None,
    ) -> None:
        proposals = [(each.spec.name, "", self._new_id(tenant, each.spec)) for each in declarations]
        ids = await self._schedules.bind_names(tenant, proposals)
        found = await self._schedules.read(ids, progress=False, durably=True)
        writes = []
        for each, id, (_, _, proposed) in zip(declarations, ids, proposals, strict=True):
            each.id, stored = id, found.get(id)
            if stored is None and shard_of(id) != shard_of(proposed):
                await self._free_name(tenant, each)
                continue
            if stored is not None and not stored.is_named(each.spec.name):
                await self._names.free(tenant, each.spec.name)
                continue
            try:
                await self.check_format(stored, each.spec)
                if stored is not None:
                    check_replaceable(stored, each.spec, self._shards.count)
                change = self._change(tenant, id, stored, each.spec, each.raw_spec)
                if not change.is_empty and stored and not replace:
                    raise Conflict(
                        f"name: a different schedule is already named {each.spec.name!r}; edit it, or use another name"
                    )
            except (Conflict, InvalidInput) as error:
                each.verdict = error
                continue
            if change.is_empty:
                each.verdict = Declared(id, "unchanged")
            else:
                writes.append((each, change))
        replies = await self._carry_out([change for _, change in writes], actor, intake_position)
        for (each, change), (verdict, dropped) in zip(writes, replies, strict=True):
            if verdict == b"ok":
                each.verdict = Declared(each.id, "update" if change.before.version else "create", dropped)
            elif verdict == b"replay":
                each.verdict = Declared(each.id, "unchanged")
            elif verdict == b"gone":
                await self._free_name(tenant, each)

    async def _free_name(self, tenant: str, declaration: _Declaration) -> None:
        id = declaration.id
        if await self._shards.run_durably("schedules/delete", shard_of(id), id=id, only_if_absent=True) == b"absent":
            await self._schedules.bind_names(tenant, [(declaration.spec.name, id, "")])

    def _new_id(self, tenant: str, spec: ScheduleSpec) -> str:
        return new_schedule_id(shard_for(tenant, spec.job_key, self._shards.count), int(self._shards.clock.now()))

    def _change(
        self,
        tenant: str,
        id: str,
        stored: StoredSchedule | None,
        spec: ScheduleSpec,
        raw_spec: bytes,
        paused: bool | None = None,
    ) -> Change:
        change = Change(tenant, id, stored, spec, raw_spec, int(self._shards.clock.now()), paused)
        change.check()
        return change

    async def _carry_out(
        self, changes: list[Change], actor: str, intake_position: IntakePosition | None = None
    ) -> list[_Written]:
        jobs = await self._unstarted.read(change.new.id for change in changes if change.may_drop_jobs)
        puts = [
            change.put(jobs[change.new.id], actor, self._shards.settings) | {"intake_position": intake_position}
            for change in changes
        ]
        replies = await self._write(puts)
        reworked = [
            each for each, reply in zip(changes, replies, strict=True) if each.changes_work and reply[0] == b"ok"
        ]
        old_queue_ids = {each.new.id: each.before.queue_id for each in reworked if each.before.trimmed_ms}
        # An outage here is ignored: the edits are stored, and a planner remakes what is left. If the caller repeated
        # the edits, it could not learn which runs they dropped.
        with suppress(Unavailable):
            await self._unstarted.remake([each.new for each in reworked], old_queue_ids)
        return replies

    async def _write(self, puts: list[dict[str, Any]]) -> list[_Written]:
        of_shard = defaultdict(list)
        for put in puts:
            of_shard[shard_of(put["id"])].append(put)
        verdicts: dict[str, _Written] = {}

        async def write(shard: int, puts: list[dict[str, Any]]) -> None:
            for batch in _in_batches(puts):
                reply = await self._shards.run_durably("schedules/put", shard, schedules=batch, id_tail=id_tail(shard))
                for put, (verdict, runs) in zip(batch, reply, strict=True):
                    dropped = (Dropped(at_ms, id.decode() if id else None) for at_ms, id in runs)
                    verdicts[put["id"]] = verdict, tuple(sorted(dropped, key=lambda run: run.scheduled_ms))

        await asyncio.gather(*(write(shard, puts) for shard, puts in of_shard.items()))
        return [verdicts[put["id"]] for put in puts]


def _in_batches(puts: list[dict[str, Any]]) -> Iterator[list[dict[str, Any]]]:
    """Split the writes into batches that are each about as much work for Redis as a thousand jobs."""
    batch, weight = [], 0
    for put in puts:
        batch.append(put)
        # An edit reads through the schedule's history, and may record many missed times.
        weight += (50 if put["version"] else 5) + len(put["spec"]) // 4096
        if restart := put["restart"]:
            weight += len(restart["times"]) + sum(1 + len(body) // 4096 for _, body in restart["make"])
        if weight >= _BATCH_WEIGHT or put is puts[-1]:
            yield batch
            batch, weight = [], 0


def _contended(name: str) -> TickwheelError:
    return Unavailable(f"the schedule {name!r} keeps being changed by someone else; try again")
