"""Rebuilding a Redis that has lost everything, gone back in time, or lost some shards."""

import random
from collections import Counter

import pytest

from tests.formats.scene import SCENE_MS, SETTINGS, Scene, assert_played_out, play_out
from tests.harness.bench import TENANT
from tests.store.backup.test_backup import before_each
from tests.store.workflows.test_workflow_promises import expected_endings, random_graph
from tickwheel.errors import Conflict, NotFound, SetupError, Unavailable
from tickwheel.internal.model.job_spec import validate_job
from tickwheel.internal.model.webhooks import DELIVERY_QUEUE
from tickwheel.internal.runtime.journal.discard import discard_journal
from tickwheel.internal.store import Store
from tickwheel.internal.store.backup.export import read_records
from tickwheel.internal.store.cluster.tenants import hash_key
from tickwheel.internal.store.ids import shard_for, shard_of
from tickwheel.internal.store.jobs.new_job import new_job
from tickwheel.internal.store.jobs.submission import Request
from tickwheel.internal.store.journal.gate import BehindJournal


def key_on(shard, shards=2, stem="key"):
    return next(key for key in (f"{stem}-{number}" for number in range(99)) if shard_for(TENANT, key, shards) == shard)


async def ran_ids(bench):
    return sorted(sent.id for sent in await bench.run_all())


@pytest.mark.parametrize("is_on_from_the_start", [True, False])
async def test_a_rebuilt_cluster_does_what_the_original_would_have(new_journalled, clock, is_on_from_the_start):
    clock.ms = SCENE_MS - 1000
    bench = await new_journalled(is_on=False, **SETTINGS)
    if is_on_from_the_start:
        await bench.turn_on()
    scene = await Scene(bench).set() if not is_on_from_the_start else await _set_with_starts(bench)
    await bench.turn_on()
    tables = await bench.store.tenants.all(), await bench.store.queues.of_tenant(None)

    await bench.erase()
    rebuilt = await bench.rebuild()

    assert (rebuilt.shards, rebuilt.warnings) == ([0, 1], [])
    assert (await bench.store.tenants.all(), await bench.store.queues.of_tenant(None)) == tables
    assert (await bench.store.tenants.find_key(hash_key(scene.api_key)))["tenant"] == "billing"
    assert await bench.store.submission.intake_offset("an-old-topic:3") == 41
    assert await bench.submit("echo", key="paying", idempotency_key="invoice-1") == scene.ids["completed"]
    await assert_played_out(bench, scene.ids, await play_out(bench))


async def _set_with_starts(bench):
    """The scene's job with max_lost_leases 0 can start only once the journal has it."""
    scene, submit = Scene(bench), bench.submit

    async def submit_and_journal(*arguments, **fields):
        id = await submit(*arguments, **fields)
        if fields.get("max_lost_leases") == 0:
            now_ms = bench.clock.ms
            await bench.write()
            bench.clock.ms = now_ms
        return id

    bench.submit = submit_and_journal
    await scene.set()
    bench.submit = submit
    return scene


async def test_changes_outlast_the_loss_and_what_has_ended_stays_ended(journalled, clock):
    bench, store = journalled, journalled.store
    moved, cancelled, urgent, signalled = [await bench.submit(delay=100) for _ in range(4)]
    done, freed = await bench.submit(idempotency_key="once"), await bench.submit(delay=5, idempotency_key="again")
    await bench.declare("gone", cron_expression="@every 1h"), await bench.declare("paused", cron_expression="@every 1s")
    key, row = await store.tenants.create_key(TENANT, "write", None, "tester")
    jobs, request = [new_job(TENANT, validate_job({"type": "job"}), store.settings)], Request("ab" * 16, "body")
    [requested] = await store.submission.submit(jobs, request)
    await bench.write()
    assert await ran_ids(bench) == sorted([done, requested.id])
    await store.reordering.reschedule(TENANT, moved, clock.ms + 500_000, "tester")
    await store.reordering.set_priority(TENANT, urgent, 9, "tester")
    await bench.cancel(cancelled), await bench.signal(signalled, "paid", 900), await bench.set_paused(True, "paused")
    await store.jobs.cancel(TENANT, freed, "tester", free_idempotency_key=True)
    await store.schedule_edits.delete(TENANT, "gone", "tester")
    await store.tenants.revoke_key(TENANT, row["id"], "tester")
    await bench.write()

    await bench.erase()
    await bench.rebuild()

    assert (await bench.job(urgent)).priority == 9
    assert (await bench.schedule("paused")).plan.paused
    assert await store.tenants.find_key(hash_key(key)) is None
    with pytest.raises(NotFound):
        await bench.schedule("gone")
    assert await bench.submit(idempotency_key="once") == done
    assert [each.id for each in await store.submission.submit(jobs, request)] == [requested.id]
    assert await bench.submit(delay=9999, idempotency_key="again") != freed
    clock.advance(100)
    [sent] = await bench.start()
    assert await bench.look(sent, "signal", "paid") == ("over", b"900")
    assert [each.id for each in await bench.take()] == [urgent]
    clock.advance(400)
    assert await ran_ids(bench) == [moved]


