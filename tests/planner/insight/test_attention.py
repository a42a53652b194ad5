"""The list of what needs attention, judged on a store whose clock the test moves."""

import random
from collections import Counter

import pytest

from tests.harness.bench import TENANT
from tickwheel.internal.model.webhooks import DELIVERY_QUEUE
from tickwheel.internal.store.cluster.members import LOST_MS
from tickwheel.internal.store.events.backlog_samples import sample_backlog
from tickwheel.internal.store.jobs.attempts import Claimer
from tickwheel.internal.store.jobs.new_job import new_job
from tickwheel.internal.store.queries.listing import INDEXES_OF_STATUS
from tickwheel_planner.attention import AttentionList, judge
from tickwheel_planner.attention.survey import take_survey
from tickwheel_planner.insight.overview import overview

FOR_EVER = 10**10
EXECUTOR = {"tenants": ["*"], "queues": ["default"], "types": ["job"], "status": "healthy"}
EXECUTOR |= {"current_jobs": 0, "max_concurrency": 1}


async def announce(bench, role, id, keep_ms=FOR_EVER, **info):
    await bench.store.members.alive(role)  # any reply tells the store the test's time
    info = (EXECUTOR if role == "executor" else {}) | info | {"clock_skew_ms": info.get("clock_skew_ms", 0)}
    await bench.store.members.announce(role, id, info, keep_ms)


async def staff(bench):
    for role in ("planner", "dispatcher", "executor"):
        await announce(bench, role, f"{role}-1")


async def attention(bench, tenant=None, kafka=None):
    async def ask_kafka():
        return kafka

    for role in ("planner", "dispatcher"):
        if f"{role}-1" in await bench.store.members.alive(role):
            await bench.store.members.own(role, bench.shards, f"{role}-1", 1)
    return judge(await take_survey(bench.store, ask_kafka, tenant))


async def levels(bench, tenant=None):
    return {problem.kind: problem.level for problem in (await attention(bench, tenant)).problems}


@pytest.fixture
async def well(bench):
    await staff(bench)
    await bench.store.tenants.create("other", {}, "tester")
    assert await levels(bench) == await levels(bench, "other") == {}
    return bench


async def test_a_silent_dispatcher_is_serious_for_all_and_its_overdue_jobs_are_due(well, relay):
    await announce(well, "dispatcher", "dispatcher-1", 3000)
    ids = await well.submit_many([{"type": "job"}] * 3)
    await well.submit(delay=3600)
    well.clock.advance(6)
    assert await levels(well, TENANT) == {"no_dispatcher": "serious", "jobs_overdue": "warning"}
    assert await levels(well, "other") == {"no_dispatcher": "serious"}

    well.clock.advance(74)
    await relay()
    assert await levels(well) == {"no_dispatcher": "serious", "jobs_overdue": "serious", "dispatcher_lost": "warning"}
    seen = await overview(well.store, TENANT)
    assert (seen.counts.pending, seen.counts.scheduled, seen.oldest_pending_seconds) == (
        3,
        1,
        pytest.approx(80, abs=0.2),
    )
    assert (await well.job(ids[0])).reason == "overdue, and waiting for a dispatcher"

    await announce(well, "dispatcher", "dispatcher-1")
    await well.run_all()
    assert await levels(well) == {}


async def test_counts_lists_and_statuses_agree_on_what_is_overdue(bench):
    chance = random.Random(1)
    times = [bench.clock.text(ms=chance.randrange(20_000)) for _ in range(80)]
    ids = await bench.submit_many([{"scheduled_at": time, "key": chance.choice([None, "a", "b"])} for time in times])
    for _ in range(12):
        bench.clock.advance(ms=chance.randrange(1500, 3000))
        counts, statuses = await bench.counts(), await bench.statuses(*ids)
        for status in ("scheduled", "pending"):
            listed, _ = await bench.store.listing.page([f"{TENANT}/default"], INDEXES_OF_STATUS[status], 0, 100)
            assert set(listed) == {id for id, shown in zip(ids, statuses, strict=True) if shown == status}
            assert getattr(counts, status) == len(listed)
    assert Counter(statuses) == {"pending": 80}


