"""Which shard a thing lives on, and the ids that say so. lua_lib/job_ids.lua makes the ids of jobs."""

import binascii
import hashlib
import itertools
import os
import re

_ID = re.compile(r"[0-9a-f]{8}-[0-9a-f]{4}-7[0-9a-f]{3}-8[0-9a-f]{3}-[0-9a-f]{12}")
_CLUSTER_SLOTS = 16_384


def digest(*names: str) -> str:
    return hashlib.blake2b("\t".join(names).encode(), digest_size=16).hexdigest()


def shard_for(tenant: str, key: str, shards: int) -> int:
    return int(digest(tenant, key)[:8], 16) % shards


def shard_of(id: str) -> int:
    return int(id[20:23], 16)


def is_id(text: str, shards: int) -> bool:
    return _ID.fullmatch(text) is not None and shard_of(text) < shards


def created_ms(id: str) -> int:
    return int(id[:8] + id[9:13], 16)


def id_tail(shard: int) -> str:
    """Return the caller's part of the ids that a script makes: the shard, and random digits."""
    return f"8{shard:03x}-{os.urandom(4).hex()}"


def new_schedule_id(shard: int, now_ms: int) -> str:
    return f"{now_ms >> 16:08x}-{now_ms & 0xFFFF:04x}-7000-8{shard:03x}-{os.urandom(6).hex()}"


def new_lease_id() -> str:
    return os.urandom(8).hex()


def shard_prefix(namespace: str, shard: int, shards: int) -> str:
    """Return the start of every Redis key of a shard.

    The hash tags are chosen to space the shards evenly around a Cluster's slots, so that each primary gets its share.
    Shard 0 has the same tag whatever the count, because the count is stored there.
    """
    if shard == 0:
        return f"{namespace}:{{0}}:"
    width = _CLUSTER_SLOTS // shards
    first_slot = _slot("0") + shard * width
    tags = (f"{shard}.{suffix}" for suffix in itertools.count())
    tag = next(tag for tag in tags if (_slot(tag) - first_slot) % _CLUSTER_SLOTS < max(width // 4, 16))
    return f"{namespace}:{{{tag}}}:"


def _slot(tag: str) -> int:
    return binascii.crc_hqx(tag.encode(), 0) % _CLUSTER_SLOTS
