"""Switching to format 2 once no service of the last release is left. Every service does this, and any may be first."""

import logging
import time
from collections.abc import Callable, Mapping

from tickwheel.internal.store import Store
from tickwheel.internal.store.cluster.members import NEWEST_FORMAT
from tickwheel.internal.store.format.header import Header

log = logging.getLogger(__name__)

# An old service is missing from the members while it restarts, and all of them are just after an outage of Redis.
SETTLING_SECONDS = 10.0
# A member counts as alive for 3 s or more, so one could come and go unseen in a longer gap between looks.
_LONGEST_GAP_SECONDS = 3.0


class FormatSwitch:
    def __init__(self, store: Store, clock: Callable[[], float] = time.monotonic) -> None:
        self._store = store
        self._clock = clock
        self._looked_at = self._none_old_since = -_LONGEST_GAP_SECONDS * 2

    async def advance(self, headers: Mapping[int, Header]) -> bool:
        """Switch the shards that are in format 1, if it is time. Returns whether any are left."""
        format = self._store.format
        if all(header.format == NEWEST_FORMAT for header in headers.values()) or await format.is_restoring():
            return False
        is_decided = await format.mend_row()
        await self._store.tenants.ensure_default()
        if not is_decided and not await self._has_settled():
            return True
        if not await format.switch(unless_old_members=not is_decided):
            self._none_old_since = self._clock()
            return True
        log.info("the data in Redis has been switched to format %d", NEWEST_FORMAT)
        return False

    async def _has_settled(self) -> bool:
        old, now = await self._store.format.old_members(), self._clock()
        if old or now - self._looked_at > _LONGEST_GAP_SECONDS:
            self._none_old_since = now
        self._looked_at = now
        return now - self._none_old_since >= SETTLING_SECONDS
