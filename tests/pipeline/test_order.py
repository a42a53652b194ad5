"""The order in which real executors and HTTP workers start a backlog."""

import random

from tests.harness import wait_for
from tests.pipeline.helpers import LATE_RESCUE_APP, assert_each_ran_once_and_none_early, wait_until_completed
from tests.planner.api.team import QUEUE
from tickwheel import Client


def fill_slots(cluster, slots):
    """Returns a function that frees them."""
    for _ in range(slots):
        cluster.wait(cluster.submit("hold", "gate"), "processing")
    return (cluster.directory / "gate").touch


def test_priorities_hold_across_executors_behind_a_backlog_in_kafka(tenant_cluster):
    cluster = tenant_cluster
    cluster.start(*(cluster.executor("--concurrency", 2) for _ in "12"))
    free_slots, priorities = fill_slots(cluster, 4), [-10, -1, 0, 1, 10] * 120
    random.Random(1).shuffle(priorities)
    # Idempotency keys spread the jobs over the shards.
    jobs = [
        {"type": "noop", "priority": each, "idempotency_key": str(number)} for number, each in enumerate(priorities)
    ]
    priority_of = dict(zip(cluster.submit_many(jobs), priorities, strict=True))
    wait_for(lambda: cluster.stats()["pending"] == 600)

    free_slots()
    wait_until_completed(cluster, 604)

    # Redis's times are used, since one executor may stall between a claim and its start.
    ended = list_all(cluster)
    started = [
        priority_of[job["id"]] for job in sorted(ended, key=lambda job: job["started_at"]) if job["id"] in priority_of
    ]
    assert sum(one != other for one, other in zip(started, sorted(priorities, reverse=True), strict=True)) <= 30
    assert sorted(note.id for note in cluster.ledger() if note.id in priority_of) == sorted(priority_of)


def list_all(cluster):
    with Client(cluster.url, cluster.api.headers["Authorization"].removeprefix("Bearer ")) as client:
        return client.list_jobs(limit=None)


def test_a_rate_limited_backlog_starts_oldest_first_behind_its_urgent_jobs(tenant_cluster):
    cluster = tenant_cluster
    cluster.start(cluster.executor(app=LATE_RESCUE_APP))
    cluster.wait(warm_up := cluster.submit("noop"))
    cluster.api.put("/queues/default/config", json={"rate_limit": 15}).raise_for_status()
    cluster.api.post("/queues/default/pause").raise_for_status()
    ids = [cluster.submit("noop", idempotency_key=str(number)) for number in range(24)]
    urgent = cluster.submit("noop", priority=1)
    wait_for(lambda: cluster.stats()["pending"] == 25)

    cluster.api.post("/queues/default/resume").raise_for_status()
    wait_until_completed(cluster, 26)

    assert_each_ran_once_and_none_early(cluster, [warm_up, urgent, *ids])
    started = [note.id for note in cluster.ledger()][1:]
    assert started.index(urgent) <= 3
    assert sum(abs(started.index(id) - place) > 4 for place, id in enumerate(ids)) <= 2


def test_an_http_worker_gets_the_highest_priorities_from_every_shard(team):
    priorities = [3, -2, 0, 100, 0, -100, 3, 1] * 3
    jobs = [
        {"priority": each, "payload": each, "idempotency_key": str(number)} for number, each in enumerate(priorities)
    ]
    team.post("/jobs/bulk", json={"queue_name": QUEUE, "jobs": jobs}).raise_for_status()
    wait_for(lambda: team.read("/jobs/stats")["pending"] == 24)

    claimed = [job["payload"] for limit in (1, 10, 100) for job in team.claim(limit=limit)]

    assert claimed == sorted(priorities, reverse=True)
