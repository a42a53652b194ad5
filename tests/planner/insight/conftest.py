import pytest

from tickwheel.internal.timing import parse_time, to_ms
from tickwheel_dispatcher.totals import Totals


@pytest.fixture
def relay(bench):
    """Empties the bench's outbox into the counters."""

    async def relay():
        for shard in bench.shards:
            while (unrelayed := await bench.store.outbox.read(shard)).events:
                assert await bench.store.outbox.confirm(shard, unrelayed, Totals(unrelayed.events).counters)

    return relay


@pytest.fixture
def go_to(bench):
    """Moves the clock to an RFC 3339 time, with a planner at work just before."""

    async def go_to(time):
        at_ms = to_ms(parse_time(time))
        bench.clock.ms = at_ms - 1000
        await bench.plan()
        bench.clock.ms = at_ms

    return go_to
