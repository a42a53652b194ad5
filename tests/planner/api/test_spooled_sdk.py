"""Spooled's own SDK, unchanged. Its default address is a public host, so every client here is given ours."""

import asyncio
import re
import threading
from pathlib import Path

import pytest
from spooled import AsyncSpooledClient, AsyncSpooledWorker, SpooledWorker, errors

from tests.harness import PATIENCE, wait_for
from tests.planner.api.sdk_calls import calls_of, calls_written_in, new_sdk
from tests.planner.api.team import FAR_OFF, QUEUE, YEARLY

ORGANIZATION = {"name": "Sales", "slug": "sales"}
# These are the calls that Tickwheel leaves out, each with arguments that the SDK itself accepts.
LEFT_OUT = {
    "admin.create_api_key": ("a", {"name": "b"}),
    "admin.create_organization": (ORGANIZATION,),
    "admin.delete_organization": ("a",),
    "admin.get_organization": ("a",),
    "admin.get_stats": (),
    "admin.list_organizations": (),
    "admin.list_plans": (),
    "admin.reset_usage": ("a",),
    "admin.update_organization": ("a", {}),
    "api_keys.create": ({"name": "a"},),
    "api_keys.delete": ("a",),
    "api_keys.get": ("a",),
    "api_keys.list": (),
    "api_keys.update": ("a", {}),
    "auth.check_email": ("a@example.com",),
    "auth.start_email_login": ("a@example.com",),
    "billing.create_portal": ({"return_url": "/"},),
    "billing.get_status": (),
    "dashboard.get": (),
    "ingest.custom": ("a", {"queue_name": QUEUE, "payload": {}}, "token"),
    "organizations.check_slug": ("a",),
    "organizations.create": (ORGANIZATION,),
    "organizations.delete": ("a",),
    "organizations.generate_slug": ("a",),
    "organizations.get": ("a",),
    "organizations.get_members": ("a",),
    "organizations.get_usage": (),
    "organizations.get_webhook_token": (),
    "organizations.list": (),
    "organizations.regenerate_webhook_token": (),
    "organizations.update": ("a", {}),
    "webhooks.list_inbound_deliveries": (),
}
# The tests of live events and of outgoing webhooks make these calls.
TESTED_ELSEWHERE = (
    {f"auth.{name}" for name in ("login", "logout", "me", "refresh", "validate")}
    | {"get_jwt_token", "realtime"}
    | {
        f"webhooks.{name}"
        for name in ("create", "delete", "get", "get_deliveries", "list", "retry_delivery", "test", "update")
    }
)
SENDS_NOTHING = {
    *("close", "get_circuit_breaker_stats", "get_config", "reset_circuit_breaker", "with_options"),
    *("grpc.close", "grpc.get_state", "organizations.clear_webhook_token"),
}


@pytest.fixture
def sdk(team):
    with new_sdk(team.cluster, team.key) as client:
        yield client


async def test_every_call_of_the_sdk_is_tested_or_left_out(sdk, team):
    here = Path(__file__)
    tested = calls_written_in(here, here.parents[1] / "grpc_api/test_spooled_grpc.py")
    calls = calls_of(sdk)

    assert set(calls) == tested | set(LEFT_OUT) | TESTED_ELSEWHERE | SENDS_NOTHING
    async with new_sdk(team.cluster, team.key, AsyncSpooledClient) as awaiting:
        assert set(calls_of(awaiting)) <= set(calls)


def test_what_is_left_out_is_refused_by_name_and_listed_in_the_docs(sdk):
    calls, reference = calls_of(sdk), (Path(__file__).parents[3] / "docs/api.md").read_text()
    listed = set(re.findall(r"`([\w.]+)`", reference.partition("## Spooled's SDK")[2]))

    for name, arguments in LEFT_OUT.items():
        with pytest.raises(errors.NotFoundError, match="Tickwheel does not have") as refusal:
            calls[name](*arguments)
        assert refusal.value.code == "NOT_SUPPORTED"
        assert listed & {name, name.partition(".")[0]}, name
    with pytest.raises(errors.ValidationError, match="order_by"):
        sdk.jobs.list({"order_by": "priority"})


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
    assert sdk.jobs.create_and_get({"queue_name": QUEUE, "payload": [1]}).payload == [1]


