"""The three services as real processes, in a namespace of their own."""

import asyncio
import json
import os
import secrets
import signal
import ssl
import sys
from contextlib import suppress
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import httpx
import psutil
from confluent_kafka import Consumer, KafkaError, KafkaException, Producer, TopicPartition
from prometheus_client.parser import text_string_to_metric_families

from tests.harness.forked import Forked
from tests.harness.waiting import PATIENCE, wait_for
from tickwheel.internal.model.settings import Settings
from tickwheel.internal.store import Store
from tickwheel_cli.local import Child, free_port
from tickwheel_cli.local.ports import is_listening

ADMIN_KEY = "test-admin-key-0123456789"
ROOT = Path(__file__).parents[2]
ENDED = ("completed", "deadletter", "cancelled", "skipped")
_TICKWHEEL = [sys.executable, "-m", "tickwheel_cli"]
# The tests speak plain HTTP, and a client that is given no context spends its start on reading certificates.
NO_CERTIFICATES = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
_probe = httpx.Client(trust_env=False, timeout=PATIENCE, verify=NO_CERTIFICATES)


def new_namespace():
    return f"t{secrets.token_hex(4)}"


class Service(Child):
    def __init__(self, role, arguments, env, cwd, directory, wrapper=()):
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        command = [*wrapper, *_TICKWHEEL, role, *map(str, arguments), "--port", str(self.port)]
        super().__init__(role, command, env=env, cwd=cwd, log_path=directory / f"{role}-{self.port}.log")

    def start(self):
        if not self._can_be_forked():
            super().start()
        elif not self.running:
            self._process = Forked(self.command[len(_TICKWHEEL) :], self.env, self.cwd, self.log_path)

    def _can_be_forked(self):
        """Not with a wrapper, a path of its own, or --processes, which repeats the interpreter's command line."""
        is_plain = self.command[: len(_TICKWHEEL)] == _TICKWHEEL and self.env["PYTHONPATH"] == str(ROOT)
        return is_plain and "--processes" not in self.command and sys.platform == "linux"  # macOS forks unsafely

    def stop(self, timeout=PATIENCE):
        super().stop(timeout)

    def is_ready(self):
        try:
            return _probe.get(f"{self.url}/health/ready").status_code == 200
        except httpx.TransportError:
            return False

    def wait_until_ready(self):
        self.wait_until(lambda: is_listening(self.port) and self.is_ready(), PATIENCE)

    def metric(self, name, **labels):
        """The sum of the samples that have these labels."""
        families = text_string_to_metric_families(_probe.get(f"{self.url}/metrics").text)
        samples = (sample for family in families for sample in family.samples if sample.name == name)
        return sum(sample.value for sample in samples if labels.items() <= sample.labels.items())

    @property
    def log(self):
        return self.log_path.read_text(errors="replace")


def kill_with_descendants(child):
    """An executor's guard would otherwise start a program to hand on its jobs, which nobody is waiting for."""
    if child.running:
        child.signal(signal.SIGSTOP)
        with suppress(psutil.Error):
            for process in psutil.Process(child.pid).children(recursive=True):
                with suppress(psutil.Error):
                    process.kill()
    child.kill()


