"""`tickwheel doctor`, against real servers that are well and that are not."""

import json
import signal
import subprocess
import sys
from dataclasses import replace

import pytest
from confluent_kafka.admin import AdminClient

from tests.cli.local.secure_servers import secure_redis
from tests.harness import ADMIN_KEY, new_namespace, wait_for
from tickwheel.internal.model.settings import Settings
from tickwheel.internal.store import Store
from tickwheel.internal.store.cluster.members import workers_of
from tickwheel.internal.store.ids import shard_of, shard_prefix
from tickwheel_cli.doctor.cluster_checks import examine_cluster
from tickwheel_cli.doctor.examination import examine_redis
from tickwheel_cli.doctor.kafka_checks import judge_kafka
from tickwheel_cli.doctor.redis_checks import Primary, judge_primary
from tickwheel_cli.doctor.secrets import redact
from tickwheel_cli.local import RedisServer, free_port
from tickwheel_cli.local.redis_server import QUICK_REPLICATION

HOUR_MS = 3_600_000


def doctor(env, *arguments):
    command = [sys.executable, "-m", "tickwheel_cli", "doctor", *arguments]
    return subprocess.run(command, env=env, capture_output=True, text=True, timeout=90)


def only(findings, check):
    [finding] = [each for each in findings if each.check == check]
    assert bool(finding.remedy) == (finding.level != "ok")
    return finding


async def server_finding(server, check, **settings):
    return only(await examine_redis(Settings(redis_url=server.url, **settings)), check)


async def cluster_findings(bench):
    return [finding async for finding in examine_cluster(bench.store)]


def test_a_healthy_cluster_has_no_danger(new_cluster):
    cluster = new_cluster()
    cluster.start(cluster.planner(), cluster.dispatcher())

    run = wait_for(lambda: (run := doctor(cluster.env, "--json")).returncode == 0 and run)

    report = json.loads(run.stdout)
    assert report["dangers"] == 0
    assert {each["check"]: each["level"] for each in report["findings"]} == {
        **dict.fromkeys(["redis", "eviction", "persistence", "data", "versions", "clocks", "shards"], "ok"),
        **dict.fromkeys(["data loss", "format", "audit log", "schedules", "queues", "kafka", "api", "journal"], "ok"),
        **dict.fromkeys(["replication", "memory", "kafka replication"], "warning"),
    }
    assert "on 2 services" in run.stdout and ADMIN_KEY not in run.stdout + run.stderr


def test_servers_that_are_away_or_frozen_are_dangers_and_no_secret_is_shown(new_cluster, tmp_path):
    with RedisServer(tmp_path) as frozen:
        frozen.child.signal(signal.SIGSTOP)
        sasl = {"sasl.mechanism": "PLAIN", "sasl.username": "scheduler", "sasl.password": "kafka-secret"}
        cluster = new_cluster(
            redis_url=f"redis://:redis-secret@{frozen.address}",
            kafka_bootstrap=f"127.0.0.1:{free_port()}",
            kafka_config={"security.protocol": "SASL_PLAINTEXT", **sasl},
        )
        run = doctor(cluster.env | {"TICKWHEEL_URL": f"http://{frozen.address}", "TICKWHEEL_API_KEY": "api-secret"})

    assert (run.returncode, run.stderr) == (1, "")
    assert [line.split()[1] for line in run.stdout.splitlines() if line.startswith("danger")] == [
        "redis",
        "kafka",
        "api",
    ]
    assert run.stdout.count("->") == 3 and "Connection refused" in run.stdout
    assert "secret" not in run.stdout and ADMIN_KEY not in run.stdout


@pytest.mark.parametrize(
    "url", ["redis://:hun%2Fter2@host:1", "redis://user:hun/ter2@host:1", "redis://host:1?password=hun%2Fter2&db=1"]
)
def test_a_secret_that_a_server_repeats_is_hidden(url):
    settings = Settings(redis_url=url, admin_key="admin-key", kafka_config={"sasl.password": "swordfish"})
    assert redact("host:1 said hun/ter2, swordfish, admin-key", settings) == "host:1 said ***, ***, ***"


async def test_a_wrong_password_is_named_as_such(tmp_path):
    with secure_redis(tmp_path) as server:
        assert (await server_finding(server, "eviction")).level == "ok"
        [finding] = await examine_redis(Settings(redis_url=server.url.replace("word@", "ward@")))
    assert finding.level == "danger" and "refused the user name or password" in finding.found


@pytest.mark.parametrize(
    ("options", "check", "level", "words"),
    [
        ({"maxmemory-policy": "allkeys-lru"}, "eviction", "danger", "deletes data"),
        ({"appendonly": "no"}, "persistence", "danger", "a restart loses every job"),
        ({"appendonly": "no", "save": "3600 1"}, "persistence", "danger", "since its last snapshot"),
        ({"appendfsync": "no"}, "persistence", "warning", "30 s"),
        ({}, "persistence", "ok", "can lose a second"),
        ({"appendfsync": "always"}, "persistence", "ok", "every write"),
        ({"rename-command": 'CONFIG ""'}, "persistence", "warning", "does not tell"),
        ({"min-replicas-to-write": "1"}, "replication", "danger", "every submit is refused"),
        ({"maxmemory": "100kb"}, "memory", "danger", "submits are refused"),
        ({"maxmemory": "1gb"}, "memory", "ok", "of 1,024.0 MiB"),
    ],
)
async def test_redis_set_ups(tmp_path, options, check, level, words):
    with RedisServer(tmp_path, options=options) as server:
        finding = await server_finding(server, check)
    assert finding.level == level and words in finding.found


