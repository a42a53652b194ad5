"""Spooled's own SDK, unchanged. Its default address is a public host, so every client here is given ours."""

import asyncio
import threading

import pytest
from spooled import AsyncSpooledClient, AsyncSpooledWorker, SpooledClient, SpooledWorker, errors

from tests.harness import PATIENCE, wait_for
from tests.planner.api.team import FAR_OFF, QUEUE, YEARLY


@pytest.fixture
def sdk(team):
    with SpooledClient(api_key=team.key, base_url=team.cluster.url) as client:
        yield client


def test_jobs(sdk):
    job = {"queue_name": QUEUE, "payload": {"job_type": "mail"}, "scheduled_at": FAR_OFF, "idempotency_key": "a"}
    first, again = sdk.jobs.create(job | {"tags": {"team": "sales"}, "priority": 0}), sdk.jobs.create(job)

    assert (first.created, again.created, again.id) == (True, False, first.id)
    stored = sdk.jobs.get(first.id)
    assert (stored.status, stored.payload, stored.tags) == ("scheduled", job["payload"], {"team": "sales"})
    bulk = sdk.jobs.bulk_enqueue({"queue_name": QUEUE, "jobs": [{"payload": 1}, {"payload": 2, "priority": 9}]})
    boosted = sdk.jobs.boost_priority(bulk.succeeded[1].job_id, 10)
    assert (bulk.success_count, boosted.old_priority, boosted.new_priority) == (2, 9, 10)
    assert [each.id for each in sdk.jobs.list({"tag": "team:sales", "q": "MAIL", "order_dir": "asc"})] == [first.id]
    assert sdk.jobs.list({"limit": 1}).has_more
    assert [each.id for each in sdk.jobs.list({"status": ["scheduled"], "job_type": "mail"})] == [first.id]
    sdk.jobs.cancel(first.id)
    assert [each.event_type for each in sdk.jobs.history(first.id)] == ["created", "cancelled"]
    assert [(each.id, each.status) for each in sdk.jobs.batch_status([first.id, "none"])] == [(first.id, "cancelled")]
    stats = sdk.jobs.get_stats()
    assert (stats.cancelled, stats.total) == (1, 3)
    assert sdk.health.get().status


def test_errors_arrive_as_the_sdks_own(sdk, team):
    with pytest.raises(errors.NotFoundError):
        sdk.jobs.get("none")
    with pytest.raises(errors.ValidationError, match="parent_job_id"):
        sdk.jobs.create({"queue_name": QUEUE, "payload": {}, "parent_job_id": "a"})
    with pytest.raises(errors.ConflictError):
        sdk.jobs.retry(team.submit())
    with (
        SpooledClient(api_key="tw_not-a-key", base_url=team.cluster.url) as stranger,
        pytest.raises(errors.AuthenticationError),
    ):
        stranger.jobs.list()


def test_dead_letters(sdk, team):
    first, second, third = (team.dead_letter() for _ in "123")

    assert [each.last_error for each in sdk.jobs.dlq.list({"queue_name": QUEUE})] == ["it broke"] * 3
    assert sdk.jobs.retry(first).id == first
    assert sdk.jobs.dlq.retry({"job_ids": [second]}).retried_jobs == [second]
    assert sdk.jobs.dlq.purge({"confirm": True, "older_than_days": 1}).purged_count == 0
    assert [each.id for each in sdk.jobs.dlq.list()] == [third]
    assert sdk.jobs.dlq.purge({"confirm": True, "queue_name": QUEUE}).purged_count == 1


def test_schedules(sdk):
    made = sdk.schedules.create({"name": "yearly", **YEARLY, "payload_template": {"a": 1}, "metadata": {"b": 2}})

    assert sdk.schedules.get(made.id).next_run_at == made.next_run_at
    assert sdk.schedules.update(made.id, {"timezone": "Asia/Tokyo"}).payload_template == {"a": 1}
    assert not sdk.schedules.pause(made.id).is_active
    assert [each.id for each in sdk.schedules.list({"is_active": False})] == [made.id]
    assert sdk.schedules.resume(made.id).is_active
    job_id = sdk.schedules.trigger(made.id).job_id
    assert [run.job_id for run in sdk.schedules.get_history(made.id)] == [job_id]
    sdk.schedules.delete(made.id)
    assert sdk.schedules.list() == []


def test_queues(sdk, team):
    team.wait(team.submit(), "pending")

    assert sdk.queues.update_config(QUEUE, {"rate_limit": 5, "max_retries": 1}).rate_limit == 5
    assert sdk.queues.pause(QUEUE, "deploy").reason == "deploy"
    assert not sdk.queues.get(QUEUE).enabled
    assert sdk.queues.resume(QUEUE).resumed
    assert [(each.queue_name, each.enabled) for each in sdk.queues.list()] == [(QUEUE, True)]
    assert sdk.queues.get_stats(QUEUE).pending_jobs == 1


def check_outcomes(team, good, bad):
    assert team.wait(good, "completed")["result"] == {"half": 0.5}
    assert "division by zero" in team.wait(bad, "deadletter")["last_error"]


def test_the_sync_worker(sdk, team):
    good, bad = team.submit(payload={"n": 2}), team.submit(payload={"n": 0}, max_retries=0)
    has_seen_heartbeat = threading.Event()
    worker = SpooledWorker(sdk, QUEUE, poll_interval=0.1, heartbeat_fraction=0.01, worker_id="sdk", metadata=["any"])

    @worker.process
    def handle(context):
        has_seen_heartbeat.wait(PATIENCE)
        return {"half": 1 / context.payload["n"]}

    thread = threading.Thread(target=worker.start, daemon=True)
    thread.start()
    try:
        team.wait(good, "processing")
        seen = sdk.workers.get("sdk").last_heartbeat
        wait_for(lambda: sdk.workers.get("sdk").last_heartbeat > seen)
        has_seen_heartbeat.set()
        check_outcomes(team, good, bad)
        assert "sdk" in [each.id for each in sdk.workers.list()]
    finally:
        has_seen_heartbeat.set()
        worker.stop()
        thread.join(60)
    assert "sdk" not in team.ids("/workers")


async def test_the_async_worker(team):
    async with AsyncSpooledClient(api_key=team.key, base_url=team.cluster.url) as sdk:
        good, bad = [
            (await sdk.jobs.create({"queue_name": QUEUE, "payload": {"n": n}, "max_retries": 0})).id for n in (2, 0)
        ]
        worker = AsyncSpooledWorker(sdk, QUEUE, poll_interval=0.1)

        @worker.process
        async def handle(context):
            return {"half": 1 / context.payload["n"]}

        running = asyncio.create_task(worker.start())
        try:
            await asyncio.to_thread(check_outcomes, team, good, bad)
        finally:
            await worker.stop()
            await running
