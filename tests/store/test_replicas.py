import signal

import pytest

from tickwheel.errors import Unavailable
from tickwheel_cli.local import RedisSentinel


async def test_a_submit_that_must_reach_a_replica_is_not_acknowledged_until_it_has(new_bench, tmp_path):
    with RedisSentinel(tmp_path) as redis:
        bench = await new_bench(redis_url=redis.url, redis_wait_replicas=1)
        await bench.submit()
        [replica] = [server for server in redis.servers if server is not redis.primary()]

        replica.child.signal(signal.SIGSTOP)
        for _ in ("first try", "repeat, which writes no job"):
            with pytest.raises(Unavailable, match="0 replicas have the write"):
                await bench.submit(idempotency_key="once")
        replica.child.signal(signal.SIGCONT)

        await bench.submit(idempotency_key="once")
        assert (await bench.counts()).scheduled == 2