async def test_more_overdue_seconds_than_one_count_reads_are_estimated(new_bench):
    bench = await new_bench(shards=1)
    await bench.submit_many([{"scheduled_at": bench.clock.text(half // 2 + 0.5)} for half in range(2000)])
    bench.clock.advance(402)
    assert (await bench.counts())[:2] == (1200, 800)


async def test_jobs_of_an_unknown_type_or_behind_a_key_have_their_true_age(well, relay):
    well.claimer = Claimer("executor-1", FOR_EVER, types={"job": True})
    await well.submit_many([{"type": "typo"}] * 4)
    await well.start()
    well.clock.advance(30)
    assert await levels(well) == {"unknown_type": "warning"}
    await well.submit_many([{"type": "job", "key": "account"}] * 5)
    await well.start()
    well.clock.advance(420)
    await relay()

    unknown, held = (await attention(well, TENANT)).problems
    assert (unknown.level, unknown.age_seconds, held.level, held.age_seconds) == ("serious", 450, "warning", 420)
    assert "'typo'" in unknown.title and "4 jobs" in unknown.cause and "job_type=typo" in unknown.link
    assert "4 jobs" in held.title and "the key 'account'" in held.cause and held.link == "/#/keys"
    counts = await well.counts()
    assert (counts.oldest_pending_ms, counts.oldest_ready_ms) == (450_000, 0)
    assert await levels(well, "other") == {}


async def test_a_lost_executor_is_shown_with_each_tenants_own_jobs_until_it_is_forgotten(well, relay):
    await announce(well, "executor", "worker-1", 5000)
    await announce(well, "executor", "private", 5000, tenants=[TENANT])
    await announce(well, "executor", "polite", 5000)
    await well.store.members.withdraw("executor", "polite")
    mine, theirs = await well.submit(), await well.submit(tenant="other")
    await well.start()

    async def lost(tenant):
        found = (await attention(well, tenant)).lost_services
        return {each.id: (each.job_count, [(job.id, job.status) for job in each.jobs]) for each in found}

    well.clock.advance(6)
    assert await lost("other") == {"worker-1": (1, [(theirs, "processing")])}
    well.clock.advance(30)
    await well.reclaim()
    well.claimer = Claimer("executor-1", 30_000)
    await well.run_all()
    await relay()
    assert await lost(None) == {"worker-1": (2, [(mine, "completed")]), "private": (0, [])}

    await announce(well, "executor", "private")
    assert set(await lost(None)) == {"worker-1"}
    well.clock.advance(ms=LOST_MS)
    assert await levels(well) == {}


async def test_a_service_that_crashes_over_and_over_fills_nothing(bench):
    for number in range(110):
        await announce(bench, "planner", str(number), 1)
        bench.clock.advance(ms=2)
    assert set(await bench.store.members.lost("planner")) == set(map(str, range(10, 110)))


async def test_troubles_of_work_come_worst_first_and_reach_only_their_tenant_and_the_admin(well, relay):
    await well.submit(max_retries=0)
    await well.fail(*await well.start())
    await well.declare("late", cron_expression="1 0 * * *", misfire="skip", sla_seconds=1)
    await well.submit(queue_name="nobody")
    await well.submit(queue_name="later", delay=3600)
    await well.submit()
    await well.store.queues.configure(f"{TENANT}/resting", {"paused_ms": well.clock.ms})
    await well.store.tenants.set_quotas(TENANT, {"max_stored_jobs": 3}, "tester")
    await well.dispatch()
    well.clock.advance(301)
    assert (await levels(well)).items() >= {"planning_behind": "serious", "audit_behind": "warning"}.items()
    await well.plan()
    await relay()

    problems = (await attention(well, TENANT)).problems
    assert [(each.kind, each.level, each.queue_name) for each in problems] == [
        ("queue_unserved", "serious", "nobody"),
        ("quota_reached", "serious", None),
        ("jobs_waiting", "serious", "default"),
        ("queue_unserved", "warning", "later"),
        ("sla_missed", "warning", None),
        ("dead_letters", "warning", None),
        ("queue_paused", "warning", "resting"),
    ]
    assert "NAME" not in problems[4].advice
    assert (await attention(well)).problems == problems
    assert await levels(well, "other") == {}

    await well.submit(tenant="other", queue_name="theirs")
    [theirs] = [each for each in (await attention(well)).problems if each.tenant == "other"]
    assert (theirs.title, theirs.link) == ("Nothing serves the queue 'theirs' (tenant other)", "/#/cluster")


async def test_deliveries_that_no_dispatcher_sends_are_named(well, relay):
    delivery = new_job(
        "default", {"queue_name": DELIVERY_QUEUE, "priority": 1}, well.store.settings, {"deliver_to": {}}
    )
    await well.store.queues.ensure(delivery.queue_id)
    await well.store.submission.submit([delivery])
    await well.dispatch()
    await relay()
    assert await levels(well) == {}
    well.clock.advance(301)
    [problem] = (await attention(well)).problems
    assert (problem.kind, problem.level) == ("jobs_waiting", "serious") and "no dispatcher" in problem.cause


async def test_many_queues_are_counted_less_often_while_other_problems_show_at_once(well, monkeypatch):
    async def is_well():
        return None

    async def kinds():
        return {problem.kind for problem in (await listed.of(None)).problems} & {"dead_letters", "queue_paused"}

    monkeypatch.setattr("tickwheel_planner.attention._FRESH_SECONDS", -1)
    listed = AttentionList(well.store, is_well)
    for name in ["default", *range(79)]:
        await well.store.queues.configure(f"{TENANT}/{name}", {})
    assert await kinds() == set()
    await well.submit(max_retries=0)
    await well.fail(*await well.start())
    await well.store.queues.configure(f"{TENANT}/0", {"paused_ms": well.clock.ms})
    well.clock.advance(1)
    assert await kinds() == {"queue_paused"}
    well.clock.advance(1.5)
    assert await kinds() == {"dead_letters", "queue_paused"}


async def test_a_damaged_schedule_is_named_to_its_tenant(well):
    await well.declare("broken", every_seconds=60)
    id = (await well.schedule("broken")).id
    for key in await well.store.shards.redis.keys(f"{well.store.settings.namespace}:*specs"):
        if await well.store.shards.redis.type(key) == b"hash":
            await well.store.shards.redis.hset(key, id, "{")
    well.clock.advance(600)
    await well.plan()
    [problem] = [each for each in (await attention(well, TENANT)).problems if each.kind == "schedule_damaged"]
    assert (problem.level, problem.link) == ("serious", "/#/schedules/broken")
    assert "schedule_damaged" not in await levels(well, "other")


async def test_troubles_of_servers_reach_tenants_without_addresses(new_bench, own_redis):
    bench = await new_bench(redis_url=own_redis.url, kafka_bootstrap="127.0.0.1:1", max_unrelayed_events=2)
    await staff(bench)
    await announce(bench, "planner", "skewed", clock_skew_ms=-5000)
    await bench.submit()
    await bench.run_all()
    await bench.store.data_loss.record({1: bench.clock.ms}, "tester")
    own_redis.command("CONFIG", "SET", "maxmemory", 1)
    serious = ["data_loss", "redis_full", "kafka_away", "audit_behind"]

    admins, tenants = [await attention(bench, tenant, kafka="is away") for tenant in (None, TENANT)]
    assert [each.kind for each in admins.problems] == [*serious, "clock_skew"]
    assert [(each.kind, each.level) for each in tenants.problems] == [(kind, "serious") for kind in serious]
    assert admins.model_dump_json().count("127.0.0.1") == 2 and "127.0.0.1" not in tenants.model_dump_json()

    async def is_well():
        return None

    survey = await take_survey(bench.store, is_well, None)
    survey.replica_states = {"a:1": "missing"}
    survey.servers = {"a:1": {"maxmemory": 100, "used_memory": 90, "maxmemory_policy": "allkeys-lru"}}
    survey.servers["a:1"]["aof_last_write_status"] = "err"
    kinds = {each.kind for each in judge(survey).problems}
    assert kinds >= {"replica_missing", "redis_nearly_full", "redis_may_evict", "redis_disk"}

    own_redis.stop()
    [problem] = judge(await take_survey(bench.store, is_well, TENANT)).problems
    assert (problem.kind, problem.level) == ("redis_away", "serious") and "127.0.0.1" not in problem.cause


async def test_the_backlog_has_a_history_with_gaps_where_a_shard_took_no_sample(bench):
    async def sample(shards=bench.shards):
        await sample_backlog(bench.store.shards, shards)
        await sample_backlog(bench.store.shards, shards)
        bench.clock.advance(10)

    await sample()
    await bench.submit_many([{"key": "one"}] * 3)
    await bench.start()
    await bench.submit()
    await sample()
    await sample()
    await sample([0])
    await bench.counts()

    history = [(step.pending, step.processing) for step in (await overview(bench.store, TENANT)).series[-5:-1]]
    assert history == [(0, 0), (2, 1), (3, 1), (None, None)]
    assert (await overview(bench.store, "other")).series[-3].pending == 0
    redis = bench.store.shards.redis
    assert {await redis.ttl(key) > 0 for key in await redis.keys(f"{bench.store.settings.namespace}:*tally:*")} == {
        True
    }
