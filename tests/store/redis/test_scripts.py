from pathlib import Path

import tickwheel.internal.store
from tickwheel.internal.store.redis.scripts import load_script

NAMES = [file.stem for file in Path(tickwheel.internal.store.__file__).with_name("lua").glob("*.lua")]


async def test_redis_compiles_every_script(bench):
    assert "claim" in NAMES
    for name in NAMES:
        source, sha = load_script(name)
        assert await bench.store.shards.redis.script_load(source) == sha, name


def test_a_script_defines_only_what_it_uses():
    source = load_script("renew").source
    assert "function holds_lease" in source
    assert "function load_twins" not in source and "SPECS" not in source


async def test_one_call_on_every_shard_deals_with_one_batch_in_all(bench):
    for _ in range(3):
        await bench.submit_many([{"type": "job", "expires_at": bench.clock.text(5)}] * 500)
    bench.clock.advance(10)

    assert await bench.store.wheel.reclaim(bench.shards, 10**15) == (0, True)
    assert 0 < (await bench.counts()).skipped <= 1000
