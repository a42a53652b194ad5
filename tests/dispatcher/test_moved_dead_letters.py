"""Dead letters that move to Kafka, with the store and a real topic but no services."""

import asyncio
import io
import random
from contextlib import ExitStack, closing
from dataclasses import replace

import pytest
from confluent_kafka import TopicPartition
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.harness.bench import TENANT
from tests.harness.logs import Writer, log_keys, messages
from tests.store.machine.layout import read_shards
from tickwheel.errors import NotFound, Unavailable
from tickwheel.internal.kafka.place_reader import PlaceReader
from tickwheel.internal.kafka.producer import ConfirmingProducer
from tickwheel.internal.kafka.topics import Topics
from tickwheel.internal.model.topic_names import dead_topic
from tickwheel.internal.runtime.dead_topic import DeadTopicWriter
from tickwheel.internal.store.backup import export
from tickwheel.internal.store.backup.file import Reader
from tickwheel.internal.store.backup.restore import restore
from tickwheel.internal.store.dead_letters import chains
from tickwheel.internal.store.dead_letters.moved import Holding
from tickwheel.internal.store.ids import shard_of
from tickwheel.internal.store.jobs.stored_jobs import WHOLE_LOG
from tickwheel_cli.local import RedisServer
from tickwheel_dispatcher.dead_letter_mover import DeadLetterMover, excess
from tickwheel_planner.insight.explain_schedule import explain_schedule
from tickwheel_planner.job_views import history_of, job_info
from tickwheel_planner.moved_dead_letters import DeadLetterActions, get_job, read_jobs
from tickwheel_planner.workflow_views import steps_of

DAY = 86_400


class Site:
    """A bench with a dispatcher's mover and a planner's actions."""

    def __init__(self, bench, producer):
        self.bench, self.store = bench, bench.store
        self.mover = DeadLetterMover(self.store, lambda: bench.shards, producer)
        self.actions = DeadLetterActions(self.store)

    async def kill(self, count=1, tenant=TENANT, **fields):
        ids = []
        for _ in range(count):
            ids.append(await self.bench.submit(tenant=tenant, max_retries=0, **fields))
            await self.fail_due()
        return ids

    async def fail_due(self):
        for sent in await self.bench.start():
            await self.bench.fail(sent, give_up=True)
        self.bench.clock.advance(1)

    async def move(self):
        before = None
        while before != (before := await self.bench.counts()):
            await self.mover.run_once()

    async def act(self, action, *ids, tenant=TENANT):
        return await self.actions.act(tenant, ids, action, "tester")

    async def where(self, ids, tenant=TENANT):
        jobs = await read_jobs(self.store, tenant, ids)
        return [("kafka" if jobs[id].is_moved else "redis") if id in jobs else None for id in ids]

    async def view(self, id):
        job = await get_job(self.store, TENANT, id, entries=WHOLE_LOG)
        return job_info(job._replace(is_moved=False), 0), history_of(job), job.log


@pytest.fixture
async def new_site(new_bench, kafka):
    with ExitStack() as stack:

        async def make(**given_settings):
            defaults = {"kafka_bootstrap": kafka.bootstrap, "partitions": 2, "max_dead_letters": 1}
            bench = await new_bench(**defaults | given_settings)
            return Site(bench, stack.enter_context(closing(ConfirmingProducer(bench.store.settings))))

        yield make


def before_confirmation(monkeypatch, action):
    """Run `action` once, when Kafka has a move's records and Redis has yet to hear of it."""
    write = DeadTopicWriter.write

    async def intercepted(self, letters):
        places = await write(self, letters)
        monkeypatch.setattr(DeadTopicWriter, "write", write)
        await action()
        return places

    monkeypatch.setattr(DeadTopicWriter, "write", intercepted)


