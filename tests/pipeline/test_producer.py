"""librdkafka can report a record as delivered that a new leader refused. Such a report has no offset."""

from contextlib import closing
from types import SimpleNamespace

import pytest
from confluent_kafka import Producer

from tickwheel.errors import Unavailable
from tickwheel.internal.kafka import producer as producers

RECORDS = [(b"a", b"1"), (b"b", b"2")]


def losing_producer(monkeypatch, cluster, losses):
    """A producer that loses its first records of key `a` in that way. Kafka does so about once in twenty new topics."""
    left = iter(range(losses))

    class Losing(Producer):
        def produce(self, topic, value, key, partition, report):
            if key != b"a" or next(left, None) is None:
                return super().produce(topic, value, key, partition, report)
            report(None, SimpleNamespace(key=lambda: key, partition=lambda: partition, offset=lambda: None))

    monkeypatch.setattr(producers, "Producer", Losing)
    return closing(producers.ConfirmingProducer(cluster.settings))


async def test_a_record_that_was_reported_with_no_offset_is_sent_again(new_cluster, monkeypatch):
    cluster, places = new_cluster(partitions=1), {}
    with losing_producer(monkeypatch, cluster, losses=1) as producer:
        await producer.send(cluster.topic("events"), 3_600_000, RECORDS, places=places)
    stored = {(each.partition(), each.offset()): each.key() for each in cluster.records(cluster.topic("events"))}
    assert {key: stored[place] for key, place in places.items()} == {b"a": b"a", b"b": b"b"}


async def test_a_record_that_never_gets_an_offset_is_not_confirmed(new_cluster, monkeypatch):
    cluster = new_cluster(partitions=1)
    with losing_producer(monkeypatch, cluster, losses=100) as producer, pytest.raises(Unavailable, match="say where"):
        await producer.send(cluster.topic("events"), 3_600_000, RECORDS)