async def test_a_running_job_runs_again_with_its_steps_and_late_occurrences_follow_their_rule(journalled, clock):
    bench = journalled
    await bench.declare(cron_expression="@every 10s", misfire="latest", misfire_grace_seconds=1)
    [first] = await bench.run_for(11)
    id = await bench.submit(idempotency_key="charge-7")
    [sent] = await bench.start()
    await bench.store.attempts.step(shard_of(id), id, sent.lease, "charge", b"700")
    await bench.write()

    await bench.erase()
    clock.advance(35)
    await bench.rebuild()

    assert await bench.finish(sent) == "lost"
    [again] = await bench.start()
    assert (again.id, again.delivery.idempotency_key, again.delivery.retry_count) == (id, "charge-7", 0)
    assert await bench.store.attempts.step(shard_of(id), id, again.lease, "charge") == b"700"
    await bench.run_for(1)
    history = await bench.history()
    assert history[0].job_id == first.id
    assert [run.status for run in history[:4]] == ["completed", "missed", "missed", "completed"]


async def test_a_job_that_must_not_start_twice_never_does(journalled, clock):
    bench, once = journalled, {"max_lost_leases": 0}
    await bench.store.queues.configure("default/held", {"paused_ms": clock.ms})
    unjournalled = await bench.submit_many([once] * 3)
    assert await bench.start() == []
    later, paused = await bench.submit(delay=60, **once), await bench.submit(queue_name="held", **once)
    flow = await bench.submit_workflow({"name": "first"}, {"name": "pay", "depends_on": "first", **once})
    await bench.write()
    # These end, and `pay` is released, without the journal's knowing.
    assert sorted(await bench.run_out()) == sorted([*unjournalled, "first"])

    await bench.erase()
    await bench.watch.run_once()
    clock.advance(120)
    rebuilt = await bench.rebuild()

    assert rebuilt.counts["in_doubt"] == 3
    assert await bench.statuses(*unjournalled, paused) == ["deadletter"] * 3 + ["pending"]
    assert "may have been running when Redis lost its data" in (await bench.job(unjournalled[0])).reason
    assert sorted(await bench.run_out()) == sorted([later, "first"])
    await bench.write()
    assert await bench.run_out() == ["pay"]
    assert (await bench.workflow(flow)).status == "completed"


@pytest.mark.parametrize("is_discarded", [False, True])
async def test_a_child_that_must_not_start_twice_waits_until_the_journal_has_its_parents_call(
    new_journalled, is_discarded
):
    bench = await new_journalled(journal=True)
    await bench.submit(key=key_on(0))
    [parent] = await bench.start()
    await bench.call(parent, {"key": key_on(1), "max_lost_leases": 0})
    await bench.carry()
    await bench.write([1])
    assert await bench.start() == []

    if is_discarded:
        bench.store.shards.journal.known.clear()
        await discard_journal(bench.store, bench.topic, settling_seconds=0)
    else:
        await bench.write([0])
        await bench.carry()
        await bench.write([1])

    assert await bench.run_out() == ["0"]