async def test_each_tenant_keeps_its_newest_and_only_it_reaches_the_others(new_site, clock):
    site = await new_site(max_dead_letters=3)
    theirs = await site.kill(3, tenant="other")
    ours = [id for n in range(8) for id in await site.kill(key=f"k{n}", queue_name=f"q{n % 3}")]

    await site.move()

    assert await site.where(ours) == ["kafka"] * 5 + ["redis"] * 3
    assert await site.where(theirs + ours, "other") == ["redis"] * 3 + [None] * 8
    assert await site.act("retry", *ours, tenant="other") == await site.act("purge", *ours, tenant="other") == []
    assert ((counts := await site.bench.counts()).deadletter, counts.moved) == (6, 5)

    clock.advance(30 * DAY - 7)
    assert await site.where(ours[:3]) == [None, None, "kafka"]
    assert await site.act("retry", ours[1]) == []
    clock.advance(DAY)
    await site.bench.purge()
    assert (await site.bench.counts()).moved == 0


async def test_one_larger_than_a_record_moves_whole_and_runs_again_with_its_steps(new_site):
    site = await new_site()
    bench, payload, rng = site.bench, {"text": "é" * 100_000, "big": 2**64 - 1, "empty": []}, random.Random(1)
    steps = {f"step-{n}": b'"%b"' % rng.randbytes(100_000).hex().encode() for n in range(12)}
    id = await bench.submit(payload=payload, key="k", overlap="ordered", idempotency_key="once", tags=["a"])
    [sent] = await bench.start()
    for name, result in steps.items():
        await bench.store.attempts.step(shard_of(id), id, sent.lease, name, result)
    await bench.fail(sent, give_up=True)
    bench.clock.advance(1)
    before = await site.view(id)
    await site.kill()

    await site.move()

    assert await site.where([id]) == ["kafka"]
    assert not [key for key in await bench.redis_keys() if id in key]
    assert await site.view(id) == before
    assert await bench.submit(key="k", idempotency_key="once") == id

    assert await site.act("retry", id) == [id]
    bench.clock.advance(2 * DAY)
    assert await bench.submit(key="k", idempotency_key="once") == id
    [again] = await bench.start()
    assert (again.id, again.delivery.attempt, again.delivery.body["payload"]) == (id, 2, payload)
    assert {name: await bench.store.attempts.step(shard_of(id), id, again.lease, name) for name in steps} == steps
    assert (await site.view(id))[2][:-1] == before[2]
    for shard in await read_shards(site.store):
        shard.check()


async def test_of_many_requests_at_once_one_takes_effect_and_the_job_never_comes_back(new_site):
    site = await new_site()
    retried, purged, _ = await site.kill(3)
    await site.move()

    done = await asyncio.gather(*(site.act(*each) for each in [("retry", retried), ("purge", purged)] * 3))

    assert sorted(id for ids in done for id in ids) == [retried, purged]
    assert [sent.id for sent in await site.bench.run_all()] == [retried]
    await site.bench.purge(make_room=True)
    assert await site.where([retried, purged]) == [None, None]
    assert await site.act("retry", retried, purged) == []
    assert [event.job_id for event in await site.bench.events() if event.name == "purged"] == [purged]
    assert (await site.bench.counts()).moved == 0


@pytest.mark.parametrize("action", ["retry", "purge"])
async def test_the_record_of_one_that_changed_during_its_move_counts_for_nothing(new_site, monkeypatch, action):
    site = await new_site()
    id, _ = await site.kill(2)

    async def interfere():
        await site.act(action, id)
        await site.fail_due()

    before_confirmation(monkeypatch, interfere)
    await site.mover.run_once()

    assert await site.where([id]) == ["redis" if action == "retry" else None]
    await site.act("purge", id)
    assert await site.where([id]) == [None]


async def test_without_kafka_they_stay_and_a_look_up_says_why(new_site, monkeypatch):
    site = await new_site()
    ids = await site.kill(2)

    async def unconfirmed():
        raise Unavailable("Kafka did not confirm")

    before_confirmation(monkeypatch, unconfirmed)
    with pytest.raises(Unavailable):
        await site.mover.run_once()
    assert await site.where(ids) == ["redis", "redis"]

    await site.move()
    monkeypatch.setattr("tickwheel.internal.kafka.place_reader._TIMEOUT_SECONDS", 0.05)
    site.store.settings = replace(site.store.settings, kafka_bootstrap="127.0.0.1:1")
    with pytest.raises(Unavailable, match="Kafka cannot provide the topic"):
        await site.act("retry", ids[0])
    site.bench.clock.advance(5)
    await site.bench.cancel(gone := await site.bench.submit())
    await site.bench.purge(make_room=True)
    with pytest.raises(NotFound):
        await get_job(site.store, TENANT, gone)


