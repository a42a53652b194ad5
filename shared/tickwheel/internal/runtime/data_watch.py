"""Looking at each shard's header, for writes that Redis has lost and for a format that is behind."""

import logging
from collections.abc import Mapping

from prometheus_client import Counter

from tickwheel.internal.model.fields import format_utc
from tickwheel.internal.runtime.format_switch import FormatSwitch
from tickwheel.internal.runtime.loops import on_beat
from tickwheel.internal.store import Store
from tickwheel.internal.store.format.header import Header, confirm_header
from tickwheel.internal.store.format.write_counters import Acknowledged

log = logging.getLogger(__name__)

_PASS_SECONDS = 2.0
_SWITCHING_SECONDS = 1.0

DATA_LOSS = Counter("tickwheel_data_loss", "Times that a shard was found to lack a write that it had acknowledged.")


class LossReporter:
    """Logs and counts each loss once, and keeps trying to store its notice."""

    def __init__(self, store: Store, service: str) -> None:
        self._store = store
        self._service = service
        self._unrecorded: dict[int, int] = {}

    def announce(self, lost: Mapping[int, Acknowledged]) -> None:
        if lost:
            log.error(
                "Redis has lost writes that it acknowledged, the latest at %s (shards: %s); jobs may be gone or may "
                "run again; see docs/runbook.md#redis-has-lost-data",
                format_utc(max(each.at_ms for each in lost.values())),
                ", ".join(map(str, sorted(lost))),
            )
            DATA_LOSS.inc(len(lost))
            self._unrecorded |= {shard: each.at_ms for shard, each in lost.items()}

    async def record(self) -> None:
        if self._unrecorded:
            await self._store.data_loss.record(self._unrecorded, self._service)
            self._unrecorded = {}


class DataWatch:
    def __init__(self, store: Store, service: str) -> None:
        self._store = store
        self._writes = store.shards.writes
        self._switch = FormatSwitch(store)
        self._reporter = LossReporter(store, service)

    async def run_once(self) -> float:
        known, noticed = self._writes.known.copy(), self._writes.lost.copy()
        headers = await self._store.format.read_headers()
        for shard, header in headers.items():
            if header.lacks(known[shard]) and (lost := await self._confirm_loss(shard)):
                noticed[shard] = lost
        if noticed:
            await self._announce(noticed, headers)
        await self._reporter.record()
        return on_beat(_SWITCHING_SECONDS if await self._switch.advance(headers) else _PASS_SECONDS)

    async def _confirm_loss(self, shard: int) -> Acknowledged | None:
        known = self._writes.known[shard]
        header = await confirm_header(self._store.shards, shard, self._writes.place)
        if not header.lacks(known) or self._writes.known[shard] != known:
            return None
        self._writes.note_loss(shard, Acknowledged(header.restored_at, header.writes, int(self._store.clock.now())))
        return known

    async def _announce(self, noticed: dict[int, Acknowledged], headers: Mapping[int, Header]) -> None:
        """Announce losses, but none that a restore explains. A restore clears a shard before it marks it."""
        if 0 in headers and await self._store.format.is_restoring():
            return
        headers = await self._store.format.read_headers()
        judged = {shard: lost for shard, lost in noticed.items() if shard in headers}
        self._reporter.announce(
            {shard: lost for shard, lost in judged.items() if headers[shard].restored_at <= lost.restored_at}
        )
        for shard, lost in judged.items():
            if self._writes.lost[shard] == lost:
                del self._writes.lost[shard]
