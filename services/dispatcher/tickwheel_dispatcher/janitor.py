"""Retention: deleting ended jobs and workflows when they are old or too many, or when Redis is nearly full."""

from tickwheel.internal.runtime.loops import on_beat
from tickwheel.internal.runtime.ownership import Ownership
from tickwheel.internal.runtime.redis_watch import NEARLY_FULL
from tickwheel.internal.store import Store
from tickwheel_dispatcher import metrics

_PASS_SECONDS = 5.0
# After a round that found nothing, this many passes only check the memory. There are fewer if jobs are kept only for
# minutes.
_SKIPPED_PASSES = 3
# The janitor pauses for this long after a full batch, so that a large purge makes no job late.
_BUSY_SECONDS = 0.02


class Janitor:
    def __init__(self, store: Store, ownership: Ownership) -> None:
        self._store = store
        self._ownership = ownership
        self._shards_left: list[int] = []
        self._make_room = False
        self._purged = 0
        self._passes_to_skip = 0

    async def run_once(self) -> float:
        """Purge one batch from the next shard of a round. Rounds follow closely for as long as they find much."""
        if not self._shards_left:
            self._shards_left, self._purged = sorted(self._ownership.shards), 0
            self._make_room = bool(self._shards_left) and await self._is_nearly_full()
            if self._passes_to_skip and not self._make_room:
                self._shards_left, self._passes_to_skip = [], self._passes_to_skip - 1
        purged = 0
        if self._shards_left:
            shard = self._shards_left.pop()
            purged = await self._store.wheel.apply_retention(shard, make_room=self._make_room)
            metrics.PURGED.inc(purged)
            purged += await self._store.workflows.apply_retention(shard, make_room=self._make_room)
            self._purged = max(self._purged, purged)
            self._passes_to_skip = (
                0 if self._purged else min(_SKIPPED_PASSES, self._store.settings.keep_finished_seconds // 60)
            )
        if self._shards_left or self._purged >= 100:
            return _BUSY_SECONDS * purged / 1000
        return 1.0 if self._make_room else on_beat(_PASS_SECONDS)

    async def _is_nearly_full(self) -> bool:
        servers = (await self._store.shards.server_info("memory", partial=True)).values()
        return any(0 < info.get("maxmemory", 0) * NEARLY_FULL < info["used_memory"] for info in servers)
