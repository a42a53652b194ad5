"""Taking back the jobs of executors that have stopped renewing, and ending jobs that have expired."""

import logging

from tickwheel.internal.runtime.loops import on_beat
from tickwheel.internal.runtime.ownership import Ownership
from tickwheel.internal.store import Store
from tickwheel_dispatcher import metrics

log = logging.getLogger(__name__)

_PASS_SECONDS = 0.75
# A longer silence between two passes means that Redis may have been away.
_LONGEST_GAP_MS = 2000


class Reclaimer:
    def __init__(self, store: Store, ownership: Ownership) -> None:
        self._store = store
        self._ownership = ownership

    async def run_once(self) -> float:
        reclaimed, more = await self._store.wheel.reclaim(self._ownership.shards, _LONGEST_GAP_MS)
        if reclaimed:
            log.warning("took back %d jobs whose leases ran out", reclaimed)
            metrics.LEASES_RECLAIMED.inc(reclaimed)
        return 0 if more else on_beat(_PASS_SECONDS)