class Cluster:
    """`planner()`, `dispatcher()` and `executor()` describe a service, and `start` runs them until they are ready.

    `api` is an HTTP client for the first planner's /api/v1, with the admin key.
    """

    def __init__(self, redis_url, kafka_bootstrap, directory, **settings):
        self.directory = directory
        self.services = []
        self.tenant = "default"
        self._ledgers = {}
        settings = {
            "redis_url": redis_url,
            "kafka_bootstrap": kafka_bootstrap,
            "namespace": new_namespace(),
            "admin_key": ADMIN_KEY,
            "shards": 4,
            "partitions": 4,
            **settings,
        }
        self.env = {**os.environ, **_variables(settings), "PYTHONPATH": str(ROOT), "LEDGER": str(directory)}
        self.settings = Settings.from_env(self.env)
        self.namespace = self.settings.namespace
        self.url = self.api = None

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for service in self.services:
            kill_with_descendants(service)
            if service.log_path.exists():
                print(f"--- {service.log_path.name}\n{service.log_tail(30)}")
        if self.api:
            self.api.close()

    def planner(self, *arguments, **options):
        planner = self._service("planner", arguments, **options)
        if self.url is None:
            self.url, self.api = planner.url, self.http(ADMIN_KEY, planner)
            self.env |= {"TICKWHEEL_URL": self.url, "TICKWHEEL_API_KEY": ADMIN_KEY}
        return planner

    def grpc_planner(self, *arguments, **options):
        """A planner that also listens on `grpc_address`."""
        port = free_port()
        self.grpc_address = f"127.0.0.1:{port}"
        return self.planner("--grpc-port", port, *arguments, **options)

    def dispatcher(self, *arguments, **options):
        return self._service("dispatcher", arguments, **options)

    def executor(self, *arguments, app="tests.harness.app:app", **options):
        return self._service("executor", ("--app", app, *arguments) if app else arguments, **options)

    def start(self, *services):
        for service in services:
            service.start()
        for service in services:
            service.wait_until_ready()
        return services

    def named(self, role):
        return [service for service in self.services if service.name == role]

    def http(self, key, planner=None):
        url = planner.url if planner else self.url
        return httpx.Client(
            base_url=f"{url}/api/v1",
            headers={"Authorization": f"Bearer {key}"},
            timeout=PATIENCE,
            trust_env=False,
            verify=NO_CERTIFICATES,
        )

    def new_tenant(self, role="write", **quotas):
        """A fresh tenant's name, and a key of it."""
        name = f"team-{secrets.token_hex(3)}"
        self.api.post("/tenants", json={"name": name, **quotas}).raise_for_status()
        return name, self.api.post(f"/tenants/{name}/api-keys", json={"role": role}).json()["key"]

    def submit(self, type, payload=None, **fields):
        reply = self.api.post("/jobs", json={"type": type, "payload": payload, **fields})
        assert reply.status_code in (200, 201), reply.text
        return reply.json()["id"]

    def submit_many(self, jobs):
        jobs, ids = list(jobs), []
        for first in range(0, len(jobs), 10_000):
            reply = self.api.post("/jobs/bulk", json={"jobs": jobs[first : first + 10_000]})
            assert reply.status_code == 200 and not reply.json()["failed"], reply.text[:500]
            ids += [each["job_id"] for each in reply.json()["succeeded"]]
        return ids

    def job(self, id):
        return self.api.get(f"/jobs/{id}").raise_for_status().json()

    def wait(self, id, *statuses, seconds=PATIENCE):
        """The job, once it has one of the statuses; by default, once it has ended."""
        statuses = statuses or ENDED
        return wait_for(
            lambda: (job := self.job(id))["status"] in statuses and job, seconds, f"job {id} to be {statuses}"
        )

    def stats(self, **filters):
        return self.api.get("/jobs/stats", params=filters).raise_for_status().json()

    def members(self, group):
        """What each living service of a role says about itself."""

        async def read():
            store = Store(self.settings)
            try:
                return await store.members.alive(group)
            finally:
                await store.close()

        return asyncio.run(read())

    def ledger(self, what="start"):
        """What the handlers of `tests.harness.app` have noted, oldest first."""
        for file in self.directory.glob("ledger-*"):
            # Tests poll this, so each line is parsed only once.
            known = self._ledgers.setdefault(file, [])
            known += [SimpleNamespace(**json.loads(line)) for line in file.read_text().split("\n")[len(known) : -1]]
        notes = (note for known in self._ledgers.values() for note in known)
        return sorted((note for note in notes if what in (None, note.what)), key=lambda note: note.at)

    def topic(self, suffix=None):
        return f"{self.namespace}.{suffix or f'jobs.{self.tenant}.default'}"

    def produce(self, topic, values, partition=-1):
        producer = Producer(self._kafka_properties())
        for value in values:
            producer.produce(
                topic, value if isinstance(value, bytes | None) else json.dumps(value), partition=partition
            )
        assert producer.flush(PATIENCE) == 0

    def records(self, topic):
        """Everything that a topic holds now."""
        consumer, found = Consumer(self._kafka_properties(topic + ".reader")), []
        try:
            ends = _ends(consumer, topic)
            consumer.assign([TopicPartition(topic, partition, 0) for partition in ends])
            wait_for(lambda: found.extend(consumer.consume(10_000, 0.05)) or len(found) >= sum(ends.values()))
        finally:
            consumer.close()
        return found

    def events(self):
        return [json.loads(record.value()) for record in self.records(self.topic("events"))]

    def lag(self, topic):
        """How many of a topic's records its group has not committed."""
        consumer = Consumer(self._kafka_properties(topic))
        try:
            ends = _ends(consumer, topic)
            committed = consumer.committed([TopicPartition(topic, partition) for partition in ends], PATIENCE)
            return sum(ends[each.partition] - max(0, each.offset) for each in committed)
        finally:
            consumer.close()

    def rewind(self, topic):
        """Reset the offsets of a topic's group, which must have no members."""
        consumer = Consumer(self._kafka_properties(topic))
        try:
            consumer.commit(
                offsets=[TopicPartition(topic, each, 0) for each in _ends(consumer, topic)], asynchronous=False
            )
        finally:
            consumer.close()

    def _kafka_properties(self, group=None):
        properties = {"bootstrap.servers": self.settings.kafka_bootstrap, "log_level": 2, **self.settings.kafka_config}
        properties["allow.auto.create.topics"] = False
        return properties | ({"group.id": group, "enable.auto.commit": False, "fetch.wait.max.ms": 20} if group else {})

    def _service(self, role, arguments, cwd=None, env=None, wrapper=(), **settings):
        env = self.env | _variables(settings) | (env or {})
        self.services.append(Service(role, arguments, env, cwd or self.directory, self.directory, wrapper))
        return self.services[-1]


class TenantCluster(Cluster):
    """A fresh tenant of a running cluster. Its `api`, its executors and its ledger see no other tenant's jobs."""

    def __init__(self, shared, directory):
        self.directory = directory
        self.services = []
        self.tenant, key = shared.new_tenant()
        self._ledgers = {}
        self.env = shared.env | {"LEDGER": str(directory)}
        self.settings, self.namespace, self.url = shared.settings, shared.namespace, shared.url
        self.api = self.http(key)

    def executor(self, *arguments, **options):
        return super().executor("--tenant", self.tenant, *arguments, **options)


def _variables(settings):
    return {
        f"TICKWHEEL_{name.upper()}": json.dumps(value) if isinstance(value, dict) else str(value)
        for name, value in settings.items()
    }


def _ends(consumer, topic):
    def end_of(partition):
        try:
            return consumer.get_watermark_offsets(TopicPartition(topic, partition), PATIENCE)
        except KafkaException as error:
            # Metadata names a new partition a moment before its broker leads it.
            if error.args[0].code() != KafkaError.NOT_LEADER_FOR_PARTITION:
                raise

    partitions = consumer.list_topics(topic, PATIENCE).topics[topic].partitions
    return {each: wait_for(partial(end_of, each))[1] for each in partitions}
