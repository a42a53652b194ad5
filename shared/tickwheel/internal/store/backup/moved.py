"""A backup's part for the dead letters that have moved to Kafka. It has the links to them, and they stay there."""

import base64
from typing import Any, Literal

from tickwheel.internal.store import Store
from tickwheel.internal.store.backup.records import MovedLinks

_HOLD_MS = 60_000


async def hold_moves(store: Store, shard: int, hold_ms: int = _HOLD_MS, *, read: bool = False) -> Any:
    """Keep a shard's dead letters where they are, until this is next called or a minute has passed."""
    return await store.shards.run("backup/export_moved", shard, hold_ms=hold_ms, read=read)


async def hold_and_read_links(store: Store, shard: int) -> MovedLinks | None:
    return moved_record(shard, *await hold_moves(store, shard, read=True))


def moved_record(shard: int, links: bytes | Literal[False], counts: list[list[Any]]) -> MovedLinks | None:
    if not links:
        return None
    return {
        "kind": "moved_dead_letters",
        "shard": shard,
        "links": base64.b64encode(links).decode(),
        "counts": {
            queue_id.decode(): {
                period.decode(): int(count) for period, count in zip(flat[::2], flat[1::2], strict=True)
            }
            for queue_id, flat in counts
        },
    }


def count_moved(saved: MovedLinks) -> int:
    return sum(count for periods in saved["counts"].values() for count in periods.values())


async def restore_links(store: Store, saved: MovedLinks) -> None:
    links, keep_ms = base64.b64decode(saved["links"]), store.moved.keep_ms
    await store.shards.run_durably(
        "backup/restore_moved", saved["shard"], links=links, counts=saved["counts"], keep_ms=keep_ms
    )
