"""A bench whose store is journalled to a real Kafka, by a writer that the test drives."""

import pytest

from tests.harness.redis_values import read_values, write_values
from tests.store.machine.layout import read_shards
from tests.store.workflows.conftest import FlowBench
from tickwheel.internal.kafka.journal_topic import JournalTopic
from tickwheel.internal.runtime.health import Health
from tickwheel.internal.runtime.journal.rebuild import Rebuild
from tickwheel.internal.runtime.journal.watch import JournalWatch
from tickwheel.internal.store import Store
from tickwheel.internal.store.ids import shard_prefix
from tickwheel_dispatcher.journal_writer import JournalWriter


class JournalBench(FlowBench):
    def __init__(self, store, clock):
        super().__init__(store, clock)
        self.topic = JournalTopic(store.settings)
        self.health = Health("test")
        self.watch = JournalWatch(store, self.topic, self.health)
        self.writer = self.new_writer()

    def new_writer(self):
        return JournalWriter(self.store, self.topic, lambda: self.shards)

    async def turn_on(self):
        await self.watch.run_once()
        await self.write()

    async def write(self, shards=None):
        """Bring the journal up to date, with any rewrite that is due."""
        self.clock.advance(ms=5)
        for _ in range(200):
            await self.writer.run_once()
            for shard in self.shards if shards is None else shards:
                await self.writer.write_shard(shard)
            statuses = await self.store.journal.statuses(shards)
            is_done = all(each.waited_ms is None and each.progress.is_complete for each in statuses.values())
            if is_done and not any(journal.is_rewriting for journal in self.writer._open.values()):
                return self.clock.advance(ms=50)
        raise AssertionError(f"the journal did not catch up: {statuses}")

    async def copy(self):
        return await read_values(self.store)

    async def put_back(self, copy, shards=None):
        """Give these shards, or all, the keys that they had in a copy."""
        settings = self.store.settings
        prefixes = tuple(shard_prefix(settings.namespace, shard, settings.shards) for shard in shards or self.shards)
        others = [row for row in await self.copy() if not row[0].startswith(prefixes)]
        await write_values(self.store, others + [row for row in copy if row[0].startswith(prefixes)])

    async def erase(self, shards=None):
        await self.put_back([], shards)

    async def rebuild(self):
        """It has a store of its own, as the command does."""
        store = Store(self.store.settings, self.clock)
        try:
            rebuilt = await Rebuild(store, self.topic).run()
        finally:
            await store.close()
        self.clock.advance(ms=5)
        await self.watch.run_once()
        for shard in await read_shards(self.store):
            shard.check()
        return rebuilt

    def frames(self, shard=0):
        return list(self.topic.frames(shard))


@pytest.fixture
async def new_journalled(new_bench, kafka):
    benches = []

    async def make(is_on=True, **settings):
        bench = await new_bench(kafka_bootstrap=kafka.bootstrap, **settings)
        benches.append(bench := JournalBench(bench.store, bench.clock))
        if is_on:
            await bench.turn_on()
        return bench

    yield make
    for bench in benches:
        bench.topic.close()


@pytest.fixture
async def journalled(new_journalled):
    return await new_journalled()
