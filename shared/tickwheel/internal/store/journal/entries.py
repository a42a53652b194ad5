"""The journal's entries: a backup's records, and these, which keep a small change small.

jobs       Jobs that differ from the record `like` only in their ids, times and bodies
runs       Some of a schedule's history, which its own record leaves out
workflow   A workflow's record with no members, but with their `endings`
member     One of those members
gone       The names of things of one kind that are no longer to be kept
"""

import base64
import logging
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any

import orjson

from tickwheel.internal.store.backup.conversions import (
    TABLES,
    idempotency_record,
    job_record,
    run_record,
    schedule_record,
)
from tickwheel.internal.store.backup.moved import moved_record
from tickwheel.internal.store.backup.workflows import endings_of, member_record, workflow_record
from tickwheel.internal.store.jobs.state import STATE_HEAD
from tickwheel.internal.store.journal.journal import Reading
from tickwheel.internal.store.schedules.stored_schedule import Damaged, Progress, StoredSchedule
from tickwheel.internal.store.workflows.stored_workflow import unpack_header, unpack_member

log = logging.getLogger(__name__)

Entry = dict[str, Any]

_KINDS_OF_TABLES = {table: kind for kind, table in TABLES.items()}


def entries_of(shard: int, reading: Reading) -> Iterator[Any]:
    gone = defaultdict(list, job=[id.decode() for id in reading.gone_ids])
    for raw_kind, raw_name, copy in reading.copies:
        kind, name = raw_kind.decode(), raw_name.decode()
        if kind == "row":
            table, _, name = name.partition("\t")
            if (kind := _KINDS_OF_TABLES.get(table)) is None:
                continue
        try:
            entry = copy is not False and _entry(shard, kind, name, copy)
        except Damaged as damage:
            log.warning("the journal cannot copy the schedule %s, since %s; declare it again", name, damage)
            continue
        if entry:
            yield entry
        else:
            gone[kind].append(name)
    yield from _plain_jobs(reading)
    for schedule_id, scheduled_ms, outcome in reading.runs:
        yield {"kind": "runs", "id": schedule_id.decode(), "runs": [run_record(scheduled_ms, outcome)]}
    yield from ({"kind": "gone", "of": kind, "names": names} for kind, names in gone.items() if names)


def as_lines(entries: Iterable[Any]) -> bytes:
    return b"".join(orjson.dumps(entry, option=orjson.OPT_APPEND_NEWLINE) for entry in entries)


def count_things(reading: Reading) -> int:
    return len(reading.copies) + len(reading.gone_ids) + len(reading.plain_ids)


def _entry(shard: int, kind: str, name: str, copy: Any) -> Any:
    match kind:
        case "job":
            row, result = copy
            return {**job_record(row), "result": orjson.Fragment(result)} if result else job_record(row)
        case "schedule":
            return schedule_record(StoredSchedule(name, copy[0], copy[1], False, Progress()), [])
        case "history":
            return {"kind": "runs", "id": name, "runs": [run_record(*outcome) for outcome in copy]}
        case "workflow":
            header = unpack_header(name, copy[0])
            return {**workflow_record(header, copy[1] or b"{}", []), "endings": endings_of(header)}
        case "member":
            id, _, place = name.partition(":")
            member = member_record(unpack_member(id, int(place), copy[0]), *copy[1:])
            return {"kind": "member", "name": name, "member": member}
        case "idempotency_key":
            return idempotency_record(shard, copy)
        case "request":
            reply = base64.b64encode(copy[0][0]).decode()
            return {"kind": "request", "name": name, "shard": shard, "reply": reply, "keep_until_ms": copy[1]}
        case "intake_mark":
            return {"kind": "intake_mark", "partition": name, "offset": int(copy), "shard": shard}
        case "moved_dead_letters":
            return moved_record(shard, *copy)
        case _:
            return {"kind": kind, "name": name, "fields": orjson.Fragment(copy[0])}


def _plain_jobs(reading: Reading) -> Iterator[Entry]:
    entries: dict[tuple[Any, ...], Entry] = {}
    previous = None
    for id, state, body in zip(reading.plain_ids, reading.plain_states, reading.plain_bodies, strict=True):
        if state != previous:
            previous, (*counts, due_ms, first_due_ms, started_ms, _) = state, STATE_HEAD.unpack_from(state)
            if (likeness := (*counts, started_ms, state[STATE_HEAD.size :])) not in entries:
                like = job_record([(id, state, b"{}"), [], [], False, False, False, []])
                entries[likeness] = {"kind": "jobs", "like": like, "jobs": []}
            alike, scheduled, due = entries[likeness]["jobs"], int(first_due_ms), int(due_ms)
        alike.append((id.decode(), scheduled, due, orjson.Fragment(body)))
    return iter(entries.values())
