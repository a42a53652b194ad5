import asyncio
import json
import math
import socket

import pytest
from confluent_kafka.admin import AdminClient

from tests.cli.local.helpers import create_topic
from tests.cli.local.secure_servers import secure_kafka
from tests.harness import PATIENCE, new_namespace, wait_for
from tickwheel import InvalidInput, KafkaPublisher, SetupError, TooLarge, Unavailable


@pytest.fixture
async def publisher(cluster, monkeypatch):
    monkeypatch.setenv("TICKWHEEL_KAFKA_BOOTSTRAP", cluster.settings.kafka_bootstrap)
    monkeypatch.setenv("TICKWHEEL_NAMESPACE", cluster.namespace)
    async with KafkaPublisher() as publisher:
        yield publisher


def records_naming(cluster, name):
    return [record for record in cluster.records(cluster.topic("intake")) if name.encode() in (record.value() or b"")]


async def test_published_jobs_of_one_key_run_in_order(publisher, cluster, name):
    await publisher.submit("noop", 0, key=name)
    await publisher.submit_many({"type": "noop", "payload": number, "key": name} for number in range(1, 10))

    def payloads():
        return [note.payload for note in cluster.ledger() if note.key == name]

    wait_for(lambda: len(payloads()) == 10)
    assert payloads() == list(range(10))


async def test_a_schedule_is_published_for_its_tenant_and_deleted(cluster, name):
    tenant, key = cluster.new_tenant()
    publisher = KafkaPublisher(cluster.settings.kafka_bootstrap, namespace=cluster.namespace, tenant=tenant)
    with cluster.http(key) as api:
        async with publisher:
            await publisher.put_schedule(name, type="noop", cron_expression="0 0 1 1 *")
            wait_for(lambda: api.get(f"/schedules/{name}").is_success)
            await publisher.delete_schedule(name)
            wait_for(lambda: api.get(f"/schedules/{name}").status_code == 404)

    keys = [record.key() for record in records_naming(cluster, name)]
    assert keys == [f"{tenant}/{name}".encode()] * 2
    with pytest.raises(SetupError, match="closed"):
        await publisher.submit("noop")


async def test_nothing_invalid_is_sent(publisher, cluster, name):
    with pytest.raises(InvalidInput, match=r"job 1: overlap.*nothing was sent"):
        await publisher.submit_many([{"type": name}, {"type": name, "overlap": "skip"}])
    with pytest.raises(InvalidInput, match="NaN"):
        await publisher.submit(name, math.nan)
    with pytest.raises(TooLarge):
        await publisher.submit(name, "x" * 300_000)
    with pytest.raises(InvalidInput, match="cron_expression"):
        await publisher.put_schedule(name, cron_expression="61 * * * *")
    with pytest.raises(InvalidInput, match="tenant"):
        KafkaPublisher(tenant="Not A Tenant")
    await publisher.submit(name, "x" * 250_000, delay=3600)

    assert [len(json.loads(record.value())["job"]["payload"]) for record in records_naming(cluster, name)] == [250_000]


async def test_a_wrong_namespace_is_refused_by_name_and_makes_no_topic(kafka):
    namespace = new_namespace()
    publisher = KafkaPublisher(kafka.bootstrap, namespace=namespace, timeout=2)
    with pytest.raises(Unavailable, match=f"no topic {namespace}.intake"):
        await publisher.submit("noop")
    await publisher.close()

    topics = AdminClient({"bootstrap.servers": kafka.bootstrap}).list_topics(timeout=PATIENCE).topics
    assert f"{namespace}.intake" not in topics


async def test_a_broker_that_never_answers_is_unavailable():
    with socket.create_server(("127.0.0.1", 0)) as silent:
        publisher = KafkaPublisher(f"127.0.0.1:{silent.getsockname()[1]}", timeout=0.2)
        with pytest.raises(Unavailable, match="Kafka at"):
            await publisher.submit("noop")
        await publisher.close()


@pytest.mark.heavy
async def test_with_tls_and_sasl_and_then_a_dead_broker_every_call_ends(tmp_path):
    with secure_kafka(tmp_path) as kafka:
        config = kafka.client_config("SCRAM-SHA-256")
        create_topic({"bootstrap.servers": kafka.bootstrap, **config}, "tickwheel.intake")
        with pytest.raises(Unavailable, match="SASL") as caught:
            await KafkaPublisher(kafka.bootstrap, config=config | {"sasl.password": "hush"}).submit("noop")
        assert "hush" not in str(caught.value)

        async with KafkaPublisher(kafka.bootstrap, config=config) as publisher:
            await publisher.submit("noop")
            link = await publisher._sender._links.get(None)
            publisher._sender._timeout = link._timeout = 0.3
            kafka.children[0].kill()
            with pytest.raises(Unavailable, match="may or may not arrive"):
                await publisher.submit("noop")

    await asyncio.wait_for(asyncio.gather(*asyncio.all_tasks() - {asyncio.current_task()}, return_exceptions=True), 30)
