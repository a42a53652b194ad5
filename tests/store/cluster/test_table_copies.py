"""What a planner remembers of the first shard's tables, for while that shard is away."""

import pytest

from tickwheel.errors import Unavailable
from tickwheel.internal.store.cluster import tables
from tickwheel.internal.store.cluster.tenants import hash_key


async def test_a_copy_serves_for_a_while_and_knows_no_key_that_was_revoked(new_bench, own_redis, monkeypatch):
    store = (await new_bench(redis_url=own_redis.url)).store
    (good, _), (revoked, row) = [await store.tenants.create_key("default", "write", None, "tester") for _ in range(2)]
    await store.queues.configure("default/mail", {"max_retries": 7})
    await store.tenants.keep_copy()
    await store.queues.keep_copy()
    await store.tenants.revoke_key("default", row["id"], "tester")
    own_redis.kill()

    assert (await store.tenants.find_key(hash_key(good)))["role"] == "write"
    assert (await store.queues.ensure("default/mail"))["max_retries"] == 7
    with pytest.raises(Unavailable):
        await store.tenants.find_key(hash_key(revoked))
    with pytest.raises(Unavailable):
        await store.queues.ensure("default/new")

    monkeypatch.setattr(tables, "STALE_SECONDS", 0)
    with pytest.raises(Unavailable):
        await store.tenants.find_key(hash_key(good))
