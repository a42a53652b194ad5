"""Checks of the journal: whether it has all that Redis has, and the other way round."""

import asyncio

from tickwheel.errors import TickwheelError
from tickwheel.internal.kafka.journal_topic import Frame, JournalTopic
from tickwheel.internal.runtime.journal.watch import describe_behind
from tickwheel.internal.store import Store
from tickwheel.internal.store.cluster.members import ROLES
from tickwheel.internal.store.cluster.shard_status import read_members
from tickwheel.internal.store.format.header import read_headers
from tickwheel.internal.store.journal.journal import Status
from tickwheel_cli.doctor.findings import Finding, listed
from tickwheel_cli.output import counted

REBUILD = "Follow docs/runbook.md#redis-has-lost-data."


async def check_journal(store: Store) -> Finding:
    before, count = await store.journal.statuses(), store.shards.count
    if behind := [shard for shard, status in before.items() if status.state == "behind"]:
        return Finding("journal", "danger", str(describe_behind(behind, count)), REBUILD)
    if not store.settings.journal and all(status.state == "off" for status in before.values()):
        return Finding("journal", "ok", "it is off, so Redis has the only copy of the jobs (docs/journal.md)")
    try:
        frames = await asyncio.to_thread((topic := JournalTopic(store.settings)).last_frames)
    except TickwheelError as error:
        return Finding("journal", "danger", str(error), "Bring Kafka back. Writes are refused until then.")
    # Each side may move on while the other is read, so each is compared with an earlier look at the other.
    after, headers = await store.journal.statuses(), await read_headers(store.shards)
    if behind := [
        shard
        for shard in frames.keys() & after.keys() & headers.keys()
        if frames[shard].position > max(after[shard].progress.position, headers[shard].restored_at)
    ]:
        return Finding("journal", "danger", str(describe_behind(behind, count)), REBUILD)
    if stalled := [status.waited_ms or 0 for status in after.values() if status.is_stalled]:
        found = f"changes have waited {max(stalled) // 1000} s for it, so writes are refused"
        return Finding("journal", "danger", found, "Start a dispatcher, or read its log for what Kafka says.")
    if (complete := sum(_is_complete(status, frames.get(shard)) for shard, status in before.items())) < count:
        found = f"it is not complete yet: {complete} of {counted(count, 'shard')} could be rebuilt"
        return Finding("journal", "warning", found, "Wait while services with TICKWHEEL_JOURNAL=1 fill it.")
    if wrong := await asyncio.to_thread(topic.wrong_settings):
        found = f"Kafka may delete parts of it, since the topic {topic.name} has {', '.join(wrong)}"
        return Finding("journal", "danger", found, "Set retention.ms=-1, retention.bytes=-1 and cleanup.policy=delete.")
    return await _check_members(store)


def _is_complete(status: Status, last: Frame | None) -> bool:
    is_filled = status.state == "on" and bool(status.progress.is_complete)
    return is_filled and last is not None and last.is_complete and last.position >= status.progress.confirmed


async def _check_members(store: Store) -> Finding:
    members = await read_members(store.shards, ROLES)
    if lacking := [f"{role} {id}" for role in ROLES for id, info in members[role].items() if not info.get("journal")]:
        found = f"it is on, but promises nothing while these lack TICKWHEEL_JOURNAL=1: {listed(sorted(lacking))}"
        remedy = "Restart them with it. To turn the journal off instead, run `tickwheel rebuild --discard-journal`."
        return Finding("journal", "warning", found, remedy)
    return Finding("journal", "ok", "it is complete: `tickwheel rebuild` could put back every shard")
