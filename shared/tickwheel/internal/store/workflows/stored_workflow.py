"""A workflow as the store keeps it. README.md in this folder gives the fields."""

import struct
from typing import Any, NamedTuple

import msgpack

from tickwheel.internal.store.jobs import state as states

UNMADE, HELD, DECIDED = b"u", b"b", b"q"


class Header(NamedTuple):
    id: str
    tenant: str
    name: str
    status: str
    # This has one letter for each member.
    statuses: bytes
    ended_ms: int | None
    # This is the job that called these children, or the schedule's job that stands for this workflow.
    parent_id: str | None
    wait: str | None
    is_hidden: bool
    is_retry_due: bool
    # These are the details of a cancel, if there was one.
    cancel: dict[str, Any] | None
    digest: str | None
    retried_ms: int | None

    def status_of(self, place: int) -> bytes:
        return self.statuses[place : place + 1]

    def places_with(self, *statuses: bytes) -> list[int]:
        letters = b"".join(statuses)
        return [place for place, letter in enumerate(self.statuses) if letter in letters]

    @property
    def failed_places(self) -> list[int]:
        return self.places_with(states.DEAD, states.CANCELLED, states.SKIPPED)


class StoredMember(NamedTuple):
    id: str
    name: str
    mode: str
    needs: tuple[int, ...]
    needed_by: tuple[int, ...]


def unpack_header(id: str, packed: bytes) -> Header:
    fields = msgpack.unpackb(packed)
    return Header(
        id,
        fields["tenant"],
        fields["name"],
        fields["status"],
        fields["statuses"].encode(),
        fields.get("ended"),
        fields.get("parent"),
        fields.get("wait"),
        fields.get("is_hidden", False),
        fields.get("is_retry_due", False),
        fields.get("cancel"),
        fields.get("digest"),
        fields.get("retried"),
    )


def unpack_member(workflow_id: str, place: int, packed: bytes) -> StoredMember:
    name, shard, mode, *lists = msgpack.unpackb(packed, raw=True)
    needs, needed_by = (struct.unpack(f"<{len(each) // 2}H", each) for each in lists)
    return StoredMember(member_id(workflow_id, shard, place), name.decode(), mode.decode(), needs, needed_by)


def member_id(workflow_id: str, shard: int, place: int) -> str:
    """Return the id that lua_lib/job_ids.lua gives a member."""
    return f"{workflow_id[:20]}{shard:03x}{workflow_id[23:32]}{place:04x}"


def place_of(member_id: str) -> int:
    return int(member_id[32:], 16)
