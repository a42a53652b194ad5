"""Telling an unknown tenant from a Redis that has lost them all."""

import pytest

from tickwheel import NotFound, Unavailable


async def test_an_empty_redis_is_an_outage_and_no_unknown_tenant(new_bench, own_redis):
    tenants = (await new_bench(redis_url=own_redis.url)).store.tenants
    with pytest.raises(NotFound):
        await tenants.get("acme")

    own_redis.command("FLUSHALL")

    for name in ("default", "acme"):
        with pytest.raises(Unavailable, match="lost its data"):
            await tenants.get(name)
    await tenants.ensure_default()
    assert await tenants.get("default")
