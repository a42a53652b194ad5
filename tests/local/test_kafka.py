from pathlib import Path

from confluent_kafka import KafkaError, Producer

from tests.local.helpers import create_topic, eventually, first_value, send
from tests.local.secure_servers import secure_kafka
from tickwheel_cli.local import KafkaCluster


def test_three_brokers_each_hold_a_copy_of_a_topic(tmp_path: Path) -> None:
    with KafkaCluster(tmp_path, brokers=3) as cluster:
        config = {"bootstrap.servers": cluster.bootstrap}
        create_topic(config, "greetings")
        send(config, "greetings", b"hello")
        [partition] = Producer(config).list_topics(timeout=60).topics["greetings"].partitions.values()
        assert sorted(partition.isrs) == [broker.node_id for broker in cluster.brokers] == [1, 2, 3]
        cluster.kill()  # seconds quicker than a stop


def test_secure_kafka_takes_plain_and_scram_and_refuses_a_wrong_password(tmp_path: Path) -> None:
    with secure_kafka(tmp_path) as cluster:
        plain = {"bootstrap.servers": cluster.bootstrap, **cluster.client_config("PLAIN")}
        scram = {"bootstrap.servers": cluster.bootstrap, **cluster.client_config("SCRAM-SHA-256")}
        create_topic(plain, "greetings")
        send(plain, "greetings", b"hello")
        assert first_value(scram, "greetings") == b"hello"

        errors: list[KafkaError] = []
        impostor = Producer({**scram, "sasl.password": "wrong", "error_cb": errors.append, "log_level": 0})

        def is_refused() -> bool:
            impostor.poll(0.05)
            return any(error.code() == KafkaError._AUTHENTICATION for error in errors)

        assert eventually(is_refused)
