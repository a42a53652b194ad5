"""A Redis that fills up, or is switched to an evicting policy, under a running service."""

from tickwheel.internal.runtime.redis_watch import RedisWatch


async def test_each_trouble_is_logged_once_and_shown_while_it_lasts(new_bench, own_redis, caplog):
    watch = RedisWatch((await new_bench(redis_url=own_redis.url)).store.shards)

    async def after(*setting):
        own_redis.command("CONFIG", "SET", *setting)
        await watch.run_once()
        await watch.run_once()
        return {each.name.removeprefix("tickwheel_redis_"): each.samples[0].value for each in await watch.read_gauges()}

    gauges = await after("maxmemory-policy", "allkeys-lru")
    assert gauges["may_evict"] == caplog.text.count("maxmemory-policy allkeys-lru") == len(watch.warnings()) == 1

    gauges = await after("maxmemory-policy", "noeviction", "maxmemory", 1000)
    assert gauges["memory_used_bytes"] > gauges["memory_limit_bytes"] == 1000
    assert caplog.text.count("is full") == len(watch.warnings()) == 1

    gauges = await after("maxmemory", 0)
    assert (gauges["may_evict"], watch.warnings()) == (0, [])
