"""Turning a validated workflow into the fields of its hash."""

import asyncio
import struct
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import msgpack

from tickwheel.errors import InvalidInput
from tickwheel.internal.model.queue_ids import split_queue_id
from tickwheel.internal.model.settings import Settings
from tickwheel.internal.model.workflow_spec import Member, about_member
from tickwheel.internal.store.cluster.queues import Queues
from tickwheel.internal.store.jobs.new_job import NewJob, apply_queue_settings, new_job
from tickwheel.internal.store.jobs.state import unpack_rules

_MEMBERS_IN_A_PART = 1000
_BYTES_IN_A_PART = 2 * 1024 * 1024
_pack = msgpack.Packer(use_bin_type=False).pack


class NewWorkflow(NamedTuple):
    tenant: str
    name: str
    members: Sequence[Member]
    jobs: Sequence[NewJob]
    # This is JSON, with the description and the metadata.
    about: bytes = b"{}"

    def shard_of(self, place: int, home: int) -> int:
        """A member with no key lives beside its workflow, where its ending needs no message to be carried."""
        return home if (shard := self.jobs[place].shard) is None else shard

    def has_once_only_member_away(self, home: int) -> bool:
        """Return whether a member with max_lost_leases 0 lives on another shard than the workflow."""
        return any(job.shard not in (None, home) and unpack_rules(job.rules).max_lost_leases == 0 for job in self.jobs)

    def parts(self, home: int) -> Iterator[list[Any]]:
        needed_by = dependants_of([member.needs for member in self.members])
        fields = (
            {
                "member": pack_member(name, self.shard_of(place, home), mode, needs, needed_by[place]),
                "job": pack_job(self.jobs[place]),
            }
            for place, (name, _, needs, mode) in enumerate(self.members)
        )
        return in_parts(self.about, fields)


def dependants_of(needs: Sequence[Sequence[int]]) -> defaultdict[int, list[int]]:
    needed_by = defaultdict(list)
    for place, others in enumerate(needs):
        for other in others:
            needed_by[other].append(place)
    return needed_by


def in_parts(about: bytes, members: Iterable[dict[str, bytes]]) -> Iterator[list[Any]]:
    """Yield a workflow's hash as flat lists of fields, each small enough for one script."""
    part: list[Any] = ["about", about]
    size = 0
    for place, fields in enumerate(members):
        if size > _BYTES_IN_A_PART or len(part) > 4 * _MEMBERS_IN_A_PART:
            yield part
            part, size = [], 0
        for name, value in fields.items():
            part += f"{name}:{place}", value
            size += len(value)
    yield part


def parts_in_a_script(parts: Sequence[list[Any]]) -> int:
    """Return how many of these parts, from the first, are together no larger than one full part."""
    fields = size = 0
    for count, part in enumerate(parts):
        fields, size = fields + len(part), size + sum(map(len, part))
        if count and (size > _BYTES_IN_A_PART or fields > 4 * _MEMBERS_IN_A_PART):
            return count
    return len(parts)


async def prepare_jobs(
    queues: Queues, settings: Settings, tenant: str, members: Sequence[Member], is_idempotent: bool, **marks: Any
) -> list[NewJob]:
    """Make the members' jobs ready to store, or raise. `marks` are added to their bodies. New queues are made."""
    jobs = []
    for place, member in enumerate(members):
        jobs.append(_new_member(tenant, member, settings, marks))
        if place % 200 == 199:
            await asyncio.sleep(0)  # other work gets a turn
    # Only now, since a workflow that is refused must make no queue.
    rows = {queue_id: await queues.ensure(queue_id) for queue_id in dict.fromkeys(job.queue_id for job in jobs)}
    for place, (member, job) in enumerate(zip(members, jobs, strict=True)):
        if rows[job.queue_id]["version"]:
            apply_queue_settings(member.job, rows[job.queue_id], split_queue_id(job.queue_id)[1], is_idempotent)
            jobs[place] = _new_member(tenant, member, settings, marks)
    return jobs


def pack_member(name: str, shard: int, mode: str, needs: Sequence[int], needed_by: Sequence[int]) -> bytes:
    packed: bytes = _pack((name, shard, mode, *(struct.pack(f"<{len(each)}H", *each) for each in (needs, needed_by))))
    return packed


def pack_job(job: NewJob) -> bytes:
    packed: bytes = _pack(job[:5])
    return packed


def _new_member(tenant: str, member: Member, settings: Settings, marks: dict[str, Any]) -> NewJob:
    extras = {"member": member.name, **marks, **({"results_from": "workflow"} if member.needs else {})}
    try:
        return new_job(tenant, member.job, settings, extras)
    except InvalidInput as error:
        raise about_member(member.name, error) from None
