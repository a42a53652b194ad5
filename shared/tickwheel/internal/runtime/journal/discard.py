"""Turning the journal off."""

import asyncio

from tickwheel.internal.kafka.journal_topic import JournalTopic
from tickwheel.internal.store import Store


async def discard_journal(store: Store, topic: JournalTopic, settling_seconds: float = 2) -> None:
    """Turn the journal off and empty its topic. A service that has the setting then starts a new one."""
    await asyncio.to_thread(topic.offsets)  # nothing is changed unless Kafka answers
    for shard in store.shards.all:
        await store.journal.turn_off(shard)
    await asyncio.sleep(settling_seconds)  # a frame may be on its way
    if ends := {shard: offsets.stop for shard, offsets in (await asyncio.to_thread(topic.offsets)).items()}:
        await asyncio.to_thread(topic.delete_before, ends)
    # A service that looked meanwhile took a shard with no journal of its own for one that had lost its data.
    for shard in store.shards.all:
        await store.journal.turn_off(shard)
