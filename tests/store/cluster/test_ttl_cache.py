"""The short memory behind keys, tenants and queue rows: what it shares, and what it lets go."""

import asyncio
import gc
import weakref
from contextlib import suppress
from types import SimpleNamespace

import pytest

from tickwheel.internal.store.cluster import ttl_cache


class Source:
    """Loads that end when, and how, the test says."""

    def __init__(self):
        self.now = 0
        self.replies = []
        self.memory = ttl_cache.TtlCache(self._load, 1)

    def _load(self, key):
        self.replies.append(asyncio.get_running_loop().create_future())
        return self.replies[-1]

    async def ask(self):
        asker = asyncio.create_task(self.memory.get("key"))
        await asyncio.sleep(0)
        return asker


@pytest.fixture
def source(monkeypatch):
    source = Source()
    monkeypatch.setattr(ttl_cache, "time", SimpleNamespace(monotonic=lambda: source.now))
    return source


async def test_a_refusal_does_not_keep_the_request_in_memory():
    class Request:
        pass

    async def refuse(key):
        raise LookupError(key)

    async def handle(request):
        await memory.get("key")

    memory, request = ttl_cache.TtlCache(refuse, 3600), Request()
    kept = weakref.ref(request)
    with suppress(LookupError):
        await handle(request)
    del request
    await asyncio.sleep(0)
    gc.collect()

    assert kept() is None


@pytest.mark.parametrize("why", ["too old", "forgotten"])
@pytest.mark.parametrize("outcome", ["old", LookupError()])
async def test_an_outdated_load_is_not_joined_and_does_not_displace_the_next(source, why, outcome):
    early = await source.ask()
    if why == "too old":
        source.now = 2
    else:
        source.memory.forget("key")
    late = await source.ask()
    slow, quick = source.replies

    quick.set_result("new")
    assert await late == "new"
    (slow.set_result if outcome == "old" else slow.set_exception)(outcome)
    assert await asyncio.gather(early, return_exceptions=True) == [outcome]

    again = await source.ask()
    assert len(source.replies) == 2
    assert await again == "new"


async def test_a_cancelled_load_is_not_remembered(source):
    first = await source.ask()
    source.replies[0].cancel()
    await asyncio.wait([first])

    second = await source.ask()
    source.replies[1].set_result("row")

    assert await second == "row"


async def test_a_failure_that_nobody_waits_for_is_not_logged(source, caplog):
    asker = await source.ask()
    asker.cancel()
    await asyncio.wait([asker])
    del asker

    source.replies.pop().set_exception(LookupError())
    await asyncio.sleep(0)
    source.memory.forget()
    gc.collect()

    assert "LookupError" not in caplog.text
