"""Workflows in a backup."""

from collections.abc import AsyncIterator, Collection, Iterator
from typing import Any, cast

import msgpack
import orjson

from tickwheel.errors import NotFound
from tickwheel.internal.store import Store
from tickwheel.internal.store.backup.conversions import job_arguments, job_record, job_shard, on_shard
from tickwheel.internal.store.backup.file import Reader
from tickwheel.internal.store.backup.keyspace import scan_keys
from tickwheel.internal.store.backup.records import Ending, Job, Member, Workflow
from tickwheel.internal.store.backup.waits import NewId
from tickwheel.internal.store.ids import shard_of
from tickwheel.internal.store.jobs import state as states
from tickwheel.internal.store.jobs.new_job import NewJob
from tickwheel.internal.store.workflows.new_workflow import dependants_of, in_parts, pack_job, pack_member
from tickwheel.internal.store.workflows.stored_workflow import UNMADE, Header, StoredMember

_LETTERS = {states.STATUS_NAMES[code]: code for code in states.ENDED}
_ENDINGS = {code[0]: cast(Ending, name) for name, code in _LETTERS.items()}


async def scan_workflow_ids(store: Store, shards: Collection[int]) -> AsyncIterator[list[str]]:
    async for page in scan_keys(store.shards, "workflow:*"):
        ids = (name.decode().removeprefix("workflow:") for _, name in page if name.startswith(b"workflow:"))
        yield [id for id in ids if shard_of(id) in shards]


async def export_workflows(store: Store, shards: Collection[int]) -> AsyncIterator[Workflow]:
    async for ids in scan_workflow_ids(store, shards):
        headers = await store.workflows.headers(ids)
        parents = await store.jobs.read_states(header.parent_id or "" for header in headers.values())
        for header in headers.values():
            # Children are of use only to a parent that can still run.
            if header.is_hidden and parents.get(header.parent_id or "", b"c")[:1] in states.ENDED - {states.DEAD}:
                continue
            try:
                yield await _record(store, header)
            except NotFound:
                continue  # retention has just taken it


def find_new_ids(reader: Reader, shards: int) -> NewId:
    """Another number of shards changes ids, and jobs and workflows must still find each other."""
    moved, parents = dict[str, int](), dict[str, str]()
    for record in reader if reader.header["shards"] != shards else ():
        if record["kind"] == "job" and ("workflow_id" in record or "has_waits" in record.get("marks", ())):
            moved[record["id"]] = job_shard(record, shards)
        elif record["kind"] == "workflow" and record["parent_job_id"]:
            parents[record["id"]] = record["parent_job_id"]

    def new_id(id: str) -> str:
        # A workflow lives on the shard of its parent.
        placed_by = parents.get(id, id)
        return on_shard(id, moved.get(placed_by, shard_of(placed_by) % shards))

    return new_id


async def restore_workflow(store: Store, saved: Workflow, new_id: NewId) -> None:
    id, members = new_id(saved["id"]), saved["members"]
    statuses = b"".join(_LETTERS.get(member["ending"] or "", UNMADE) for member in members)
    header = {
        **{name: saved[name] for name in ("tenant", "name", "status", "wait", "is_hidden", "cancel")},
        "statuses": statuses,
        "open": statuses.count(UNMADE),
        "failures": len(statuses) - statuses.count(UNMADE) - statuses.count(states.COMPLETED),
        "ended": saved["ended_ms"],
        "parent": saved["parent_job_id"] and new_id(saved["parent_job_id"]),
        "digest": saved["idempotency_digest"],
        "retried": saved.get("retried_ms"),
    }
    parts = list(in_parts(orjson.dumps(saved["about"]), _fields_of_members(members, store.shards.count)))
    for fields in parts:
        await store.shards.run_durably(
            "backup/restore_workflow",
            shard_of(id),
            id=id,
            fields=fields,
            header=header if fields is parts[-1] else None,
        )


def _fields_of_members(members: list[Member], shards: int) -> Iterator[dict[str, bytes]]:
    needed_by = dependants_of([member["needs"] for member in members])
    for place, member in enumerate(members):
        shard = job_shard(member["job"], shards) if "job" in member else shard_of(member["id"]) % shards
        fields = {"member": pack_member(member["name"], shard, member["mode"], member["needs"], needed_by[place])}
        if "job" in member:
            job = job_arguments(member["job"], shard)
            fields["job"] = pack_job(
                NewJob(job["queue_id"], job["type"], job["first_due"], job["rules"], job["body"], shard)
            )
        if "result" in member:
            fields["result"] = orjson.dumps(member["result"])
        if "reason" in member:
            fields["reason"] = member["reason"].encode()
        yield fields


async def _record(store: Store, header: Header) -> Workflow:
    id, places = header.id, range(len(header.statuses))
    fields = [await store.workflows.read_places(id, what, places) for what in ("job", "result", "reason")]
    members = list(map(member_record, await store.workflows.members(id, places), *fields))
    for member, ending in zip(members, endings_of(header), strict=True):
        # A member's job goes when it completes, which may have been since the header was read.
        member["ending"] = ending if "job" in member else "completed"
    return workflow_record(header, (await store.workflows.field_of_each([id], "about")).get(id, b"{}"), members)


def endings_of(header: Header) -> list[Ending | None]:
    return [_ENDINGS.get(letter) for letter in header.statuses]


def member_record(stored: StoredMember, job: bytes, result: bytes, reason: bytes) -> Member:
    """Return a member's record, without its ending. Each of its fields is empty where it has none."""
    member: Member = {
        "id": stored.id,
        "name": stored.name,
        "mode": cast(Any, stored.mode),
        "needs": list(stored.needs),
        "ending": None,
    }
    if job:
        member["job"] = _job_as_submitted(stored.id, job)
    if result:
        member["result"] = orjson.Fragment(result)
    if reason:
        member["reason"] = reason.decode()
    return member


def workflow_record(header: Header, about: bytes, members: list[Member]) -> Workflow:
    workflow: Workflow = {
        "kind": "workflow",
        "id": header.id,
        "tenant": header.tenant,
        "name": header.name,
        "about": orjson.loads(about),
        "status": cast(Any, header.status),
        "ended_ms": header.ended_ms,
        "parent_job_id": header.parent_id,
        "wait": header.wait,
        "is_hidden": header.is_hidden,
        "cancel": header.cancel,
        "idempotency_digest": header.digest,
        "members": members,
    }
    if header.retried_ms:
        workflow["retried_ms"] = header.retried_ms
    return workflow


def _job_as_submitted(id: str, packed: bytes) -> Job:
    queue_id, type, at_ms, rules, body = msgpack.unpackb(packed, raw=True)
    head = states.STATE_HEAD.pack(states.SCHEDULED, 0, 0, 0, 0, 0, at_ms, at_ms, 0, 0)
    state = head + b"\0".join((b"", b"", queue_id, type, rules))
    return job_record([(id.encode(), state, body), [], [], False, True, False, []])