def test_health(sdk):
    assert sdk.health.get().status
    assert sdk.health.liveness()
    wait_for(lambda: sdk.health.readiness())
    assert "tickwheel_ready" in sdk.metrics.get()


def run_next(sdk, error=None):
    claim = {"queue_name": QUEUE, "worker_id": "by-hand"}
    [job] = wait_for(lambda: sdk.jobs.claim(claim).jobs)
    lease = {"worker_id": "by-hand", "lease_id": job.lease_id}
    sdk.jobs.heartbeat(job.id, lease)
    assert (
        sdk.jobs.fail(job.id, lease | {"error": error}) if error else sdk.jobs.complete(job.id, lease | {"result": 7})
    ).success
    return job.id


def test_a_worker_by_hand(sdk, team):
    id = sdk.workers.register({"queue_name": QUEUE, "hostname": "box", "worker_id": "by-hand"}).id
    sdk.workers.heartbeat(id, {"current_jobs": 2, "status": "draining"})

    assert (sdk.workers.get(id).current_jobs, sdk.workers.get(id).status) == (2, "draining")
    assert team.submit() == (job_id := run_next(sdk))
    assert sdk.jobs.get(job_id).result == 7
    sdk.workers.deregister(id)
    with pytest.raises(errors.NotFoundError):
        sdk.workers.get(id)


def test_workflows(sdk, team):
    job = {"queue_name": QUEUE, "payload": {"a": 1}, "max_retries": 0, "timeout_seconds": 60, "priority": 3}
    flow = {"name": "nightly", "jobs": [job | {"key": "a"}, job | {"key": "b", "depends_on": ["a"]}], "metadata": [1]}
    made = sdk.workflows.create(flow)
    id, (a, b) = made.workflow_id, (each.job_id for each in made.job_ids)

    assert [(each.id, each.depends_on) for each in sdk.workflows.jobs.list(id)] == [(a, None), (b, [a])]
    assert [each.job_id for each in sdk.workflows.jobs.get_dependencies(b).dependencies] == [a]
    assert run_next(sdk, "it broke") == a
    wait_for(lambda: sdk.workflows.get(id).status == "failed")
    failed = sdk.workflows.jobs.get(id, a)
    assert ("it broke" in failed.error.message, failed.queue_name, failed.payload) == (True, QUEUE, {"a": 1})
    assert (failed.timeout_seconds, failed.max_retries, failed.priority, failed.attempt) == (60, 0, 3, 1)
    assert [each.id for each in sdk.workflows.list({"status": "failed"})] == [id]
    assert sdk.workflows.retry(id).status == "running"
    assert [run_next(sdk), run_next(sdk)] == [a, b]
    done = wait_for(lambda: (found := sdk.workflows.get(id)).status == "completed" and found)
    assert (done.completed_jobs, done.progress_percent, done.metadata) == (2, 100, [1])
    assert [each.status for each in sdk.workflows.jobs.get_status(id)] == ["completed"] * 2
    assert sdk.workflows.cancel(sdk.workflows.create(flow).workflow_id).status == "cancelled"
    first, second = (team.submit(scheduled_at=FAR_OFF) for _ in "12")
    added = sdk.workflows.jobs.add_dependencies(second, {"dependency_job_ids": [first]})
    assert (added.added_count, added.dependencies_met) == (1, False)


def test_errors_arrive_as_the_sdks_own(sdk, team):
    with pytest.raises(errors.NotFoundError):
        sdk.jobs.get("none")
    with pytest.raises(errors.ValidationError, match="parent_job_id"):
        sdk.jobs.create({"queue_name": QUEUE, "payload": {}, "parent_job_id": "a"})
    with pytest.raises(errors.ConflictError):
        sdk.jobs.retry(team.submit())
    with (
        new_sdk(team.cluster, "tw_not-a-key") as stranger,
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
    with pytest.raises(errors.ConflictError):
        sdk.queues.delete(QUEUE)
    sdk.queues.delete(QUEUE, delete_jobs=True)
    assert sdk.queues.list() == []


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
    async with new_sdk(team.cluster, team.key, AsyncSpooledClient) as sdk:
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
