"""Spacing a key's starts."""

from itertools import pairwise

import pytest

from tests.store.machine.layout import read_shards


async def starts(bench, seconds, step_ms):
    """The time of each start by key, with an executor that holds each record until it is due."""
    found, held, began = {}, [], bench.clock.ms
    while bench.clock.ms <= began + seconds * 1000:
        while True:
            held += await bench.dispatch()
            if not (due := [sent for sent in held if sent.delivery.due_ms <= bench.clock.ms]):
                break
            for sent in due:
                held.remove(sent)
                if await bench.claim(sent) is None:
                    found.setdefault(sent.delivery.body.get("key"), []).append(bench.clock.ms - began)
                    await bench.finish(sent)
        bench.clock.advance(ms=step_ms)
    return found


@pytest.mark.parametrize("overlap", ["allow", "wait", "ordered"])
@pytest.mark.parametrize(("rate", "gap_ms"), [(0.5, 2000), (50, 20)])
async def test_starts_are_evenly_spaced_and_delay_no_other_key(bench, overlap, rate, gap_ms):
    await bench.submit_many([{"key": "slow", "key_rate": rate, "overlap": overlap}] * 9 + [{"key": "free"}, {}])
    assert await starts(bench, 9 * gap_ms / 1000, gap_ms // 2) == {
        "slow": [gap_ms * count for count in range(9)],
        "free": [0],
        None: [0],
    }


async def test_a_backlog_does_not_bunch_the_starts(bench):
    await bench.submit_many([{"key": "k", "key_rate": 50, "overlap": "allow"}] * 12)
    bench.clock.advance(60)
    records = await bench.dispatch()
    bench.clock.advance(60)
    assert [await bench.claim(each) for each in records] == [None, *[0] * 5]
    assert (await starts(bench, 0.3, 10))["k"] == [20 * count for count in range(1, 12)]


async def test_small_delays_do_not_lower_the_rate(bench):
    await bench.submit_many([{"key": "k", "key_rate": 10, "overlap": "allow"}] * 11)
    times = (await starts(bench, 1.1, 7))["k"]
    assert len(times) == 11 and 1000 <= times[-1] < 1007
    assert min(later - earlier for earlier, later in pairwise(times)) >= 90


async def test_cancelled_jobs_leave_no_gap_and_nothing_behind(bench):
    first, *middle, last = await bench.submit_many([{"key": "k", "key_rate": 1, "overlap": "allow"}] * 50)
    await bench.run_all()
    assert "starts 1 a second" in (await bench.job(last)).reason
    for id in middle:
        await bench.cancel(id)
    assert await starts(bench, 2, 500) == {"k": [1000]}
    assert await bench.statuses(first, last) == ["completed", "completed"]
    for shard in await read_shards(bench.store):
        shard.check()


async def test_a_retry_is_a_start_too(bench):
    await bench.submit(key="k", key_rate=0.1)
    await bench.fail(*await bench.start(), retry_after=0)
    assert await starts(bench, 11, 1000) == {"k": [10_000]}