async def test_a_pause_spares_only_jobs_that_the_journal_shows_unstarted_after_it(new_journalled, clock):
    bench = await new_journalled(shards=2)
    id = await bench.submit(key=key_on(1), max_lost_leases=0)
    await bench.write()
    assert await ran_ids(bench) == [id]
    await bench.store.queues.configure("default/default", {"paused_ms": clock.ms})
    await bench.write([0])
    # The shard's writer was in the middle of a backlog, so its last frame is not whole.
    last = bench.topic.last_frames()[1]
    await bench.topic.append(1, last._replace(position=int(clock.ms), after=last.position, is_whole=False), b"")

    await bench.erase()
    await bench.rebuild()

    assert await bench.statuses(id) == ["deadletter"]


async def test_the_idempotency_key_of_a_dead_letter_holds_once_that_has_left_redis(journalled):
    bench = journalled
    id = await bench.submit(idempotency_key="once")
    await bench.fail((await bench.start())[0], give_up=True)
    await bench.write()
    await bench.store.jobs.act_on_dead_letters(TENANT, [id], "purge", "tester")
    assert await bench.submit(idempotency_key="once") == id
    await bench.write()

    await bench.erase()
    await bench.rebuild()

    assert await bench.submit(idempotency_key="once") == id


async def test_a_new_queue_whose_row_the_journal_lacks_is_made_for_its_schedule_or_workflow(journalled):
    bench = journalled
    await bench.declare(cron_expression="0 0 1 1 *", key=key_on(1), overlap="skip", queue_name="yearly")
    member = {"name": "a", "key": key_on(0), "queue_name": "flows"}
    await bench.submit_workflow(member, idempotency_key=key_on(1))
    await bench.write([1])

    await bench.erase()
    await bench.rebuild()

    assert (await bench.store.queues.of_tenant(None)).keys() >= {"default/yearly", "default/flows"}


async def test_a_redis_that_has_gone_back_does_nothing_until_it_is_rebuilt(journalled, clock):
    bench = journalled
    paid, cancelled, waiting = [await bench.submit(key=key_on(0, stem=stem), delay=1) for stem in "abc"]
    await bench.write()
    copy = await bench.copy()
    await bench.cancel(cancelled)
    await bench.store.reordering.reschedule(TENANT, waiting, clock.ms + 50_000, "tester")
    clock.advance(1)
    assert await ran_ids(bench) == [paid]
    new, elsewhere = await bench.submit(key=key_on(0), delay=10), await bench.submit(key=key_on(1))
    await bench.write()
    await bench.watch.run_once()
    frames = bench.frames()

    await bench.put_back(copy, [0])

    # A service that has seen the journal's position is refused at once. A new one is told by the writer's mark.
    with pytest.raises(BehindJournal, match="tickwheel rebuild"):
        await bench.store.wheel.dispatch(0, "dispatcher-1")
    writer, newcomer = bench.new_writer(), Store(bench.store.settings, clock)
    await writer.run_once()
    await writer.write_shard(0)
    with pytest.raises(BehindJournal):
        await newcomer.wheel.dispatch(0, "dispatcher-1")
    await newcomer.close()
    assert bench.frames() == frames

    assert (await bench.rebuild()).shards == [0]
    clock.advance(60)
    assert await ran_ids(bench) == sorted([waiting, new, elsewhere])
    assert (await bench.rebuild()).shards == []
    assert await bench.run_all() == []


async def test_what_redis_got_after_its_loss_is_kept(journalled, new_bench, clock):
    bench = journalled
    old, ran = await bench.submit(delay=50), await bench.submit(delay=1)
    await bench.declare(cron_expression="@every 1h", payload_template="old")
    await bench.write()
    copy = await bench.copy()
    lost = [await bench.submit(key=key_on(shard), delay=50) for shard in bench.shards]
    await bench.write()

    await bench.put_back(copy)
    unaware = await new_bench(namespace=bench.store.settings.namespace)
    clock.advance(1)
    assert await ran_ids(unaware) == [ran]
    new = await unaware.submit(delay=50, queue_name="fresh")
    await unaware.declare(cron_expression="@every 1h", payload_template="new")
    await bench.rebuild()

    assert (await bench.schedule()).spec.payload_template == "new"
    clock.advance(50)
    assert await ran_ids(bench) == sorted([old, *lost, new])


