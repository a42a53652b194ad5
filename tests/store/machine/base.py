"""What the state machines share: an empty one-shard store for each example, and the way to run them."""

import asyncio
import os
import sys

from hypothesis import HealthCheck, Phase, settings
from hypothesis.stateful import RuleBasedStateMachine, run_state_machine_as_test

from tests.harness.bench import Bench, Clock
from tests.store.machine.layout import read_shards
from tickwheel.internal.model.settings import Settings
from tickwheel.internal.store import Store
from tickwheel_cli.local import RedisServer

# MACHINE_EXAMPLES=2000 runs that many examples, chosen at random. Add `--timeout 0`.
_EXAMPLES = int(os.environ.get("MACHINE_EXAMPLES", "0"))
_PERMANENT = {"meta", "lanes", "unsent", "outbox", "gates", "owner", "table"}
_EXPIRING = {"idempotency", "request", "request-bytes", "grant", "next-start", "tombstone"}


class StoreMachine(RuleBasedStateMachine):
    def __init__(self, runner, redis_url):
        super().__init__()
        self.run = runner.get_loop().run_until_complete
        self.clock = Clock()
        self.store = Store(Settings(redis_url=redis_url, shards=1, keep_finished_seconds=60), self.clock)
        self.bench = Bench(self.store, self.clock)
        self.run(self.store.shards.redis.flushall())
        self.run(self.store.open())

    def shard(self):
        [shard] = self.run(read_shards(self.store))
        return shard

    def end_every_job(self):
        raise NotImplementedError

    def teardown(self):
        try:
            if sys.exception() is None:
                self.end_every_job()
                self.clock.advance(31 * 86_400)
                self.run(self.bench.reclaim())
                self.run(self.bench.purge())
                left = {name.partition(":")[0] for name in self.shard().keys}
                assert left <= _PERMANENT | _EXPIRING, "no job is stuck, and none leaves anything behind"
        finally:
            self.run(self.store.close())


def run_machine(machine, directory, examples, steps):
    chosen = settings(
        max_examples=_EXAMPLES or examples,
        stateful_step_count=steps,
        derandomize=not _EXAMPLES,
        database=None,
        # Shrinking a failure takes longer than a test may.
        phases=[Phase.generate],
        deadline=None,
        report_multiple_bugs=False,
        suppress_health_check=list(HealthCheck),
    )
    with RedisServer(directory) as server, asyncio.Runner() as runner:
        run_state_machine_as_test(lambda: machine(runner, server.url), settings=chosen)
