"""Making topics on a Kafka that is partly away."""

from confluent_kafka import KafkaError, KafkaException

from tests.harness import new_namespace
from tickwheel.internal.kafka.topics import Topics
from tickwheel.internal.model.settings import Settings


class AdminWhoseControllerDied:
    """As librdkafka is then, until it reads metadata. Three brokers would take too long to start here."""

    def __init__(self, admin):
        self._admin, self._is_stale = admin, True

    def __getattr__(self, name):
        self._is_stale &= name != "list_topics"
        if self._is_stale and name.endswith("_topics"):
            raise KafkaException(KafkaError(KafkaError._TIMED_OUT, "Timed out waiting for controller"))
        return getattr(self._admin, name)


def test_a_topic_is_found_after_the_broker_that_took_admin_requests_has_died(kafka):
    topics, name = Topics(Settings(kafka_bootstrap=kafka.bootstrap, partitions=1)), new_namespace()
    made = topics.ensure_blocking(name, 60_000)
    topics.admin = AdminWhoseControllerDied(topics.admin)
    assert topics.ensure_blocking(name, 60_000) == made