@pytest.mark.parametrize("script", ["journal/clear", "backup/restore", "journal/end_rebuild"])
async def test_a_rebuild_can_be_interrupted_and_run_again(journalled, new_bench, monkeypatch, script):
    bench, calls = journalled, Counter()
    ids = [await bench.submit(key=key_on(shard)) for shard in bench.shards]
    await bench.write()
    await bench.erase()
    bench.clock.advance(1)
    ids.append(await (await new_bench(namespace=bench.store.settings.namespace)).submit())

    async def fail_the_second():
        calls[script] += 1
        if calls[script] == 2:
            raise Unavailable("interrupted")

    before_each(monkeypatch, script, fail_the_second)
    with pytest.raises(Unavailable, match="interrupted"):
        await bench.rebuild()
    with pytest.raises(BehindJournal):
        await bench.watch.open_store()
    await bench.rebuild()

    assert await ran_ids(bench) == sorted(ids)


async def test_a_rebuild_that_another_has_overtaken_writes_no_more(journalled, monkeypatch):
    bench, ran = journalled, []
    id = await bench.submit()
    await bench.write()
    await bench.erase()

    async def overtake():
        monkeypatch.undo()
        await bench.rebuild()
        ran.extend(await ran_ids(bench))

    before_each(monkeypatch, "journal/clear", overtake)
    with pytest.raises(Conflict, match="another rebuild"):
        await bench.rebuild()

    assert (ran, await bench.statuses(id)) == ([id], ["completed"])


async def test_a_rebuild_needs_a_journal_with_the_same_shards(new_journalled):
    bench = await new_journalled(is_on=False)
    with pytest.raises(SetupError, match="no journal in the topic"):
        await bench.rebuild()
    await bench.turn_on()
    await bench.erase()

    other = await new_journalled(is_on=False, namespace=bench.store.settings.namespace, shards=3)
    with pytest.raises(SetupError, match="TICKWHEEL_SHARDS is 3; set it to 2"):
        await other.rebuild()


async def test_large_things_span_frames_and_kafka_records(journalled):
    bench = journalled
    await bench.submit_many([{"payload": f"{n}" * 200_000, "scheduled_at": bench.clock.text(5)} for n in range(9)] * 4)
    await bench.submit_many([{"payload": n, "key": f"k{n}"} for n in range(2500)] + [{"payload": "é" * 3000}] * 900)
    await bench.submit_workflow(*({"name": f"m{n}", "depends_on": ["m0"] if n else []} for n in range(1200)))
    await bench.carry()
    await bench.write()

    async def bodies():
        records = [record async for record in read_records(bench.store, bench.shards, [])]
        return {each["id"]: len(each.get("members", ())) for each in records if "id" in each}

    before = await bodies()
    await bench.erase()
    await bench.rebuild()

    assert not all(frame.is_whole for frame, _ in bench.frames())
    assert await bodies() == before and len(before) == 36 + 3400 + 1201


async def test_a_workflow_survives_losses_at_any_moment_while_each_shard_lags_by_its_own_amount(new_journalled):
    bench = await new_journalled(shards=3)
    for seed in range(8):
        rng = random.Random(seed)
        graph = random_graph(rng)
        failing = {name for name in graph if rng.random() < 0.2}
        once = {name for name in graph if rng.random() < 0.3 and seed % 2}
        id = await bench.submit_workflow(
            *(job | {"max_lost_leases": 5 * (name not in once)} for name, job in graph.items())
        )
        await bench.write([shard_of(id)])
        starts, losses, running = Counter(), 0, {}
        for _ in range(300):
            if (await bench.store.workflows.get(TENANT, id)).status != "running" and not running:
                break
            await bench.store.courier.carry(rng.choice(bench.shards), 1)
            await bench.write([rng.choice(bench.shards)])
            started = {sent.delivery.body["member"]: sent for sent in await bench.start()}
            starts.update(started.keys())
            running |= started
            if running and rng.random() < 0.7:
                sent = running.pop(name := rng.choice(sorted(running)))
                await (bench.fail(sent, give_up=True) if name in failing else bench.finish(sent))
            if losses < 2 and rng.random() < 0.25:
                losses += 1
                await bench.erase(rng.sample(bench.shards, rng.choice([1, 3])))
                await bench.rebuild()
        await bench.write()
        await bench.run_out(failing)

        endings = await bench.endings(id)
        in_doubt = {name for name in once if endings[name] == "deadletter"}
        assert all(starts[name] <= 1 for name in once), seed
        assert (await bench.workflow(id)).status != "running", seed
        if not in_doubt:
            assert endings == expected_endings(graph, failing), seed


