from pathlib import Path

import pytest
from confluent_kafka import Producer

from tests.cli.local.helpers import create_topic, send
from tests.harness.steady import STEADY_KAFKA
from tickwheel_cli.local import KafkaCluster


@pytest.mark.heavy
def test_three_brokers_each_hold_a_copy_of_a_topic(tmp_path: Path) -> None:
    with KafkaCluster(tmp_path, brokers=3, options=STEADY_KAFKA) as cluster:
        config = {"bootstrap.servers": cluster.bootstrap}
        create_topic(config, "greetings")
        send(config, "greetings", b"hello")
        [partition] = Producer(config).list_topics(timeout=60).topics["greetings"].partitions.values()
        assert sorted(partition.isrs) == [broker.node_id for broker in cluster.brokers] == [1, 2, 3]
        cluster.kill()  # seconds quicker than a stop
