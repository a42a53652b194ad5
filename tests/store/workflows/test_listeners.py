"""What scripts tell streams, webhooks and waiters, on a clock that the test moves."""

import asyncio
import random
from types import SimpleNamespace

import pytest

from tests.harness.bench import TENANT
from tests.store.backup.test_backup import load, save
from tickwheel.errors import InvalidInput, SetupError, Unavailable
from tickwheel.internal.model.settings import Settings
from tickwheel.internal.model.webhooks import DELIVERY_QUEUE, check_host
from tickwheel.internal.store.feeds.changes import stream_events, unpack_changes
from tickwheel.internal.store.webhooks import deliveries
from tickwheel.internal.store.webhooks.webhooks import MOST_FAILURES
from tickwheel_planner.live import endings
from tickwheel_planner.live.events import Subscription, decode
from tickwheel_planner.live.hub import LISTEN_MS, Follower, Hub
from tickwheel_planner.live.topic_reader import Record

# Nothing in this file sends a request.
URL = "http://127.0.0.1/done"
HOOK = {"name": "ops", "url": URL, "format": "json", "secret": "s3cret", "enabled": True}


@pytest.fixture
async def flows(new_flows, monkeypatch):
    monkeypatch.setattr(deliveries, "_GATHER_SECONDS", 0)
    return await new_flows(webhook_hosts="127.0.0.1")


async def live_events(bench):
    return [
        (entry.tenant, id, name, data)
        for shard in bench.shards
        async for entries in bench.store.feeds.drain(shard, "live")
        for entry in entries
        for change in unpack_changes(entry.batch)
        for name, data in stream_events(change)
        for id in change.get("ids", [None])
    ]


async def delivered(bench):
    """The bodies of the deliveries that are owed, each of which is completed."""
    for shard in bench.shards:
        await bench.store.deliveries.make_owed(shard)
    bodies = []
    await bench.dispatch()
    while taken := await bench.take(DELIVERY_QUEUE):
        for sent in taken:
            bodies.append(sent.delivery.body)
            await bench.finish(sent)
    return bodies


async def switches(bench):
    shards = bench.store.shards
    return {await shards.redis.getbit(f"{prefix}header", 1) for prefix in shards._prefixes}


async def test_changes_are_noted_only_for_a_tenant_that_listens_and_only_for_that_long(flows):
    await flows.submit()
    await flows.run_all()
    assert await switches(flows) == {0}
    assert not [key for key in await flows.redis_keys() if "feed" in key]

    await flows.store.feeds.listen([TENANT], 1000)
    flows.clock.advance(ms=999)
    await flows.store.feeds.survey(flows.shards)
    id, _ = await flows.submit(), await flows.submit(tenant="other")
    assert [event[:3] for event in await live_events(flows)] == [(TENANT, id, "job.created")]

    flows.clock.advance(ms=1)
    await flows.run_all()
    assert await flows.store.feeds.survey(flows.shards) == []
    assert await switches(flows) == {0}


async def test_every_stream_is_reset_by_a_shard_that_was_not_noting_its_changes(flows):
    async def renew():
        await hub.renew_once()
        entries = [each for shard in flows.shards async for some in feeds.drain(shard, "live") for each in some]
        return [Record(offset, each.tenant, each.batch) for offset, each in enumerate(entries)]

    feeds, hub, follower = flows.store.feeds, Hub(flows.store), Follower(TENANT, [Subscription("mail", "a-job")])
    await feeds.listen([TENANT], LISTEN_MS)
    with hub.following(follower):
        assert await renew() == []
        shards = flows.store.shards
        await shards.redis.delete(f"{shards._prefixes[-1]}stream-tenants")
        [record] = await renew()
        hub._add([record])

        assert follower.offset < hub.end
        assert [run.template.name for run in decode(record).runs(follower.subscriptions, 0, 0)] == ["reset"]
        assert await renew() == []


@pytest.mark.parametrize("seed", range(3))
async def test_each_jobs_events_form_a_chain_that_ends_at_its_status(flows, seed):
    chance = random.Random(seed)
    await flows.store.feeds.listen([TENANT], 10**9)
    kinds = [{}, {}, {"key": "k"}, {"priority": 2}, {"max_retries": 0}, {"key": "s", "overlap": "skip"}]
    ids = await flows.submit_many([{"type": "job", **each} for each in kinds for _ in range(chance.randint(2, 6))])
    await flows.cancel(chance.choice(ids))
    for _ in range(4):
        for sent in await flows.start() + await flows.take():
            await (flows.finish(sent) if chance.random() < 0.5 else flows.fail(sent, "é" * 700))
        flows.clock.advance(20)
    await flows.dispatch()

    statuses = {}
    for _, id, name, data in await live_events(flows):
        if name == "job.created":
            assert statuses.setdefault(id, "scheduled") == "scheduled"
        elif name == "job.status":
            assert statuses[id] == data["old_status"] != data["new_status"]
            statuses[id] = data["new_status"]
        elif name == "job.failed":
            assert (data["error"], data["will_retry"]) == ("é" * 500, data["status"] == "scheduled")
    assert statuses == dict(zip(ids, await flows.statuses(*ids), strict=True))


