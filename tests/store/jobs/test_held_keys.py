"""Idempotency keys that last until their producer releases them."""

import pytest
from redis import Redis

from tests.harness.bench import TENANT
from tests.store.backup.test_backup import load, save
from tickwheel.errors import Conflict
from tickwheel.internal.model.job_spec import validate_job
from tickwheel.internal.store.jobs.new_job import new_job

DAY = 86_400
YEARS = 3650 * DAY


async def submit_held(bench, **fields):
    job = new_job(TENANT, validate_job({"type": "job", "idempotency_key": "row", **fields}), bench.store.settings)
    await bench.store.queues.ensure(job.queue_id)
    [verdict] = await bench.store.submission.submit([job], holds_keys=True)
    return verdict


async def release(bench, key=None, tenant=TENANT):
    return await bench.store.submission.release_keys(tenant, [(key, "row")])


@pytest.mark.parametrize("key", [None, "account"])
async def test_a_held_key_outlasts_its_job_until_a_day_after_its_release(bench, key):
    id = (await submit_held(bench, key=key)).id
    await bench.run_all()
    bench.clock.advance(YEARS)
    await bench.purge()
    assert (await submit_held(bench, key=key))[:2] == (id, False)

    assert [await release(bench, key, "another"), await release(bench, key)] == [0, 1]
    bench.clock.advance(DAY, ms=-1)
    # Neither a late repeat nor a second release makes it last longer.
    assert (await submit_held(bench, key=key))[:2] == (id, False)
    assert await release(bench, key) == 0
    bench.clock.advance(ms=1)
    assert (await submit_held(bench, key=key)).created


@pytest.mark.parametrize("ends_first", [True, False])
async def test_redis_drops_a_released_key_only_once_its_job_has_ended(bench, redis_server, ends_first):
    def seconds_left():
        with Redis.from_url(redis_server.url) as redis:
            [name] = redis.scan_iter(f"{bench.store.settings.namespace}:*idempotency:*")
            return redis.ttl(name)

    await submit_held(bench)
    if ends_first:
        await bench.run_all()
        assert seconds_left() > YEARS
    await release(bench)
    if not ends_first:
        assert seconds_left() == -1
        await bench.run_all()
    assert 0 < seconds_left() <= DAY


async def test_a_key_is_still_held_after_a_restore(new_bench, tmp_path):
    source, target = await new_bench(), await new_bench(shards=4)
    await submit_held(source)
    await source.run_all()
    await save(source, tmp_path / "backup.jsonl")
    await load(target, tmp_path / "backup.jsonl")
    target.clock.advance(YEARS)
    assert not (await submit_held(target)).created
    assert await release(target) == 1


async def test_a_cancel_frees_no_key_while_its_producer_may_send_the_job_again(bench):
    jobs = bench.store.jobs
    one, of_many = [(await submit_held(bench, key=key)).id for key in (None, "account")]

    with pytest.raises(Conflict, match="is cancelled, but its idempotency key is still held"):
        await jobs.cancel(TENANT, one, "tester", free_idempotency_key=True)
    assert await jobs.cancel_many(TENANT, [of_many], "tester", free_idempotency_key=True) == 1

    assert await bench.statuses(one, of_many) == ["cancelled"] * 2
    assert [(await submit_held(bench, key=key))[:2] for key in (None, "account")] == [(one, False), (of_many, False)]
    await release(bench)
    await jobs.cancel(TENANT, one, "tester", free_idempotency_key=True)
    assert (await submit_held(bench)).created
    # The key that is held now is a newer job's.
    await jobs.cancel(TENANT, one, "tester", free_idempotency_key=True)
