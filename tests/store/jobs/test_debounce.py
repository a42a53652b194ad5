"""No trigger is lost, wherever its job is when it comes."""

from tests.harness.bench import TENANT
from tickwheel.internal.model.job_spec import validate_job
from tickwheel.internal.store.jobs.new_job import new_job


def trigger(bench, payload, delay=10, **fields):
    return bench.submit(key="doc", overlap="debounce", payload=payload, delay=delay, **fields)


async def payloads(bench):
    return [sent.delivery.body["payload"] for sent in await bench.run_all()]


async def test_a_trigger_replaces_the_payload_and_the_time_of_the_job_that_waits(bench):
    first = await trigger(bench, 1, expires_at=bench.clock.text(11), tags=["old"])
    bench.clock.advance(9)
    assert await trigger(bench, 2, queue_name="other") == first
    bench.clock.advance(9.999)
    await bench.reclaim()
    assert await payloads(bench) == []
    bench.clock.advance(ms=1)
    assert await payloads(bench) == [2]
    assert ((job := await bench.job(first)).queue_name, job.tags) == ("other", None)


async def test_triggers_in_one_bulk_make_one_job_for_each_type(bench):
    specs = [{"type": type, "key": "doc", "overlap": "debounce", "payload": n} for n, type in enumerate("aabab")]
    jobs = [new_job(TENANT, validate_job(spec), bench.store.settings) for spec in specs]
    assert [each.created for each in await bench.store.submission.submit(jobs)] == [True, False, True, False, False]
    assert await payloads(bench) == [3, 4]


async def test_a_record_in_kafka_is_void_after_a_later_trigger(bench):
    await trigger(bench, 1, delay=0)
    [record] = await bench.dispatch()
    await trigger(bench, 2)
    assert await bench.claim(record) == 0
    bench.clock.advance(10)
    assert await payloads(bench) == [2]


async def test_a_stream_of_triggers_cannot_put_off_a_job_past_its_longest_wait(bench):
    for second in range(25):
        await trigger(bench, second, max_wait_seconds=25)
        assert await bench.dispatch() == []
        bench.clock.advance(1)
    [record] = await bench.dispatch()
    await trigger(bench, "last", max_wait_seconds=25)

    assert await bench.claim(record) is None
    assert record.delivery.body["payload"] == "last"


async def test_triggers_during_a_run_make_one_job_which_waits_for_the_key(bench):
    first = await trigger(bench, 1, delay=0)
    [running] = await bench.start()
    second = await trigger(bench, 2, delay=0)
    assert await bench.start() == []
    assert await trigger(bench, 3, delay=0) == second != first

    await bench.finish(running)
    assert await payloads(bench) == [3]


async def test_a_trigger_while_a_retry_waits_makes_a_new_job(bench):
    first = await trigger(bench, 1, delay=0)
    await bench.fail(*await bench.start(), retry_after=5)
    assert await trigger(bench, 2) != first
    bench.clock.advance(10)
    assert await payloads(bench) == [1, 2]


async def test_a_repeat_of_an_earlier_trigger_does_not_undo_a_later_one(bench):
    for payload in (1, 2, 1):
        await trigger(bench, payload, idempotency_key=str(payload))
    bench.clock.advance(10)
    assert await payloads(bench) == [2]


async def test_a_cancelled_job_takes_no_trigger(bench):
    await bench.cancel(first := await trigger(bench, 1))
    assert await trigger(bench, 2) != first
