"""Creating, changing and deleting schedules.

A schedule lives on the shard of its key, and its name on the shard of that name. So creating one takes two steps: bind
the name to a new id, then write the schedule. A name bound to no schedule counts as free. Before anyone binds it afresh
they put a tombstone on the old id, which stops a planner that froze between the steps from writing a second schedule.
Every other change is one script, which checks the version that its caller read.
"""

import asyncio
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import orjson

from tickwheel.errors import Conflict, InvalidInput, NotFound, TickwheelError, Unavailable
from tickwheel.models import ScheduleSpec
from tickwheel.settings import Settings
from tickwheel.store.ids import lane_of, new_schedule_id, shard_for, shard_of
from tickwheel.store.queues import Queues
from tickwheel.store.schedules import Schedules
from tickwheel.store.shards import Shards
from tickwheel.store.stored_schedule import Damaged, StoredSchedule, look_at, offset_ms
from tickwheel.store.tables import Action
from tickwheel.timing import Timing
from tickwheel.values import encode_python, encode_value

# An intake record's partition and offset.
Mark = tuple[str, int]

_TIMING_FIELDS = frozenset(Timing.model_fields)
_WORK_FIELDS = frozenset({"payload_template", "type", "queue_name"})
_REMARKS = frozenset({"description", "metadata", "owner"})
_MOST_TRIES = 20
_BATCH_WEIGHT = 1000
_UNMADE_MARGIN_MS = 5_000


class Declared(NamedTuple):
    id: str
    action: Literal["create", "update", "unchanged"]


@dataclass
class _Declaration:
    spec: ScheduleSpec
    raw_spec: bytes = b""
    id: str = ""
    verdict: Declared | TickwheelError | None = None


def encode_spec(spec: ScheduleSpec, settings: Settings) -> bytes:
    # Checked first, since pydantic cannot dump what is nested very deeply.
    for name in ("payload_template", "metadata", "tags"):
        if (value := getattr(spec, name)) is not None:
            encode_value(value, name, settings)
            encode_python(value, name)
    return orjson.dumps(spec.stored_fields())


def changed_fields(old: bytes, new: bytes) -> set[str]:
    before, after = orjson.loads(old), orjson.loads(new)

    # Compared as JSON, since in Python 1 == True.
    def text(fields: dict[str, Any], name: str) -> bytes:
        return orjson.dumps(fields.get(name), option=orjson.OPT_SORT_KEYS)

    return {name for name in before.keys() | after.keys() if text(before, name) != text(after, name)}


def check_fires(spec: ScheduleSpec, now_ms: int) -> None:
    """An interval's days depend on when it is created, so validation could not tell."""
    if spec.calendar and spec.ends_at is None and spec.next_after(now_ms, now_ms) is None:
        raise InvalidInput("calendar: this never fires, since the calendar closes every day that it is due on")


def check_replaceable(stored: StoredSchedule, spec: ScheduleSpec, shards: int) -> None:
    """Raise if a declaration may not take the place of a stored schedule."""
    with suppress(Damaged):
        if stored.plan.owner not in ("", spec.owner):
            raise Conflict(f"the schedule {spec.name!r} belongs to {stored.plan.owner!r}; declare it as that owner")
    check_same_key(stored, spec, shards)


def check_same_key(stored: StoredSchedule, spec: ScheduleSpec, shards: int) -> None:
    try:
        is_same = stored.spec.job_key == spec.job_key
    except Damaged:
        is_same = True
        with suppress(Damaged):
            is_same = shard_for(stored.tenant, spec.job_key, shards) == shard_of(stored.id)
    if not is_same:
        raise Conflict(f"key: the key of {spec.name!r} cannot be edited; delete the schedule and create it again")


