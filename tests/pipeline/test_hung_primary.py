"""One primary of a Redis Cluster hangs, and the others go on."""

import asyncio
import signal

import pytest

from tests.client.lossy_proxy import lossy_proxy
from tests.harness import wait_for
from tests.harness.steady import STEADY_REDIS_CLUSTER
from tickwheel import Client, Unavailable
from tickwheel.client import planner as client_planner
from tickwheel.internal.model.settings import Settings
from tickwheel.internal.store.ids import digest, shard_of
from tickwheel_cli.doctor.examination import examine_redis
from tickwheel_cli.local import RedisCluster

SHARDS = 4


@pytest.fixture(scope="module")
def redis(tmp_path_factory):
    with RedisCluster(tmp_path_factory.mktemp("cluster"), replicas=0, options=STEADY_REDIS_CLUSTER) as running:
        yield running


def test_jobs_avoid_the_primary_of_the_first_shard_and_no_repeat_makes_a_second(new_cluster, redis, monkeypatch):
    cluster = new_cluster(redis.url, shards=SHARDS)
    planner, *_ = cluster.start(cluster.planner(), cluster.dispatcher(), cluster.executor("--tenant", "*"))
    tenant, key = cluster.new_tenant(max_submit_rate=100_000, max_stored_jobs=100_000)
    with Client(cluster.url, key) as client:
        client.wait(client.submit("echo"))
    pinned = next(each for each in map(str, range(99)) if int(digest(tenant, each)[:8], 16) % SHARDS == 0)
    api, headers = cluster.http(key), {"Idempotency-Key": pinned}
    earlier = api.post("/jobs", json={"type": "noop"}, headers=headers).json()["id"]
    hung = redis.servers[2]
    assert shard_of(earlier) == 0 and hung.command("KEYS", f"{cluster.namespace}:{{0}}:meta")

    hung.child.signal(signal.SIGSTOP)
    try:
        wait_for(lambda: api.post("/jobs", json={"type": "noop"}, headers=headers).json()["details"])
        with Client(cluster.url, key, retry_seconds=0) as client:
            ids = [client.submit("echo") for _ in range(20)]
            client.submit_many([{"type": "noop", "delay": 3600}] * 2000)
        ids += [api.post("/jobs", json={"type": "echo"}).json()["id"] for _ in range(5)]
        bulk = api.post("/jobs/bulk", json={"jobs": [{"type": "noop", "scheduled_at": "2099-01-01T00:00:00Z"}] * 2000})
        assert bulk.json()["success_count"] == 2000
        wait_for(lambda: set(ids) <= {note.id for note in cluster.ledger()})
        planner.wait_until_ready()

        # A client whose first try may have been stored keeps its key, whatever it is offered.
        monkeypatch.setattr(client_planner.secrets, "token_hex", lambda _: pinned)
        with lossy_proxy(cluster.url) as proxy, Client(proxy.url, key, retry_seconds=2) as client:
            proxy.lose_replies_to = range(1)
            with pytest.raises(Unavailable):
                client.submit("noop")
        assert {request.headers["Idempotency-Key"] for request in proxy.requests} == {pinned}
    finally:
        hung.child.signal(signal.SIGCONT)
    repeat = wait_for(lambda: (reply := api.post("/jobs", json={"type": "noop"}, headers=headers)).is_success and reply)
    assert repeat.json()["id"] == earlier
    api.close()


@pytest.mark.heavy
async def test_a_primary_is_doubted_while_most_of_the_others_are_silent(new_bench, redis):
    routes, (alone, *others) = (await new_bench(redis_url=redis.url, shards=SHARDS)).store.shards.routes, redis.servers
    assert (await routes.opinion_of(alone.address, fresh=False)).is_primary
    for server in others:
        server.child.signal(signal.SIGSTOP)
    try:
        await asyncio.to_thread(wait_for, lambda: all(routes.primaries[each.address].is_silent for each in others))
        assert not (await routes.opinion_of(alone.address, fresh=False)).is_primary
    finally:
        for server in others:
            server.child.signal(signal.SIGCONT)


@pytest.mark.heavy
def test_doctor_judges_the_url_and_the_coverage(redis):
    def findings(url):
        return [each for each in asyncio.run(examine_redis(Settings(redis_url=url))) if each.check == "redis cluster"]

    [plain] = findings(redis.servers[0].url)
    assert plain.level == "danger" and "redis+cluster://" in plain.remedy

    for server, coverage in zip(redis.servers, ("no", "no", "yes"), strict=True):
        server.command("CONFIG", "SET", "cluster-require-full-coverage", coverage)
    assert sorted(each.level for each in findings(redis.url)) == ["ok", "ok", "warning"]
