"""The three services on secured servers, on Redis Cluster and under Sentinel."""

from urllib.parse import quote

import pytest

from tests.cli.local.secure_servers import secure_kafka, secure_redis
from tests.harness import ADMIN_KEY, PATIENCE, wait_for
from tests.harness.steady import STEADY_REDIS_CLUSTER, steady_sentinel
from tests.pipeline.helpers import LATE_RESCUE_APP
from tests.planner.api.team import YEARLY, in_seconds, ok
from tickwheel.errors import SetupError
from tickwheel.internal.store.redis.connection import address, connect
from tickwheel_cli.local import RedisCluster

WRONG = "n0t-the-passw0rd"


def run_jobs(cluster):
    """Over HTTP on every shard, by a schedule, and through the intake topic."""
    cluster.start(cluster.planner(), cluster.dispatcher(), cluster.executor(app=LATE_RESCUE_APP))
    ids = cluster.submit_many({"type": "echo", "key": f"k{n}", "scheduled_at": in_seconds(0.2)} for n in range(20))
    ok(cluster.api.post("/schedules", json={"name": "s", **YEARLY, "queue_name": "default", "type": "echo"}), 201)
    ids.append(ok(cluster.api.post("/schedules/s/trigger"))["job_id"])
    assert {cluster.wait(id)["status"] for id in ids} == {"completed"}
    cluster.produce(cluster.topic("intake"), [{"job": {"type": "echo"}}])
    wait_for(lambda: cluster.stats()["completed"] == len(ids) + 1)
    assert cluster.named("executor")[0].metric("tickwheel_claims_total", via="kafka") > 0
    assert not [service.log for service in cluster.services if "Traceback" in service.log]


def test_tls_and_passwords_work_a_wrong_one_is_named_and_none_is_shown(new_cluster, tmp_path):
    with secure_redis(tmp_path) as redis, secure_kafka(tmp_path) as kafka:
        password, kafka_config = redis.security.password, kafka.client_config("SCRAM-SHA-256")
        cluster = new_cluster(redis.url, kafka.bootstrap, kafka_config=kafka_config, namespace="secure")
        # No more than the documented grant.
        grant = ("resetkeys", "resetchannels", "~secure:*", "&secure:*", "+@all")
        redis.command("ACL", "SETUSER", redis.security.username, *grant)
        cluster.env["TICKWHEEL_LOG_LEVEL"] = "debug"
        run_jobs(cluster)

        wrong_redis = cluster.planner(redis_url=redis.url.replace(quote(password, safe=""), WRONG))
        untrusted = cluster.dispatcher(redis_url=redis.url.partition("?")[0])
        wrong_kafka = cluster.executor(kafka_config=kafka_config | {"sasl.password": WRONG})
        for service in (wrong_redis, untrusted, wrong_kafka):
            service.start()
        assert wrong_redis.wait(PATIENCE) == untrusted.wait(PATIENCE) == 1
        assert "refused the user name or password in TICKWHEEL_REDIS_URL" in wrong_redis.log
        assert "ssl_ca_certs" in untrusted.log
        wait_for(lambda: "SASL authentication error" in wrong_kafka.log, what="Kafka's refusal to be logged")

        redis.kill()
        outage = cluster.api.post("/jobs", json={})
        assert outage.status_code == 503
        kafka.kill()  # seconds quicker than a stop
    shown = "".join([outage.text, *(service.log for service in cluster.services)])
    assert not [secret for secret in (password, quote(password, safe=""), WRONG, ADMIN_KEY) if secret in shown]


def test_redis_cluster(new_cluster, tmp_path):
    with RedisCluster(tmp_path, replicas=0, options={"requirepass": "right", **STEADY_REDIS_CLUSTER}) as redis:
        cluster = new_cluster(redis.url.replace("//", "//:right@"))
        impostor = cluster.dispatcher(redis_url=redis.url.replace("//", f"//:{WRONG}@"))
        impostor.start()

        run_jobs(cluster)

        assert all(server.command("DBSIZE") for server in redis.primaries())
        assert impostor.wait(PATIENCE) == 1
        assert "refused the user name or password" in impostor.log and WRONG not in impostor.log


def test_redis_under_sentinel(new_cluster, tmp_path):
    with steady_sentinel(tmp_path) as redis:
        for sentinel in redis.sentinels:
            sentinel.command("ACL", "SETUSER", "watcher", "on", ">right", "+@all")
        url = f"{redis.url}?sentinel_username=watcher&sentinel_password="
        cluster = new_cluster(url + "right")
        impostor = cluster.dispatcher(redis_url=url + WRONG)
        impostor.start()

        run_jobs(cluster)

        assert redis.primary().command("DBSIZE")
        assert impostor.wait(PATIENCE) == 1
        assert "refused sentinel_username or sentinel_password" in impostor.log and WRONG not in impostor.log


@pytest.mark.parametrize(
    "url",
    [
        "redis://user:hunter/2@127.0.0.1",
        "redis://user:1234/hunter@127.0.0.1",
        "redis://user:1234?db=hunter@127.0.0.1",
        "redis://user:1234#hunter@127.0.0.1",
        "redis://127.0.0.1?password=a@hunter",
        "redis+cluster://:1234/hunter@127.0.0.1",
        "redis+sentinel://:hunter@127.0.0.1",
        "redis://:hunter@127.0.0.1/first",
        "redis://:hunter@127.0.0.1?nonsense=1",
        "http://:hunter@127.0.0.1",
    ],
)
def test_a_url_that_would_be_misread_is_refused_without_being_shown(url):
    with pytest.raises(SetupError, match="TICKWHEEL_REDIS_URL") as raised:
        connect(url)
    assert "hunter" not in str(raised.value) + address(url)