async def test_long_chains_agree_with_a_model_while_two_dispatchers_move(new_site, monkeypatch):
    monkeypatch.setattr(chains, "_CHAINS", 4)
    site, rng, dead, gone = await new_site(), random.Random(7), set(), set()
    for _ in range(6):
        dead.update(await site.kill(3, key=str(rng.random())))
        await asyncio.gather(site.move(), site.move())
        again, done, purged = (rng.sample(sorted(dead | gone), 1) for _ in range(3))
        assert set(await site.act("retry", *again)) == dead.intersection(again)
        await site.fail_due()
        assert set(await site.act("retry", *done)) == dead.intersection(done)
        await site.bench.run_all()
        await site.bench.purge(make_room=True)
        assert set(await site.act("purge", *purged)) == dead.intersection(purged).difference(done)
        gone.update(done, purged)
        dead -= gone
        assert set(await read_jobs(site.store, TENANT, sorted(dead | gone))) == dead
        assert (counts := await site.bench.counts()).deadletter + counts.moved == len(dead)
    assert sorted(await site.act("retry", *dead, *gone)) == sorted(dead)


async def test_a_look_up_reads_only_its_chain_and_survives_records_that_kafka_has_deleted(new_site, monkeypatch):
    site = await new_site(shards=1)
    ids = await site.bench.submit_many([{"max_retries": 0}] * 200)
    await site.fail_due()
    await site.move()
    asked, read = [], PlaceReader.read
    monkeypatch.setattr(PlaceReader, "read", lambda self, places: asked.extend(places) or read(self, places))

    assert await site.where([ids[100]]) == ["kafka"]
    assert len(asked) <= 2

    admin = Topics(site.store.settings).admin
    [deleting] = admin.delete_records([TopicPartition(dead_topic(site.store.settings.namespace), 0, 5)]).values()
    deleting.result()
    assert (await site.where([*ids[:10], *ids[150:160]])).count(None) in (4, 5)


async def test_a_schedules_history_follows_a_run_that_moves_and_is_retried(new_site):
    site = await new_site()
    bench = site.bench
    await bench.declare(every_seconds=60, max_retries=0)
    bench.clock.advance(58)
    await bench.plan()
    bench.clock.advance(2)
    await site.fail_due()
    await site.kill()
    [run] = await bench.history()

    await site.move()

    assert await bench.history() == [run]
    assert "moved" in (await explain_schedule(site.store, await bench.schedule(), None)).causes
    await site.act("retry", run.job_id)
    await bench.run_all()
    assert [(each.job_id, each.status) for each in await bench.history()] == [(run.job_id, "completed")]


async def test_large_ones_move_before_they_fill_redis_and_spare_a_light_tenant(new_site, tmp_path):
    with RedisServer(tmp_path, options={"appendonly": "no", "maxmemory": "24mb"}) as redis:
        site = await new_site(redis_url=redis.url, max_dead_letters=100_000)
        light, heavy = await site.kill(3, tenant="light"), []
        for _ in range(20):
            heavy += await site.bench.submit_many([{"payload": "x" * 250_000, "max_retries": 0}] * 5)
            await site.fail_due()
            await site.move()

        assert await site.where(light, "light") == ["redis"] * 3
        assert await site.where([heavy[0], heavy[-1]]) == ["kafka", "redis"]
        assert 20 <= (await site.bench.counts()).deadletter - 3 <= 25


