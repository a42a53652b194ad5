"""Topics that Kafka will not make, and topics that gain partitions."""

import httpx
from confluent_kafka import murmur2
from confluent_kafka.admin import NewPartitions

from tests.harness import wait_for
from tests.pipeline.helpers import LATE_RESCUE_APP, wait_until_completed
from tickwheel.internal.kafka.topics import Topics
from tickwheel_cli.doctor.kafka_checks import examine_kafka


def test_a_queue_whose_topic_cannot_be_made_affects_no_other_and_added_partitions_are_followed(new_cluster):
    cluster = new_cluster(shards=1, partitions=1, replication=3)
    topics = Topics(new_cluster(partitions=1).settings)
    for suffix in (None, "events"):
        topics.ensure_blocking(cluster.topic(suffix), 3_600_000)
    executor = cluster.executor("--queue", "default", "--queue", "new", app=LATE_RESCUE_APP)
    _, dispatcher, _ = cluster.start(cluster.planner(), cluster.dispatcher(), executor)

    _, *ids = cluster.submit_many([{"type": "noop", "queue_name": "new"}, *[{"type": "noop"}] * 20])
    wait_until_completed(cluster, 20)
    [warning] = wait_for(lambda: httpx.get(f"{dispatcher.url}/health", trust_env=False).json()["warnings"])
    assert cluster.topic("jobs.default.new") in warning and "TICKWHEEL_REPLICATION" in warning
    assert any("TICKWHEEL_REPLICATION is 3" in each.found for each in examine_kafka(cluster.settings))
    wait_for(lambda: len([event for event in cluster.events() if event["event"] == "completed"]) == 20)
    assert len(cluster.records(cluster.topic())) == 20

    added = [NewPartitions(cluster.topic(suffix), 3) for suffix in (None, "events")]
    for future in topics.admin.create_partitions(added).values():
        future.result()

    def are_all_used():
        ids.extend(cluster.submit_many([{"type": "noop"}] * 6))
        used = [{each.partition() for each in cluster.records(cluster.topic(suffix))} for suffix in (None, "events")]
        return used == [{0, 1, 2}] * 2

    wait_for(are_all_used)
    wait_until_completed(cluster, len(ids))
    moved = next(id for id in ids if murmur2(id.encode(), 3))
    for id in (moved, ids[-1]):
        wait_for(lambda id=id: cluster.api.get("/audit", params={"job_id": id}).json()["events"])
