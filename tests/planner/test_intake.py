"""Jobs and schedules published to the intake topic."""

import asyncio
import secrets
from contextlib import closing, suppress

from confluent_kafka import KafkaException

from tests.harness import wait_for
from tests.planner.api.team import FAR_OFF, QUEUE, YEARLY, Team, nested, ok
from tickwheel.errors import Unavailable
from tickwheel.internal.kafka.producer import ConfirmingProducer
from tickwheel.internal.kafka.topics import INTAKE_RETENTION_MS, Topics
from tickwheel.internal.runtime.health import Health
from tickwheel.internal.runtime.loops import repeat
from tickwheel_planner.admission import Admission
from tickwheel_planner.intake import Intake


def publish(cluster, *records):
    """On one partition, so that the order is known."""
    cluster.produce(cluster.topic("intake"), records, partition=0)


def wait_for_kafka(condition, what):
    """Kafka answers with errors while a new topic has no leader, or a group has a member that has just left."""

    def attempt():
        with suppress(KafkaException, Unavailable):
            return condition()

    wait_for(attempt, what=what)


def wait_for_topics(cluster):
    admin, topics = Topics(cluster.settings).admin, {cluster.topic("intake"), cluster.topic("intake.rejected")}
    wait_for_kafka(lambda: topics <= set(admin.list_topics(timeout=30).topics), "the topics")
    wait_for_kafka(lambda: [cluster.lag(topic) for topic in topics], "their leaders")


def wait_until_committed(cluster):
    wait_for_kafka(lambda: cluster.lag(cluster.topic("intake")) == 0, "the intake's offsets")


def rejections(cluster):
    """As (value, error)."""
    records = cluster.records(cluster.topic("intake.rejected"))
    return [(record.value(), dict(record.headers())["error"].decode()) for record in records]


def test_jobs_schedules_and_deletes_apply_in_order_to_their_tenant(cluster, team):
    wait_for_topics(cluster)
    mine, word = {"tenant": team.name}, secrets.token_hex(4)

    publish(
        cluster,
        mine | {"schedule": {"name": "kept", **YEARLY}},
        mine | {"schedule": {"name": "dropped", **YEARLY}},
        mine | {"schedule": {"name": "kept", **YEARLY, "max_retries": 0}},
        mine | {"delete_schedule": "dropped"},
        mine | {"delete_schedule": "never-made"},
        *[mine | {"job": {"queue_name": QUEUE, "payload": 2**63, "idempotency_key": "once"}}] * 2,
        {"job": {"type": "echo", "payload": word}},
    )

    [run] = wait_for(lambda: [note for note in cluster.ledger() if note.payload == word])
    assert run.tenant == "default"
    assert [(each["name"], each["max_retries"]) for each in team.read("/schedules")] == [("kept", 0)]
    assert [job["payload"] for job in team.read("/jobs")] == [2**63]


def test_a_tenant_over_its_cap_keeps_the_jobs_that_fit(cluster):
    wait_for_topics(cluster)
    with Team(cluster, max_stored_jobs=3) as team:
        job = {"queue_name": QUEUE, "scheduled_at": FAR_OFF}

        publish(cluster, *({"tenant": team.name, "job": job | {"payload": n}} for n in range(5)))

        wait_until_committed(cluster)
        assert sorted(job["payload"] for job in team.read("/jobs")) == [0, 1, 2]
        errors = [error for value, error in rejections(cluster) if team.name.encode() in value]
        assert len(errors) == 2 and all("max_stored_jobs" in error for error in errors)


