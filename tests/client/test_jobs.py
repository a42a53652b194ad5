import asyncio
import math
import pickle
import subprocess
import sys
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest

from tests.harness import ADMIN_KEY, PATIENCE, wait_for
from tickwheel import (
    AsyncClient,
    BulkError,
    Client,
    Conflict,
    InvalidInput,
    LeaseLost,
    NotFound,
    SetupError,
    TooLarge,
    Unauthorized,
    WaitTimeout,
)
from tickwheel.client import bulk

HOUR = 3600


def test_a_payload_comes_back_as_it_was_sent(client):
    payload = {"big": 2**63 - 1, "empty": [], "text": "\N{SNOWMAN}\x00", "null": None, "float": 0.1}
    job = client.wait(client.submit("echo", payload), timeout=PATIENCE)

    assert (job.status, job["result"]) == ("completed", payload)
    assert [attempt.status for attempt in client.job_attempts(job.id)] == ["completed"]
    assert client.job_history(job.id)[-1].event_type == "completed"
    assert client.job_stats().completed >= 1


async def test_the_async_client_serves_many_tasks_at_once(cluster):
    async with AsyncClient(cluster.url, ADMIN_KEY) as client:
        ids = await asyncio.gather(*(client.submit("echo", number) for number in range(50)))
        ids += await client.submit_many([{"type": "echo", "payload": 50}])
        jobs = await asyncio.gather(*(client.wait(id, timeout=PATIENCE) for id in ids))
        with pytest.raises(NotFound):
            await client.get("nothing")

    assert [job.result for job in jobs] == list(range(51))
    with pytest.raises(SetupError, match="closed"):
        await client.get(ids[0])


def test_a_forked_child_leaves_its_parents_connections_alone(cluster):
    program = """
import os
from tickwheel import Client
client = Client()
ids = {True: client.submit("noop"), False: client.submit("noop")}
child = os.fork()
assert all(client.get(ids[child > 0]).id == ids[child > 0] for _ in range(30))
assert not child or os.waitpid(child, 0)[1] == 0
"""
    assert subprocess.run([sys.executable, "-c", program], env=cluster.env, check=False).returncode == 0


def test_a_time_may_be_a_delay_or_an_aware_datetime(client):
    at = datetime(2090, 1, 4, 9, tzinfo=ZoneInfo("Asia/Tokyo"))
    assert client.get(client.submit("noop", scheduled_at=at)).scheduled_at == at

    for delay in (HOUR, timedelta(hours=1)):
        earliest = datetime.now(UTC) + timedelta(hours=1)
        due = client.get(client.submit("noop", delay=delay)).scheduled_at
        assert earliest <= due <= datetime.now(UTC) + timedelta(hours=1, milliseconds=1)


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"payload": {"x": [math.nan]}}, "NaN"),
        ({"payload": 2**64}, "64 bits"),
        ({"payload": b"bytes"}, "JSON"),
        ({"payload": {1: "one"}}, "JSON"),
        ({"delay": "soon"}, "delay"),
        ({"delay": math.nan}, "delay"),
        ({"delay": 1, "scheduled_at": "2090-01-01T00:00:00Z"}, "not both"),
        ({"scheduled_at": datetime.fromisoformat("2090-01-01")}, "offset"),
        ({"max_retires": 1}, "max_retries"),
    ],
)
def test_a_bad_job_is_refused_with_its_cause(client, fields, cause):
    with pytest.raises(InvalidInput, match=cause):
        client.submit("noop", **fields)


def test_refusals_have_their_own_types(client, cluster, name):
    with pytest.raises(TooLarge):
        client.submit("noop", "x" * 300_000)
    client.submit("noop", idempotency_key=name)
    with pytest.raises(Conflict):
        client.submit("echo", idempotency_key=name)
    with pytest.raises(InvalidInput, match="empty"):
        client.get("")
    with pytest.raises(Unauthorized) as caught, Client(cluster.url, "hush-hush-hush") as stranger:
        stranger.job_stats()
    assert "hush" not in repr(caught.value)