async def test_a_cancel_that_its_workflow_had_not_heard_of_stands_and_so_does_a_retry(journalled):
    bench = journalled
    jobs = [
        {"name": name, "key": key_on(shard), "scheduled_at": bench.clock.text(5)} for shard, name in enumerate("ab")
    ]
    id = await bench.submit_workflow(*jobs)
    away = next(job for job in (await bench.members(id)).values() if shard_of(job.id) != shard_of(id))
    follower = await bench.submit(parent_job_id=away.id, key=key_on(shard_of(id), stem="follower"))
    await bench.carry()
    await bench.cancel(away.id)
    await bench.write()

    await bench.erase()
    await bench.rebuild()
    bench.clock.advance(5)

    assert await bench.run_out() == list({"a", "b"} - {away.name})
    assert await bench.statuses(away.id, follower) == ["cancelled", "skipped"]
    await bench.carry()
    await bench.change(id, "retry")
    await bench.write()

    await bench.erase()
    await bench.rebuild()

    assert await bench.run_out() == [away.name]
    assert (await bench.workflow(id)).status == "completed"


async def test_a_failure_that_only_its_workflow_had_journalled_stands_and_can_be_retried(journalled):
    bench = journalled
    id = await bench.submit_workflow(*({"name": name, "key": key_on(shard)} for shard, name in enumerate("ab")))
    away = next(job for job in (await bench.members(id)).values() if shard_of(job.id) != shard_of(id))
    await bench.run_out(failing={away.name})
    reason = (await bench.members(id))[away.name].reason
    await bench.write([shard_of(id)])

    await bench.erase()
    await bench.rebuild()

    assert await bench.run_out() == []
    member = (await bench.members(id))[away.name]
    assert reason and (member.status, member.reason) == ("deadletter", reason)
    assert (await bench.workflow(id)).status == "failed"
    assert await bench.store.jobs.read(TENANT, [away.id]) == {}
    await bench.change(id, "retry")
    assert await bench.run_out() == [away.name]
    assert (await bench.workflow(id)).status == "completed"


async def test_a_dependant_of_a_job_that_had_completed_still_gets_its_result(new_journalled):
    bench = await new_journalled(journal=True)
    parent = await bench.submit(key=key_on(0))
    await bench.complete((await bench.running())[parent], 900)
    await bench.store.dependencies.mark_awaited([parent])
    dependant = await bench.submit(key=key_on(1), parent_job_id=parent)
    await bench.write()

    await bench.erase()
    await bench.rebuild()

    assert await bench.results((await bench.running())[dependant]) == {parent: 900}


async def test_a_completion_webhook_that_may_not_have_been_sent_is_owed_again(new_journalled, clock):
    bench, hooked = (
        await new_journalled(shards=1, webhook_hosts="127.0.0.1"),
        {"completion_webhook": "http://127.0.0.1/"},
    )
    for pause in (20, 0):
        recent = await bench.submit(**hooked)
        await bench.run_all()
        await bench.write()
        clock.advance(pause)

    await bench.erase()
    await bench.rebuild()
    await bench.store.deliveries.make_owed(0)

    await bench.dispatch()
    deliveries = await bench.take(DELIVERY_QUEUE)
    assert [each.delivery.body["payload"]["data"]["job_id"] for each in deliveries] == [recent]
