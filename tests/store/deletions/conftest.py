import pytest


@pytest.fixture
def meanwhile(bench, monkeypatch):
    """A list of what happens in place of each wait for other planners. The clock moves instead."""
    happenings = []

    async def wait(seconds):
        bench.clock.advance(seconds)
        if happenings:
            await happenings.pop(0)()

    monkeypatch.setattr(bench.store.queue_deletion, "_wait", wait)
    monkeypatch.setattr(bench.store.tenant_deletion, "_wait", wait)
    return happenings