async def test_replicas(tmp_path):
    with RedisServer(tmp_path / "primary", options={"appendonly": "no", **QUICK_REPLICATION}) as primary:
        assert (await server_finding(primary, "replication", redis_wait_replicas=1)).level == "danger"

        options = {"replicaof": f"127.0.0.1 {primary.port}", **QUICK_REPLICATION}
        with RedisServer(tmp_path / "replica", options=options) as replica:
            wait_for(lambda: primary.info().get("slave0", {}).get("state") == "online" and replica.is_in_sync())
            assert (await server_finding(primary, "replication", redis_wait_replicas=1)).level == "ok"
            assert (await server_finding(primary, "replication")).level == "ok"
            assert (await server_finding(primary, "replication", redis_wait_replicas=0)).level == "warning"
            assert (await server_finding(primary, "persistence")).level == "warning"
            assert "is a replica" in (await server_finding(replica, "replication")).found
        wait_for(lambda: not primary.info()["connected_slaves"])
        assert "go on without one" in (await server_finding(primary, "replication")).found


@pytest.mark.parametrize(
    ("change", "check"), [({"redis_version": "6.2.14"}, "redis"), ({"aof_last_write_status": "err"}, "persistence")]
)
def test_an_old_redis_and_a_failing_disk_are_dangers(redis_server, change, check):
    primary = Primary(redis_server.address, redis_server.info() | change, {})
    assert only(list(judge_primary(primary, 0)), check).level == "danger"


def test_a_partition_with_no_leader_is_a_danger(cluster, kafka):
    metadata = AdminClient({"bootstrap.servers": kafka.bootstrap}).list_topics(timeout=30)
    metadata.topics[cluster.topic()].partitions[0].leader = -1

    finding = only(list(judge_kafka(metadata, cluster.namespace)), "kafka replication")

    assert finding.level == "danger" and cluster.topic() in finding.found


def test_a_topic_with_fewer_copies_than_the_cluster_could_hold_is_named(cluster, kafka):
    metadata = AdminClient({"bootstrap.servers": kafka.bootstrap}).list_topics(timeout=30)
    for name, topic in metadata.topics.items():
        for partition in topic.partitions.values():
            partition.replicas = partition.isrs = [1, 2] if name == cluster.topic("events") else [1, 2, 3]

    finding = only(list(judge_kafka(metadata, cluster.namespace)), "kafka copies")

    assert finding.found.endswith(f"fewer than 3 copies: {cluster.topic('events')} (2)")


async def test_it_changes_nothing_in_redis(tmp_path):
    with RedisServer(tmp_path) as server:
        settings = Settings(redis_url=server.url, namespace=new_namespace(), shards=2)
        assert "no service has ever started" in only(await examine_redis(settings), "data").found
        assert server.command("DBSIZE") == 0

        store = Store(settings)
        await store.open()
        await store.queues.ensure("default/default")
        await store.members.announce("executor", "leaving", {"tenants": [], "queues": []}, 1)
        await store.close()
        writes = server.info()["rdb_changes_since_last_save"]

        assert only(await examine_redis(settings), "queues").level == "ok"
        assert "TICKWHEEL_SHARDS=2" in only(await examine_redis(replace(settings, shards=4)), "data").remedy
        assert server.info()["rdb_changes_since_last_save"] == writes


async def test_an_unowned_shard_is_a_danger(bench):
    await bench.store.members.own("planner", [0, 1], "planner-1", HOUR_MS)
    await bench.store.members.own("dispatcher", [0], "dispatcher-1", HOUR_MS)

    finding = only(await cluster_findings(bench), "shards")

    assert (finding.level, finding.found) == ("danger", "1 of 2 have no dispatcher, so their due jobs wait: 1")


@pytest.mark.parametrize(("skew_ms", "level"), [(0, "ok"), (2000, "warning"), (-60_000, "danger")])
async def test_clock_skew(redis_server, skew_ms, level):
    store = Store(settings := Settings(redis_url=redis_server.url, namespace=new_namespace(), shards=1))
    await store.open()
    await store.members.announce("executor", "e1", {"clock_skew_ms": skew_ms, "version": "0.0.1"}, HOUR_MS)
    await store.close()

    findings = await examine_redis(settings)

    assert only(findings, "clocks").level == level
    assert "executor e1 runs 0.0.1" in only(findings, "versions").found


async def test_an_unserved_queue_is_a_warning_until_a_job_is_due(bench):
    await bench.declare(cron_expression="0 9 * * *", queue_name="reports")
    assert only(await cluster_findings(bench), "queues").level == "warning"

    await bench.submit(queue_name="reports")
    await bench.dispatch()
    await bench.store.members.announce("executor", "e1", {"tenants": ["other"], "queues": ["reports"]}, HOUR_MS)
    finding = only(await cluster_findings(bench), "queues")
    assert finding.level == "danger" and "default/reports (1 due)" in finding.found

    await bench.store.members.announce(workers_of("default"), "w1", {"queues": ["reports"]}, HOUR_MS)
    assert only(await cluster_findings(bench), "queues").level == "ok"


async def test_a_damaged_schedule_is_named(bench):
    await bench.declare("nightly", every_seconds=1)
    id = (await bench.schedule("nightly")).id
    await bench.store.shards.redis.hset(
        f"{shard_prefix(bench.store.settings.namespace, shard_of(id), 2)}v2:specs", id, "{"
    )
    await bench.plan()

    finding = only(await cluster_findings(bench), "schedules")

    assert finding.level == "danger" and "default/nightly (its stored definition cannot be read" in finding.found


async def test_a_full_outbox_is_a_danger(new_bench):
    bench = await new_bench(shards=1, max_unrelayed_events=3)
    await bench.submit_many([{"type": "job"}] * 3)
    await bench.run_all()

    assert only(await cluster_findings(bench), "audit log").level == "danger"
