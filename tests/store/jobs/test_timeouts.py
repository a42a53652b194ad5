"""An attempt that is known to have timed out, while its worker may still be running it."""

from tests.harness.bench import LEASE_MS
from tickwheel.internal.model import outcomes
from tickwheel.internal.store.ids import shard_of


async def test_its_lease_running_out_is_the_timeout_and_spares_the_next_attempt(bench, clock):
    id = await bench.submit(key="account", max_lost_leases=0, backoff={"kind": "fixed", "delay_seconds": 0})
    [slow] = await bench.start()
    await bench.store.attempts.time_out(shard_of(id), id, slow.lease, outcomes.failed(slow.delivery.body, 0, "late"))
    assert await bench.statuses(id) == ["processing"]

    clock.advance(ms=LEASE_MS + 1)
    await bench.reclaim()

    job = await bench.job(id)
    assert (job.retry_count, job.last_error) == (1, "late")
    assert [event.name for event in await bench.events()] == ["failed", "retry_scheduled"]
    assert "timeouts" not in await bench.redis_keys()
    await bench.run_all()
    assert await bench.statuses(id) == ["completed"]