async def test_every_kind_of_ending_gets_one_completion_webhook_whatever_crashes(flows, monkeypatch):
    hook = {"completion_webhook": URL, "completion_webhook_secret": "s3cret"}
    done, dead, cancelled = await flows.submit_many([{"type": "job", **hook}] * 3)
    skipped = await flows.submit(delay=5, expires_at=flows.clock.text(6), **hook)
    await flows.submit_workflow({"name": "member", **hook})
    await flows.cancel(cancelled)
    running = await flows.running()
    assert "s3cret" not in str([each.delivery.body for each in running.values()])
    await flows.complete(running[done], {"rows": 3})
    await flows.complete(running["member"])
    await flows.fail(running[dead], give_up=True)
    flows.clock.advance(10**7)
    await flows.reclaim()
    flows.clock.advance(10**7)
    await flows.purge()
    assert await flows.store.jobs.read(TENANT, [done, dead, cancelled, skipped]) == {}
    submit = flows.store.submission.submit

    async def crash_after(jobs):
        await submit(jobs)
        raise Unavailable("the dispatcher died")

    with monkeypatch.context() as patch:
        patch.setattr(flows.store.submission, "submit", crash_after)
        for shard, _ in await flows.store.feeds.survey(flows.shards):
            with pytest.raises(Unavailable):
                await flows.store.deliveries.make_owed(shard)

    bodies = await delivered(flows)
    messages = {body["payload"]["data"]["job_id"]: body["payload"] for body in bodies}
    assert len(bodies) == 5 and all(body["deliver_to"] == {"url": URL, "secret": "s3cret"} for body in bodies)
    events = [messages[id]["event"] for id in (done, dead, cancelled, skipped)]
    assert events == ["job.completed", "job.deadlettered", "job.cancelled", "job.skipped"]
    assert (messages[done]["data"]["result"], messages[dead]["data"]["error"]) == ({"rows": 3}, "it broke")
    assert await switches(flows) == {0}


async def test_a_schedules_runs_and_a_result_too_large_for_a_message(new_flows):
    flows = await new_flows(webhook_hosts="127.0.0.1", max_payload_bytes=1000)
    await flows.declare(every_seconds=60, completion_webhook=URL)
    await flows.plan()
    flows.clock.advance(60)
    await flows.plan()
    [run] = await flows.start()
    await flows.complete(run, "x" * 990)

    [body] = await delivered(flows)
    assert (body["payload"]["data"]["job_id"], body["payload"]["data"]["result_omitted"]) == (run.id, True)


async def test_an_outgoing_webhook_gets_its_own_tenants_events_and_none_of_deliveries(flows):
    events = ["job.created", "job.started", "job.failed", "job.deadlettered", "job.retried", "job.completed"]
    events += ["workflow.completed", "workflow.failed", "schedule.triggered"]
    webhook = await flows.store.webhooks.create(TENANT, HOOK | {"events": events}, "tester")
    await flows.submit(tenant="other")
    id = await flows.submit_workflow({"name": "a"})
    await flows.fail((await flows.running())["a"], give_up=True)
    await flows.carry()
    await flows.change(id, "retry")
    await flows.run_out()
    await flows.declare(every_seconds=60)
    assert len(await flows.run_for(60, 5)) == 1

    got = [body["payload"]["event"] for body in await delivered(flows)]
    assert set(got) == set(events)
    assert [got.count(each) for each in ("job.started", "job.retried", "schedule.triggered")] == [3, 1, 1]
    assert await delivered(flows) == []

    for _ in range(MOST_FAILURES):
        assert (await flows.store.webhooks.get(TENANT, webhook["id"]))["enabled"]
        await flows.store.webhooks.note_outcome(webhook, False)
    assert not (await flows.store.webhooks.get(TENANT, webhook["id"]))["enabled"]
    await flows.store.feeds.survey(flows.shards)
    assert await switches(flows) == {0}