def test_bad_records_are_rejected_and_a_replay_or_a_new_topic_repeats_and_loses_nothing(new_cluster):
    cluster = new_cluster()
    [planner], topic = cluster.start(cluster.planner()), cluster.topic("intake")
    wait_for_topics(cluster)
    bad = {
        b"{not json": "not valid JSON",
        b"\xff\x00": "not valid JSON",
        b"": "not valid JSON",
        b"[]": "a record is an object",
        b'{"jobs": []}': "'jobs'",
        b'{"job": {}, "schedule": {}}': "one of",
        b'{"job": 7}': "JSON object",
        b'{"job": {"max_retrys": 1}}': "'max_retries'",
        b'{"job": {"payload": "%b"}}' % (b"x" * 300_000): "TICKWHEEL_MAX_PAYLOAD_BYTES",
        b'{"job": {}, "tenant": "nobody"}': "no tenant named 'nobody'",
        b'{"job": {}, "tenant": 7}': "tenant",
        b'{"schedule": {"name": "s", "cron_expression": "61 * * * *"}}': "cron_expression",
        b'{"schedule": {"name": "s", "every_seconds": 9, "tags": %b}}' % nested(300).encode(): "nested",
        b'{"delete_schedule": 7}': "name",
    }
    good = [{"job": {"payload": n, "scheduled_at": FAR_OFF}} for n in range(len(bad))]
    schedules = [{"schedule": {"name": name, **YEARLY}} for name in ("deleted", "edited")]

    publish(cluster, *(record for pair in zip(bad, good, strict=True) for record in pair))
    publish(cluster, *schedules, {"delete_schedule": "made-later"})

    wait_until_committed(cluster)
    errors = dict(rejections(cluster))
    assert errors.keys() == bad.keys() and all(word in errors[value] for value, word in bad.items()), errors.values()
    assert cluster.stats()["total"] == len(good)

    ok(cluster.api.delete("/schedules/deleted"), 204)
    ok(cluster.api.put("/schedules/edited", json={"max_retries": 0}))
    ok(cluster.api.post("/schedules", json={"name": "made-later", **YEARLY}), 201)
    ok(cluster.api.delete(f"/jobs/{ok(cluster.api.get('/jobs'))[0]['id']}"), 204)
    before = cluster.stats(), ok(cluster.api.get("/schedules")), len(rejections(cluster))
    planner.stop()
    wait_for_kafka(lambda: cluster.rewind(topic) or cluster.lag(topic) > 0, "the group to be rewound")
    cluster.start(planner)
    wait_until_committed(cluster)
    assert (cluster.stats(), ok(cluster.api.get("/schedules")), len(rejections(cluster))) == before

    topics = Topics(cluster.settings)
    old = topics.ensure_blocking(topic, INTAKE_RETENTION_MS)
    topics.admin.delete_topics([topic])[topic].result()
    wait_for_kafka(lambda: topics.ensure_blocking(topic, INTAKE_RETENTION_MS).id != old.id, "a new topic")
    wait_for_topics(cluster)
    publish(cluster, *good[:3])
    wait_for(lambda: cluster.stats()["total"] == len(good) + 3)


def test_an_offset_is_committed_only_after_redis_has_the_job(new_cluster, own_redis):
    cluster = new_cluster(own_redis.url)
    [planner] = cluster.start(cluster.planner())
    wait_for_topics(cluster)
    # Writes that failed must not count against it.
    ok(cluster.api.put("/tenants/default", json={"max_stored_jobs": 10}))
    own_redis.command("CONFIG", "SET", "maxmemory", 1)

    publish(cluster, *({"job": {"payload": n}} for n in range(10)))

    wait_for(lambda: "intake: Redis" in planner.log)
    planner.stop()  # which commits all that it safely can
    assert cluster.lag(cluster.topic("intake")) == 10
    own_redis.command("CONFIG", "SET", "maxmemory", 0)
    cluster.start(planner)
    wait_until_committed(cluster)
    assert sorted(job["payload"] for job in ok(cluster.api.get("/jobs"))) == list(range(10))
    assert rejections(cluster) == []


class AdmissionWithABug(Admission):
    async def prepare(self, tenant, jobs, defaults=None):
        if {"type": "trips-the-bug"} in (jobs := list(jobs)):
            raise RuntimeError("a bug")
        return await super().prepare(tenant, jobs, defaults)


async def test_a_record_that_trips_a_bug_is_rejected_alone(new_cluster, new_bench):
    cluster = new_cluster()
    store = (await new_bench(namespace=cluster.namespace, kafka_bootstrap=cluster.settings.kafka_bootstrap)).store
    with closing(ConfirmingProducer(store.settings)) as producer:
        intake = Intake(store, AdmissionWithABug(store), Topics(store.settings), producer, Health("planner"))
        running = asyncio.create_task(repeat("intake", intake.run_once, alarm=intake.alarm))
        intake.consumer.start()
        try:
            await asyncio.to_thread(wait_for_topics, cluster)
            publish(cluster, *({"job": {"type": type}} for type in ("before", "trips-the-bug", "after")))
            await asyncio.to_thread(wait_until_committed, cluster)
        finally:
            intake.consumer.stop()
            running.cancel()
            intake.consumer.join(30)

    [(value, error)] = rejections(cluster)
    assert b"trips-the-bug" in value and "its log" in error
    assert (await store.listing.count(["default/default"]))["default/default"].unfinished == 2
