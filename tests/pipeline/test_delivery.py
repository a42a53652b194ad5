"""Kafka as the delivery path, with two dispatchers and two executors."""

from confluent_kafka.admin import AdminClient, NewTopic

from tests.harness import PATIENCE, wait_for
from tests.pipeline.helpers import (
    LATE_RESCUE_APP,
    assert_each_ran_once_and_none_early,
    in_seconds,
    wait_until_completed,
    wait_until_partitions_are_shared,
    wait_until_shards_are_shared,
)


def start_two_of_each(cluster, *executor_arguments):
    executors = [cluster.executor(*executor_arguments, app=LATE_RESCUE_APP) for _ in range(2)]
    cluster.start(cluster.planner(), cluster.dispatcher(), cluster.dispatcher(), *executors)
    wait_until_partitions_are_shared(cluster, 2)
    wait_until_shards_are_shared(cluster, "dispatcher", 2)
    return executors


def test_100_000_jobs_each_run_once_through_kafka_and_a_replay_reruns_none(new_cluster):
    cluster = new_cluster(shards=16, partitions=16)
    executors, ids = start_two_of_each(cluster), []

    for _ in range(10):
        due = in_seconds(2)
        ids += cluster.submit_many({"type": "noop", "scheduled_at": due} for _ in range(10_000))
    wait_until_completed(cluster, 100_000, seconds=3 * PATIENCE)

    assert sum(each.metric("tickwheel_claims_total", via="kafka") for each in executors) >= 95_000
    assert all(each.metric("tickwheel_dispatched_total") > 25_000 for each in cluster.named("dispatcher"))
    wait_for(lambda: cluster.lag(cluster.topic()) == 0, what="offsets to be committed")

    for executor in executors:
        executor.stop()
    cluster.rewind(cluster.topic())
    replayed = cluster.lag(cluster.topic())
    assert replayed >= 95_000
    [replayer] = cluster.start(cluster.executor())
    wait_for(lambda: replayer.metric("tickwheel_records_dropped_total") == replayed)

    assert_each_ran_once_and_none_early(cluster, ids)


def test_slow_jobs_occupy_both_executors_and_hold_back_no_offset_and_junk_is_passed_over(new_cluster):
    cluster = new_cluster()
    executors = start_two_of_each(cluster, "--concurrency", 300)

    ids = cluster.submit_many([{"type": "hold", "payload": "go"}] * 300)
    wait_for(lambda: len(cluster.ledger()) == 300)
    assert all(each.metric("tickwheel_claims_total", via="kafka") > 100 for each in executors)

    genuine = cluster.records(cluster.topic())[0].value()
    junk = [
        b"\xff\xfe",
        None,
        b"[]",
        b'{"v":1}',
        genuine.replace(b'"v":1', b'"v":2'),
        genuine.replace(b"-8", b"-8z", 1),
    ]
    cluster.produce(cluster.topic(), junk)
    wait_for(lambda: sum(each.metric("tickwheel_records_undecodable_total") for each in executors) == len(junk))
    wait_for(lambda: cluster.lag(cluster.topic()) == 0, what="offsets to be committed while the jobs still run")
    assert any("its format is 2, and this release reads 1" in each.log for each in executors)

    (cluster.directory / "go").touch()
    ids += cluster.submit_many({"type": "noop", "key": f"key-{n % 5}"} for n in range(50))
    wait_until_completed(cluster, 350)
    assert_each_ran_once_and_none_early(cluster, ids)
    keyed = {(record.key(), record.partition()) for record in cluster.records(cluster.topic()) if record.key()}
    assert len(keyed) == 5, "one key always maps to one partition"


def test_a_topic_that_kafka_refuses_holds_back_no_other_queue_and_loses_no_job(new_cluster, kafka):
    cluster = new_cluster(shards=1)
    admin = AdminClient({"bootstrap.servers": kafka.bootstrap})
    tiny = NewTopic(cluster.topic("jobs.default.tiny"), 1, config={"max.message.bytes": "100"})
    admin.create_topics([tiny])[tiny.topic].result()
    _, dispatcher, executor = cluster.start(cluster.planner(), cluster.dispatcher(), cluster.executor())

    cluster.submit_many([{"type": "noop", "queue_name": "tiny", "payload": "x" * 200}] * 1500)
    wait_for(lambda: "leaving jobs to rescue" in dispatcher.log)
    cluster.submit_many([{"type": "noop"}] * 30)
    wait_for(lambda: dispatcher.metric("tickwheel_dispatched_total") == 30)
    wait_until_completed(cluster, 30)

    executor.stop()
    cluster.start(cluster.executor("--queue", "tiny"))
    wait_until_completed(cluster, 1530)
