"""A short-lived process has never seen the replica go, so it must sit out the wait that services have behind them."""

import io
from pathlib import Path

import pytest

from tests.harness import new_namespace
from tickwheel.internal.model.settings import Settings
from tickwheel.internal.store import Store
from tickwheel.internal.store.backup.file import Reader
from tickwheel.internal.store.backup.restore import restore
from tickwheel.internal.store.redis import primary, replicas
from tickwheel_executor import stand_in

SAMPLE = Path(__file__).parents[2] / "formats" / "format-1" / "backup.jsonl"


@pytest.fixture
def lost_replica(monkeypatch):
    monkeypatch.setattr(replicas, "has_had_replica", lambda _: True)
    monkeypatch.setattr(replicas, "UNMARKED_SECONDS", 0.5)
    monkeypatch.setattr(primary, "_HURRIED_SECONDS", 0.05)


@pytest.mark.usefixtures("lost_replica")
async def test_a_restore_goes_on_without_a_replica_that_was_lost_before_it_began(redis_server):
    store = Store(Settings(redis_url=redis_server.url, namespace=new_namespace(), shards=2))
    try:
        counts = await restore(store, Reader(io.BytesIO(SAMPLE.read_bytes()), SAMPLE.name))
    finally:
        await store.close()

    assert counts["job"]


def test_the_guards_stand_in_outlasts_that_wait():
    assert stand_in._PATIENCE_SECONDS > replicas.UNMARKED_SECONDS + 2 * primary._HURRIED_SECONDS
