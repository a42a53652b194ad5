"""Not with the dashboard's tests, because no async test can run while their browser does."""

import pytest
from starlette.requests import Request

from tickwheel import Unavailable
from tickwheel.internal.store import Store
from tickwheel_planner.dashboard.sign_ins import SignIns


async def test_nothing_that_a_browser_gets_depends_on_the_admin_key(new_bench, clock):
    store = (await new_bench(admin_key="one admin key")).store
    clock.advance(1)
    rekeyed = (await new_bench(admin_key="another admin key", namespace=store.settings.namespace)).store
    before, after = SignIns(store), SignIns(rekeyed)

    assert before.csrf_token("cookie") == after.csrf_token("cookie") != after.csrf_token("another")
    assert before.cookie_name == after.cookie_name != SignIns((await new_bench()).store).cookie_name


async def test_a_planner_that_has_not_reached_redis_does_not_take_a_viewer_for_a_stranger(bench):
    cookie = f"{SignIns(bench.store).cookie_name}=token".encode()
    request = Request({"type": "http", "headers": [(b"cookie", cookie)]})
    sign_ins = SignIns(store := Store(bench.store.settings))
    try:
        with pytest.raises(Unavailable):
            sign_ins.cookie_of(request)
        await store.open()
        assert sign_ins.cookie_of(request) == "token"
    finally:
        await store.close()