async def test_webhooks_are_backed_up_and_go_with_their_tenant(flows, new_flows, tmp_path, monkeypatch):
    await flows.store.tenants.create("shop", {}, "tester")
    for tenant in (TENANT, "shop"):
        await flows.store.webhooks.create(tenant, HOOK | {"events": ["job.completed"]}, "tester")
    await flows.submit(completion_webhook=URL)
    await flows.fail((await flows.start())[0], give_up=True)
    await flows.submit(completion_webhook=URL)
    await save(flows, tmp_path / "backup")
    restored = await new_flows(shards=3)
    await load(restored, tmp_path / "backup")

    assert await restored.store.webhooks.all() == await flows.store.webhooks.all()
    await restored.run_all()
    got = sorted((body["payload"]["event"], *body["deliver_to"]) for body in await delivered(restored))
    to_url = ("url", "secret")
    assert got == [("job.completed", *to_url), ("job.completed", "webhook_id"), ("job.deadlettered", *to_url)]

    monkeypatch.setattr(flows.store.tenant_deletion, "_wait", lambda _: asyncio.sleep(0))
    await flows.store.tenant_deletion.delete("shop", "tester")
    assert [row["tenant"] for row in await flows.store.webhooks.all()] == [TENANT]


@pytest.mark.parametrize("hears", [True, False], ids=["woken", "wake-up lost"])
@pytest.mark.parametrize("kind", ["job", "workflow"])
async def test_a_wait_ends_with_what_it_waits_for(flows, monkeypatch, hears, kind):
    monkeypatch.setattr(endings, "_LOOK_SECONDS", 10**6 if hears else 0.02)
    monkeypatch.setattr(endings, "_LONGEST_SECONDS", 10**6)
    workflow_id = await flows.submit_workflow({"name": "a"})
    [sent] = (await flows.running()).values()
    waits, reads = endings.Endings(flows.store, asyncio.Event()), []
    listening = asyncio.create_task(waits.listen() if hears else asyncio.Event().wait())

    async def read():
        reads.append(info := await (flows.job(sent.id) if kind == "job" else flows.workflow(workflow_id)))
        return info

    request, response = SimpleNamespace(headers={"prefer": "wait=999999"}), SimpleNamespace(headers={})
    waiting, redis = asyncio.create_task(waits.read(request, response, read)), flows.store.shards.redis
    channel = f"{flows.store.settings.namespace}:ended"
    while "awaited" not in await flows.redis_keys() or (await redis.pubsub_numsub(channel))[0][1] < hears:
        await asyncio.sleep(0.005)
    await flows.complete(sent)

    assert (await waiting).status == "completed"
    assert len(reads) == 2 or not hears
    listening.cancel()
    await flows.store.feeds.survey(flows.shards)
    assert await switches(flows) == {0}


async def test_a_wait_does_not_spin_on_what_is_stored_as_ended_and_shown_as_pending(flows):
    await flows.cancel(id := await flows.submit())
    reads = []

    async def read():
        reads.append(id)
        return SimpleNamespace(id=id, status="pending")

    request, response = SimpleNamespace(headers={"prefer": "wait=0.1"}), SimpleNamespace(headers={})
    await endings.Endings(flows.store, asyncio.Event()).read(request, response, read)
    assert len(reads) <= 6


@pytest.mark.parametrize(
    ("host", "is_allowed"),
    {
        "Hooks.Example.test:8443": True,
        "hooks.example.test.": True,
        "a.b.corp.test": True,
        "127.0.0.2": True,
        "[0:0:0:0:0:0:0:1]": True,
        "bücher.test": True,
        "corp.test": False,
        "notcorp.test": False,
        "hooks.example.test.other.test": False,
        "other.test/hooks.example.test": False,
        "other.test#.corp.test": False,
        "hooks.example.test@other.test": False,
        "other.test\\.corp.test": False,
        "other.test%2f.corp.test": False,
        "other.test;.corp.test": False,
        "my_app.corp.test": True,
        "127.0.1.1": False,
    }.items(),
)
def test_which_hosts_a_list_allows(host, is_allowed):
    settings = Settings(webhook_hosts=" HOOKS.example.test, *.corp.test 127.0.0.0/24,[::1],bücher.test,")
    try:
        check_host(f"https://{host}", settings, "url")
    except InvalidInput:
        assert not is_allowed
    else:
        assert is_allowed
    with pytest.raises(InvalidInput):
        check_host(f"https://{host}", Settings(), "url")


@pytest.mark.parametrize("entry", ["https://example.test", "example.test:443", "*", "example.test/path"])
def test_a_list_of_hosts_that_could_match_nothing_is_refused(entry):
    with pytest.raises(SetupError, match="TICKWHEEL_WEBHOOK_HOSTS"):
        Settings(webhook_hosts=entry)
