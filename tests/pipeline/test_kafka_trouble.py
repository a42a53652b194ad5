"""What the fault run found in the use of a Kafka that is partly away."""

import asyncio
from types import SimpleNamespace

from confluent_kafka import KafkaError, KafkaException

from tests.harness import new_namespace
from tickwheel.errors import Unavailable
from tickwheel.internal.kafka.topics import Topics
from tickwheel.internal.model.settings import Settings
from tickwheel.internal.runtime.lifecycle import Lifecycle
from tickwheel.internal.runtime.loops import Complaints
from tickwheel.internal.store.ids import shard_of
from tickwheel.internal.store.jobs.attempts import DROPPED
from tickwheel_dispatcher import forwarder
from tickwheel_dispatcher.bursts import Bursts


async def test_batches_that_time_out_one_after_another_are_sent_again_once(new_bench, monkeypatch):
    monkeypatch.setattr(forwarder, "_RESEND_SECONDS", 0)
    bench, lifecycle, sends = await new_bench(shards=1), Lifecycle("dispatcher"), []

    async def send(_topic, _retention_ms, records, **_):
        sends.append((len(records), verdict := asyncio.get_running_loop().create_future()))
        await verdict

    async def turn():
        await asyncio.sleep(0)
        await shard.run_once()
        await asyncio.sleep(0)

    await bench.store.members.own("dispatcher", [0], "owner", 1000)
    ownership, producer = SimpleNamespace(id="owner", shards={0}), SimpleNamespace(send=send)
    shard = forwarder.Forwarder(0, bench.store, ownership, producer, lifecycle, Complaints("sending"), Bursts())
    for _ in range(3):
        await bench.submit()
        await turn()
    for _, verdict in sends.copy():
        verdict.set_exception(Unavailable("timed out"))
        await turn()
    await lifecycle.cancel_tasks()

    assert [records for records, _ in sends] == [1, 1, 1, 3]


async def test_a_record_and_its_copy_in_one_claim_start_one_attempt(bench):
    await bench.submit()
    [sent] = await bench.dispatch()
    claim = shard_of(sent.id), sent.queue_id, bench.claimer, "lease", [sent.delivery] * 2
    for _ in ("first try", "repeat after a lost reply"):
        assert await bench.store.attempts.claim_delivered(*claim) == {1: DROPPED}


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