class ScheduleEdits:
    def __init__(self, shards: Shards, schedules: Schedules, queues: Queues) -> None:
        self._shards = shards
        self._schedules = schedules
        self._queues = queues

    async def declare(
        self, tenant: str, specs: Sequence[ScheduleSpec], actor: str, *, replace: bool = True, mark: Mark | None = None
    ) -> list[Declared | TickwheelError]:
        """Create each schedule, or replace the one of its name if that differs. A paused one stays paused."""
        declarations, names = [_Declaration(spec) for spec in specs], set()
        for each in declarations:
            try:
                if each.spec.name in names:
                    raise InvalidInput(f"name: {each.spec.name!r} is given twice")
                names.add(each.spec.name)
                each.raw_spec = encode_spec(each.spec, self._shards.settings)
                await self._queues.ensure(lane_of(tenant, each.spec.queue_name))
            except InvalidInput as error:
                each.verdict = error
        for _ in range(_MOST_TRIES):
            if undecided := [each for each in declarations if each.verdict is None]:
                await self._try_to_declare(tenant, undecided, actor, replace, mark)
        return [each.verdict or _contended(each.spec.name) for each in declarations]

    async def edit(
        self, tenant: str, stored: StoredSchedule, spec: ScheduleSpec, actor: str, *, paused: bool | None = None
    ) -> bool:
        """Change a schedule, or pause or resume it. Returns False if it has changed since it was read."""
        check_same_key(stored, spec, self._shards.count)
        await self._queues.ensure(lane_of(tenant, spec.queue_name))
        put = self._put(tenant, stored.id, spec, encode_spec(spec, self._shards.settings), stored, actor, paused)
        return put is None or await self._write([put]) == [b"ok"]

    async def delete(self, tenant: str, id_or_name: str, actor: str, mark: Mark | None = None) -> None:
        stored, name = await self._schedules.get(tenant, id_or_name, durably=True), id_or_name
        with suppress(Damaged):
            name = stored.plan.name
        id = stored.id
        event = Action("schedule_deleted", {"tenant": tenant, "schedule": name, "schedule_id": id, "actor": actor})
        verdict = await self._shards.run_durably("delete_schedule", shard_of(id), id=id, event=event, mark=mark)
        if verdict != b"replay":
            await self._schedules.bind_names(tenant, [(name, id, "")])
        if verdict == b"absent":
            raise NotFound(f"there is no schedule named {name!r}")

    async def _try_to_declare(
        self, tenant: str, declarations: list[_Declaration], actor: str, replace: bool, mark: Mark | None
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
            try:
                if stored is not None:
                    check_replaceable(stored, each.spec, self._shards.count)
                put = self._put(tenant, id, each.spec, each.raw_spec, stored, actor)
                if put and stored and not replace:
                    raise Conflict(f"a different schedule is already named {each.spec.name!r}; edit it with PUT")
            except (Conflict, InvalidInput) as error:
                each.verdict = error
                continue
            if put is None:
                each.verdict = Declared(id, "unchanged")
            else:
                writes.append((each, {**put, "mark": mark}))
        for (each, put), verdict in zip(writes, await self._write([put for _, put in writes]), strict=True):
            if verdict == b"ok":
                each.verdict = Declared(each.id, "update" if put["version"] else "create")
            elif verdict == b"replay":
                each.verdict = Declared(each.id, "unchanged")
            elif verdict == b"gone":
                await self._free_name(tenant, each)

    async def _free_name(self, tenant: str, declaration: _Declaration) -> None:
        id = declaration.id
        if await self._shards.run_durably("delete_schedule", shard_of(id), id=id, only_if_absent=True) == b"absent":
            await self._schedules.bind_names(tenant, [(declaration.spec.name, id, "")])

    def _new_id(self, tenant: str, spec: ScheduleSpec) -> str:
        return new_schedule_id(shard_for(tenant, spec.job_key, self._shards.count), int(self._shards.clock.now()))

    def _put(
        self,
        tenant: str,
        id: str,
        spec: ScheduleSpec,
        raw_spec: bytes,
        stored: StoredSchedule | None,
        actor: str,
        paused: bool | None = None,
    ) -> dict[str, Any] | None:
        """What put_schedules.lua is to do, or None if nothing would change."""
        now_ms, jitter = int(self._shards.clock.now()), offset_ms(tenant, spec)
        version, created_ms, was_paused, changed, unmade = 0, now_ms, False, set(_TIMING_FIELDS | _WORK_FIELDS), None
        # What cannot be read of a damaged schedule counts as changed, so declaring it again mends it.
        with suppress(Damaged, orjson.JSONDecodeError, AttributeError):
            if stored is not None:
                version, created_ms, was_paused = stored.plan.version, stored.plan.created_ms, stored.plan.paused
                changed = changed_fields(stored.raw_spec, raw_spec)
                if not was_paused and (changed or paused):
                    reason = "the schedule was edited or paused before a planner reached this time"
                    unmade = stored.missed(stored.plan.cursor_ms, now_ms + _UNMADE_MARGIN_MS, reason)
        paused = was_paused if paused is None else paused
        if not changed and paused == was_paused:
            return None
        first = None if paused else spec.next_after(now_ms - jitter, created_ms)
        if changed & _TIMING_FIELDS and first is None:
            check_fires(spec, now_ms)
        event = "created" if not version else "edited" if changed else "paused" if paused else "resumed"
        return {
            "id": id,
            "version": version,
            "spec": raw_spec,
            "lane": lane_of(tenant, spec.queue_name),
            "owner": spec.owner or "",
            "name": spec.name,
            "jitter": jitter,
            "paused": paused,
            "restart": bool(changed - _REMARKS) or paused != was_paused,
            "void": bool(changed & _WORK_FIELDS) or (paused and not was_paused),
            "look_at": first and look_at(id, first.at_ms + jitter, now_ms),
            "unmade": unmade,
            "event": Action(
                f"schedule_{event}", {"tenant": tenant, "schedule": spec.name, "schedule_id": id, "actor": actor}
            ),
        }

    async def _write(self, puts: list[dict[str, Any]]) -> list[bytes]:
        of_shard = defaultdict(list)
        for put in puts:
            of_shard[shard_of(put["id"])].append(put)
        verdicts: dict[str, bytes] = {}

        async def write(shard: int, puts: list[dict[str, Any]]) -> None:
            for batch in _in_batches(puts):
                reply = await self._shards.run_durably("put_schedules", shard, schedules=batch)
                verdicts.update(zip((put["id"] for put in batch), reply, strict=True))

        await asyncio.gather(*(write(shard, puts) for shard, puts in of_shard.items()))
        return [verdicts[put["id"]] for put in puts]


def _in_batches(puts: list[dict[str, Any]]) -> Iterator[list[dict[str, Any]]]:
    """Each about as much work for Redis as a thousand jobs."""
    batch, weight = [], 0
    for put in puts:
        batch.append(put)
        # An edit reads through the schedule's history, and may record many missed times.
        weight += (50 if put["version"] else 5) + len(put["spec"]) // 4096
        weight += len(put["unmade"]["times"]) if put["unmade"] else 0
        if weight >= _BATCH_WEIGHT or put is puts[-1]:
            yield batch
            batch, weight = [], 0


def _contended(name: str) -> TickwheelError:
    return Unavailable(f"the schedule {name!r} keeps being changed by someone else; try again")
