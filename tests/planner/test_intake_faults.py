"""The intake, when Kafka loses records or refuses the rejected topic."""

import asyncio
import json
import time
from contextlib import asynccontextmanager, closing
from dataclasses import replace

import pytest
from confluent_kafka import Consumer, Producer, TopicPartition
from confluent_kafka.admin import NewTopic
from prometheus_client import REGISTRY

from tests.harness import PATIENCE
from tests.planner.test_intake import publish, rejections, wait_for_kafka, wait_until_committed
from tickwheel.internal.kafka.producer import ConfirmingProducer
from tickwheel.internal.kafka.topics import Topic, Topics
from tickwheel.internal.runtime.health import Health
from tickwheel.internal.runtime.loops import repeat
from tickwheel_cli.doctor.kafka_checks import examine_kafka
from tickwheel_planner.admission import Admission
from tickwheel_planner.intake import Intake

START_MS = int(time.time() * 1000)


class TopicsWithOneId(Topics):
    """A topic that is made again then looks like one that lost records, which a shared broker cannot be made to do."""

    def ensure_blocking(self, name, retention_ms):
        return Topic("same", super().ensure_blocking(name, retention_ms).partitions)


@pytest.fixture
async def scene(new_cluster, new_bench):
    cluster = new_cluster(partitions=1)
    bench = await new_bench(namespace=cluster.namespace, kafka_bootstrap=cluster.settings.kafka_bootstrap, partitions=1)
    return cluster, bench.store


@asynccontextmanager
async def following(store, topics=Topics, **producer_settings):
    health = Health("planner")
    with closing(ConfirmingProducer(replace(store.settings, **producer_settings))) as producer:
        intake = Intake(store, Admission(store), topics(store.settings), producer, health)
        running = asyncio.create_task(repeat("intake", intake.run_once, alarm=intake.alarm))
        intake.consumer.start()
        try:
            yield health
            assert not running.done()
        finally:
            intake.consumer.stop()
            running.cancel()
            intake.consumer.join(PATIENCE)


async def jobs_in(store, at_least=0):
    async with asyncio.timeout(PATIENCE):
        while (count := (await store.listing.count(["default/default"]))["default/default"].unfinished) < at_least:
            await asyncio.sleep(0.02)
    return count


def make_topic(cluster, suffix, **config):
    admin, name = Topics(cluster.settings).admin, cluster.topic(suffix)
    if name in admin.list_topics(timeout=PATIENCE).topics:
        admin.delete_topics([name])[name].result()
    wait_for_kafka(lambda: admin.create_topics([NewTopic(name, 1, config=config)])[name].result() is None, name)
    wait_for_kafka(lambda: name in admin.list_topics(timeout=PATIENCE).topics, name)
    wait_for_kafka(lambda: cluster.lag(name) == 0, "its leader")


def write_log(cluster, stamps, committed):
    """Replace the intake by one job for each timestamp, with its group at `committed`."""
    make_topic(cluster, "intake")
    name, servers = cluster.topic("intake"), {"bootstrap.servers": cluster.settings.kafka_bootstrap}
    producer = Producer(servers)
    producer.list_topics(name, PATIENCE)
    for stamp in stamps:
        producer.produce(name, json.dumps({"job": {"payload": stamp}}), timestamp=stamp)
    assert producer.flush(PATIENCE) == 0
    with closing(Consumer(servers | {"group.id": name})) as group:
        wait_for_kafka(lambda: group.commit(offsets=[TopicPartition(name, 0, committed)], asynchronous=False), "commit")


async def follow_log(scene, stamps, committed, expected, topics=TopicsWithOneId):
    cluster, store = scene
    write_log(cluster, stamps, committed)
    async with following(store, topics):
        await jobs_in(store, expected)
        await asyncio.to_thread(wait_until_committed, cluster)
    assert await jobs_in(store) == expected


def stamps(first, count):
    return [START_MS + first + n for n in range(count)]


async def test_records_that_take_the_offsets_of_lost_ones_become_jobs_and_replays_do_not(scene):
    old = stamps(0, 25)
    await follow_log(scene, old, committed=0, expected=25)

    refilled = old[:5] + stamps(1000, 30)
    await follow_log(scene, refilled, committed=25, expected=55)
    await follow_log(scene, refilled, committed=0, expected=55)

    # The log is as long as it was, so the group is sent nothing.
    await follow_log(scene, refilled[:3] + [refilled[-1] + 1] * 32, committed=35, expected=87)


async def test_a_late_timestamp_on_a_record_that_was_never_read_is_not_taken_for_a_loss(scene):
    first, second, late = stamps(0, 3)
    await follow_log(scene, [late, first], committed=1, expected=1)
    await follow_log(scene, [late, first, second], committed=1, expected=2)


async def test_a_topic_that_was_made_again_is_read_from_its_start_whatever_its_group_says(scene):
    await follow_log(scene, stamps(0, 3), committed=0, expected=3, topics=Topics)
    await follow_log(scene, stamps(0, 5), committed=3, expected=8, topics=Topics)


def warnings_of(health):
    return " ".join(json.loads(health.answer("/health", {}).body)["warnings"])


def doctor_on_intake(cluster):
    [finding] = [each for each in examine_kafka(cluster.settings) if each.check == "intake"]
    return finding


async def test_good_records_pass_while_the_rejected_topic_cannot_be_made(scene, caplog):
    cluster, store = scene
    make_topic(cluster, "intake")
    publish(cluster, {"job": {}}, b"junk", {"job": {}})
    before = REGISTRY.get_sample_value("tickwheel_intake_uncopied_total")

    async with following(store, replication=9) as health:
        await asyncio.to_thread(wait_until_committed, cluster)

    assert await jobs_in(store) == 2
    assert "intake.rejected" in warnings_of(health) and "TICKWHEEL_REPLICATION" in warnings_of(health)
    assert f"{cluster.topic('intake')}[0]@1, and could keep no copy: not valid JSON" in caplog.text
    assert REGISTRY.get_sample_value("tickwheel_intake_uncopied_total") == before + 1
    assert doctor_on_intake(cluster).level == "danger"


async def test_a_record_too_large_for_the_rejected_topic_is_cut_to_fit_and_its_neighbours_are_not(scene):
    cluster, store = scene
    make_topic(cluster, "intake")
    make_topic(cluster, "intake.rejected", **{"max.message.bytes": "2000"})
    publish(cluster, b"x" * 100_000, b"y" * 900, {"job": {}})

    async with following(store) as health:
        await asyncio.to_thread(wait_until_committed, cluster)

    assert await jobs_in(store) == 1
    assert sorted(value for value, _ in rejections(cluster)) == [b"x" * 500, b"y" * 900]
    assert "max.message.bytes" in warnings_of(health) and "2,000 bytes" in doctor_on_intake(cluster).found