def test_wait_gives_up_on_a_job_that_is_not_due_and_returns_a_cancelled_one(client):
    id = client.submit("noop", delay=HOUR)
    with pytest.raises(WaitTimeout, match="still scheduled"):
        client.wait(id, timeout=0.05)

    client.cancel(id)
    assert client.wait(id, timeout=0).status == "cancelled"


def test_a_running_job_is_cancelled_only_by_force(client, cluster, name):
    id = client.submit("hold", name)
    cluster.wait(id, "processing")
    assert [attempt.status for attempt in client.job_attempts(id)] == ["processing"]
    with pytest.raises(Conflict):
        client.cancel(id)

    client.cancel(id, force=True)
    assert client.wait(id, timeout=PATIENCE).status == "cancelled"


@pytest.mark.parametrize(("limit", "value"), [("_MOST_ITEMS", 50), ("_MOST_BYTES", 4000)])
def test_a_large_submit_is_split_and_its_ids_keep_their_order(proxy, client, name, monkeypatch, limit, value):
    monkeypatch.setattr(bulk, limit, value)
    with Client(proxy.url, ADMIN_KEY) as proxied:
        ids = proxied.submit_many(({"type": name, "payload": number} for number in range(120)), delay=HOUR)

    assert len(proxy.requests) == 3
    listed = client.list_jobs(type=name, status=["scheduled", "pending"], limit=None)
    assert {job.id: job.payload for job in listed} == {id: number for number, id in enumerate(ids)}
    assert client.list_jobs(type=name, limit=105, offset=10) == listed[10:115]


def test_a_batch_that_is_too_large_for_the_server_is_halved(proxy, client):
    proxy.most_bytes = 1000
    jobs = [{"type": "noop", "payload": "x" * size, "delay": HOUR} for size in (600, 601, 2000, 602)]
    with pytest.raises(BulkError) as caught, Client(proxy.url, ADMIN_KEY) as proxied:
        proxied.submit_many(jobs)

    assert [id and len(client.get(id).payload) for id in caught.value.ids] == [600, 601, None, 602]
    assert isinstance(caught.value.errors[2], TooLarge)


def test_a_partly_refused_submit_tells_which_and_keeps_the_other_ids(client, name):
    client.submit("noop", idempotency_key=name)
    jobs = [
        {"type": "echo", "payload": 0},
        {"type": "echo", "payload": math.inf},
        {"type": "echo", "key_limit": 0},
        "not a job",
        {"type": "echo", "idempotency_key": name},
        {"type": "echo", "payload": 5},
    ]
    with pytest.raises(BulkError, match=r"4 of 6 jobs were refused: \[1\]") as caught:
        client.submit_many(jobs)

    error = pickle.loads(pickle.dumps(caught.value))
    assert [id and client.get(id).payload for id in error.ids] == [0, None, None, None, None, 5]
    kinds = {index: type(each) for index, each in error.errors.items()}
    assert kinds == {1: InvalidInput, 2: InvalidInput, 3: InvalidInput, 4: Conflict}


def test_an_http_worker_claims_fails_and_completes(client, name, caplog):
    first, second = client.submit_many({"queue_name": name, "max_retries": 0} for _ in range(2))
    assert f"nothing serves the queue '{name}'" in caplog.text
    worker = client.register_worker(name, "host").id
    client.heartbeat_worker(worker, current_jobs=1)
    assert client.get_worker(worker).current_jobs == 1
    leases = {}

    def claim_both():
        leases.update((job.id, job.lease_id) for job in client.claim(name, worker, limit=2, wait_seconds=1))
        return len(leases) == 2

    wait_for(claim_both)
    client.heartbeat(first, worker, leases[first])
    client.complete(first, worker, leases[first], {"sum": 3})
    client.fail(second, worker, leases[second], "no luck")
    with pytest.raises(LeaseLost):
        client.heartbeat(second, worker, leases[second])
    client.deregister_worker(worker)

    assert client.get(first).result == {"sum": 3}
    assert worker not in [each.id for each in client.list_workers()]
    assert [job.last_error for job in client.list_dead_letters(queue_name=name)] == ["no luck"]
    assert client.purge_dead_letters([]).purged_count == 0
    assert client.retry_dead_letters(queue_name=name).retried_jobs == [second]