async def test_a_backup_finds_them_again_and_has_each_once(new_site, tmp_path, monkeypatch):
    site, file = await new_site(shards=1), tmp_path / "backup.jsonl"
    ids = await site.kill(3)
    await site.move()
    ids += await site.kill()
    read_links = export.hold_and_read_links

    async def then_move(*arguments):
        links = await read_links(*arguments)
        await site.move()
        return links

    monkeypatch.setattr(export, "hold_and_read_links", then_move)
    await export.back_up(site.store.settings, file, site.bench.clock)
    await site.move()
    assert await site.where(ids) == ["kafka", "kafka", "kafka", "redis"]

    await restore(site.store, Reader(io.BytesIO(file.read_bytes()), file.name), replace=True)

    assert await site.where(ids) == ["kafka", "kafka", "redis", "redis"]
    assert (await site.bench.counts()).moved == 2
    elsewhere = await new_site(shards=2)
    counts = await restore(elsewhere.store, Reader(io.BytesIO(file.read_bytes()), file.name))
    assert counts["moved_left_out"] == 2


@settings(max_examples=50, derandomize=True, deadline=None)
@given(
    st.dictionaries(st.sampled_from("abcde"), st.tuples(st.integers(1, 500), st.integers(1, 5000)), max_size=5),
    st.integers(1, 500),
    st.integers(1, 10**6),
)
def test_what_is_kept_fits_and_a_tenant_within_its_share_loses_nothing(tenants, most, room):
    holdings = {name: Holding(letters, letters * each) for name, (letters, each) in tenants.items()}

    over = excess(holdings, most, room)

    assert sum((letters - over.get(name, 0)) * each for name, (letters, each) in tenants.items()) <= room
    for name, (letters, size) in holdings.items():
        assert 0 <= letters - over.get(name, 0) <= most
        assert name not in over or letters > most or size > room // len(holdings)


async def test_those_of_a_deleted_queue_are_out_of_reach_of_a_new_one(new_site, monkeypatch):
    site = await new_site()
    monkeypatch.setattr(site.store.queue_deletion, "_wait", lambda _: asyncio.sleep(0))
    old = await site.kill(3)
    await site.move()

    await site.store.queue_deletion.delete("default/default", "tester")
    new = await site.kill(2)
    await site.move()

    assert await site.where(old + new) == [None, None, None, "kafka", "redis"]
    assert await site.act("retry", *old) == []
    assert (await site.bench.counts()).moved == 1


async def test_a_moved_dead_letter_shows_its_steps_and_can_have_them_cleared(new_site):
    site = await new_site()
    store, id = site.store, await site.bench.submit()
    [sent] = await site.bench.start()
    for name in ("bad", "good"):
        await store.attempts.step(shard_of(id), id, sent.lease, name, b"1")
    await store.waits.signal(TENANT, id, "paid", b"2", "tester")
    await store.waits.look(id, sent.lease, "signal", "paid", {})
    await store.waits.look(id, sent.lease, "sleep", "nap", {"ms": 60_000})
    await site.bench.fail(sent, give_up=True)
    site.bench.clock.advance(1)

    async def steps():
        return {step.name: step for step in await steps_of(store, await get_job(store, TENANT, id))}

    before = await steps()
    await site.kill()
    await site.move()
    assert (await site.where([id]), await steps(), len(before)) == (["kafka"], before, 4)

    assert await site.actions.act(TENANT, [id], "retry", "tester", ["bad", "paid", "nap"]) == [id]

    assert await steps() == {"good": before["good"]}
    assert await store.waits.signal(TENANT, id, "paid", b"3", "tester")


async def test_a_dead_letter_leaves_no_lines_behind_and_logs_afresh_when_it_is_retried(new_site, clock):
    site = await new_site()
    bench, id = site.bench, await site.bench.submit(max_retries=0)
    [sent] = await bench.start()
    await Writer(bench, sent).send("first", progress=0.5)
    await bench.fail(sent)
    clock.advance(1)
    await site.kill()

    await site.move()
    assert (await site.where([id]), await log_keys(bench)) == (["kafka"], set())

    await site.act("retry", id)
    [sent] = await bench.start()
    await Writer(bench, sent).send("second")
    assert (await messages(bench, id), (await bench.job(id)).progress) == (["second"], None)
