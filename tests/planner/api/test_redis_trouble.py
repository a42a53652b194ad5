"""What a producer sees when Redis is away, full or unsafe, and how many calls its submits cost."""

import signal
from contextlib import ExitStack, closing
from http.client import HTTPConnection

from tests.harness import ADMIN_KEY, PATIENCE, wait_for
from tests.planner.api.team import FAR_OFF, ok, refused

SUBMITS = [
    ("/jobs", {"type": "noop"}),
    ("/jobs/bulk", {"jobs": [{"type": "noop", "key": f"k{n}"} for n in range(20)]}),
]
DECLARATIONS = [
    ("/schedules", {"name": "s", "cron_expression": "@yearly"}),
    ("/schedules/bulk", {"schedules": [{"name": "s", "cron_expression": "@yearly"}]}),
]


def test_with_redis_down_a_submit_gets_503_and_works_again_once_it_is_back(new_cluster, own_redis):
    cluster = new_cluster(own_redis.url)
    cluster.start(cluster.planner())
    accepted = cluster.submit("noop")
    own_redis.stop()

    for path, body in SUBMITS + DECLARATIONS:
        reply = cluster.api.post(path, json=body)
        assert refused(reply, 503, "Redis")["code"] == "SERVICE_UNAVAILABLE" and reply.headers["Retry-After"]

    own_redis.start()
    later = wait_for(lambda: (reply := cluster.api.post("/jobs", json={})).status_code == 201 and reply.json()["id"])
    assert {job["id"] for job in ok(cluster.api.get("/jobs"))} == {accepted, later}


def test_with_redis_full_a_submit_gets_503_while_accepted_jobs_drain(new_cluster, own_redis):
    cluster = new_cluster(own_redis.url)
    cluster.start(cluster.planner())
    accepted = cluster.submit_many({"type": "echo", "payload": n, "key": f"k{n % 50}"} for n in range(200))
    own_redis.command("CONFIG", "SET", "maxmemory", 1)

    for path, body in SUBMITS:
        refused(cluster.api.post(path, json=body), 503, "full", "maxmemory")

    cluster.start(cluster.dispatcher(), cluster.executor())
    wait_for(lambda: cluster.stats()["completed"] == 200)
    assert sorted(note.id for note in cluster.ledger()) == sorted(accepted)
    own_redis.command("CONFIG", "SET", "maxmemory", 0)
    assert cluster.wait(cluster.submit("noop"))["status"] == "completed"
    assert cluster.stats()["total"] == 201


def test_no_service_starts_on_a_redis_that_evicts(new_cluster, own_redis):
    own_redis.command("CONFIG", "SET", "maxmemory-policy", "allkeys-lru")
    cluster = new_cluster(own_redis.url)
    services = cluster.planner(), cluster.dispatcher(), cluster.executor()

    for service in services:
        service.start()

    for service in services:
        assert service.wait(PATIENCE) == 1
        assert "maxmemory-policy allkeys-lru" in service.log and "Traceback" not in service.log


def test_concurrent_single_submits_share_script_calls(new_cluster, own_redis):
    cluster = new_cluster(own_redis.url)
    [planner] = cluster.start(cluster.planner())
    cluster.submit("noop", scheduled_at=FAR_OFF)
    body, headers = f'{{"scheduled_at": "{FAR_OFF}"}}'.encode(), {"Authorization": f"Bearer {ADMIN_KEY}"}

    def script_calls():
        return own_redis.command("INFO", "commandstats")["cmdstat_evalsha"]["calls"]

    with ExitStack() as stack:
        producers = [stack.enter_context(closing(HTTPConnection("127.0.0.1", planner.port, 60))) for _ in range(120)]
        # The event loop accepts one connection a turn, so requests on connections not yet accepted would come singly.
        for producer in producers:
            producer.request("GET", "/health/live")
            producer.getresponse().read()
        # While the planner is frozen the requests pile up, so they are concurrent however slow this process is.
        planner.signal(signal.SIGSTOP)
        for producer in producers:
            producer.request("POST", "/api/v1/jobs", body, headers)
        before = script_calls()
        planner.signal(signal.SIGCONT)
        statuses = {producer.getresponse().status for producer in producers}
        calls = script_calls() - before

    assert statuses == {201}
    assert cluster.stats()["total"] == 121
    assert calls < 60
