"""Not with the dashboard's tests, because no async test can run while their browser does."""

from tickwheel_planner.dashboard.sign_ins import SignIns


async def test_nothing_that_a_browser_gets_depends_on_the_admin_key(new_bench, clock):
    store = (await new_bench(admin_key="one admin key")).store
    clock.advance(1)
    rekeyed = (await new_bench(admin_key="another admin key", namespace=store.settings.namespace)).store
    before, after = SignIns(store), SignIns(rekeyed)

    assert before.csrf_token("cookie") == after.csrf_token("cookie") != after.csrf_token("another")
    assert before.cookie_name == after.cookie_name != SignIns((await new_bench()).store).cookie_name
