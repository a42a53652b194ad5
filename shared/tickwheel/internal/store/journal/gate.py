"""What the journal adds to a process's calls: they name the position that it knows, and its acknowledgements wait."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Any

from tickwheel.errors import Unavailable
from tickwheel.internal.store.format.write_counters import WriteCounters

WAIT_SECONDS = 5.0
# The writer's hint may be lost.
_ASK_SECONDS = 0.1
# A planner runs these for a caller. Claims, endings and its own planning never wait for the journal.
# A durable read is here too, since what it finds may be a change that the journal lacks, and leave nothing to write.
CALLERS_SCRIPTS = frozenset(
    (
        "cluster/read_table",
        "cluster/write_table",
        "dead_letters/take_back",
        "deletions/remove_idempotency_records",
        "deletions/remove_jobs",
        "jobs/cancel",
        "jobs/cancel_many",
        "jobs/dead_letters",
        "jobs/intake_offset",
        "jobs/release_idempotency_keys",
        "jobs/reschedule",
        "jobs/set_priority",
        "jobs/submit",
        "schedules/delete",
        "schedules/put",
        "schedules/read",
        "schedules/rule_out_name",
        "schedules/run",
        "waits/signal",
        "workflows/add_dependencies",
        "workflows/apply_retention",
        "workflows/change",
        "workflows/mark_awaited",
        "workflows/put",
    )
)


class BehindJournal(Unavailable):
    """A shard lacks what its journal has, and has run none of the script."""

    def __init__(self, what: str = "Redis") -> None:
        super().__init__(f"{what} has lost data that the journal has; run `tickwheel rebuild`")


class JournalGate:
    def __init__(self, shards: int, writes: WriteCounters, run: Callable[..., Awaitable[Any]]) -> None:
        # This has the latest position that Kafka is known to have, for each shard that was seen to be journalled.
        self.known: dict[int, int] = {}
        # A rebuild has its token here, for each shard that it has taken.
        self.rebuilding: dict[int, str] = {}
        self.ignores_behind = False
        self.holds_acknowledgements = False
        # While this is set it says why callers' writes are refused before they are made.
        self.refusal: str | None = None
        self._shards = shards
        self._writes = writes
        self._run = run
        self._confirmations: dict[int, asyncio.Event] = {}

    def arguments(self, shard: int | None) -> dict[str, Any] | None:
        """Return what lua_lib/journal_gate.lua needs. A call to several shards at once has no `shard`."""
        if shard in self.known:
            return {"journal": self.known[shard]}
        if shard in self.rebuilding:
            return {"rebuilder": self.rebuilding[shard]}
        if shard is None and len(self.known) == self._shards:
            return {"journal": 0}
        return {"even_if_behind": True} if self.ignores_behind else None

    def holds(self, script: str, args: dict[str, Any]) -> bool:
        # A row that comes with no event is one that a service makes for itself, as it does a new queue's.
        is_own_row = script == "cluster/write_table" and args["event"] is None
        return self.holds_acknowledgements and script in CALLERS_SCRIPTS and not is_own_row

    def check_writable(self, shard: int | None = None) -> None:
        if self.refusal:
            raise Unavailable(self.refusal)
        if shard is not None and shard not in self.known:
            raise Unavailable("the journal has yet to be turned on, which needs Kafka and format 2; see the log")

    def note_confirmation(self, shard: int) -> None:
        if confirmation := self._confirmations.pop(shard, None):
            confirmation.set()

    async def wait(self, shard: int, *, has_written: bool) -> None:
        """Return once Kafka has every change that a shard has now."""
        written, losses = self._writes.known[shard], self._writes.losses[shard]
        by, give_up_at = None, time.monotonic() + WAIT_SECONDS
        while time.monotonic() < give_up_at:
            confirmation = self._confirmations.setdefault(shard, asyncio.Event())
            has_all, by, restored_at, writes = await self._run("journal/ask", shard, by=by, place=self._writes.place)
            is_lost = restored_at != written.restored_at or writes < written.writes
            if has_written and (is_lost or losses != self._writes.losses[shard]):
                raise Unavailable("Redis lost this write before the journal had it")
            if has_all:
                return
            with suppress(TimeoutError):
                async with asyncio.timeout(_ASK_SECONDS):
                    await confirmation.wait()
        raise Unavailable(
            f"the journal did not get this write within {WAIT_SECONDS:g} s; is Kafka or the dispatcher away?"
        )
