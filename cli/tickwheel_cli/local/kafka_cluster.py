"""Embedded Apache Kafka in KRaft mode: every node is both a broker and a controller."""

import secrets
from collections.abc import Mapping
from pathlib import Path

from confluent_kafka import KafkaException
from confluent_kafka.admin import AdminClient

from tickwheel.errors import SetupError
from tickwheel_cli.local.child import Child
from tickwheel_cli.local.java import java_program
from tickwheel_cli.local.kafka_jars import kafka_classpath
from tickwheel_cli.local.kafka_settings import (
    JVM_OPTIONS,
    LOGGING,
    QUICK_TIMERS,
    Profile,
    cluster_settings,
    security_settings,
    write_properties,
)
from tickwheel_cli.local.ports import LOOPBACK, is_listening, remembered_port
from tickwheel_cli.local.security import Security
from tickwheel_cli.local.server import Server

# Recovering large logs after a kill takes minutes.
_READY_SECONDS = 600


class KafkaCluster(Server):
    """Kafka on loopback, with its data in `data_dir`. `options` are broker properties, which override ours.

    It notices a dead broker after three seconds, or with `stock_timers` after Kafka's own nine.
    """

    def __init__(
        self,
        data_dir: str | Path,
        brokers: int = 1,
        profile: Profile = "small",
        options: Mapping[str, str] | None = None,
        *,
        security: Security | None = None,
        stock_timers: bool = False,
    ) -> None:
        self.data_dir = Path(data_dir).absolute()
        self.profile = profile
        self.options = ({} if stock_timers else QUICK_TIMERS) | dict(options or {})
        self.security = security
        self.brokers = [KafkaBroker(self, node_id) for node_id in range(1, brokers + 1)]

    @property
    def children(self) -> list[Child]:
        return [broker.child for broker in self.brokers]

    @property
    def bootstrap(self) -> str:
        return ",".join(broker.address for broker in self.brokers)

    def client_config(self, mechanism: str = "PLAIN") -> dict[str, str]:
        """Return the librdkafka properties that a client needs beside `bootstrap`: none, unless it is secured."""
        if self.security is None:
            return {}
        return {
            "security.protocol": "SASL_SSL",
            "ssl.ca.location": str(self.security.ca_file),
            "sasl.mechanism": mechanism,
            "sasl.username": self.security.username,
            "sasl.password": self.security.password,
        }

    def cluster_id(self) -> str:
        record = self.data_dir / "cluster-id"
        if not record.exists():
            record.write_text(secrets.token_urlsafe(16))
        return record.read_text()

    def launch(self) -> None:
        for broker in self.brokers:
            broker.launch()

    def wait_until_ready(self) -> None:
        for broker in self.brokers:
            broker.wait_until_ready(knowing=self.brokers)


class KafkaBroker(Server):
    """One node of a `KafkaCluster`. It becomes ready only while most of the nodes run: `launch` them all, then wait."""

    def __init__(self, cluster: KafkaCluster, node_id: int) -> None:
        self._cluster = cluster
        self.node_id = node_id
        self.data_dir = cluster.data_dir / f"broker-{node_id}"
        self.port = remembered_port(self.data_dir / "port")
        self.controller_port = remembered_port(self.data_dir / "controller-port")
        self.child = self._java_child("kafka", cluster.profile, "kafka.Kafka", "server.properties")

    @property
    def children(self) -> list[Child]:
        return [self.child]

    @property
    def address(self) -> str:
        return f"{LOOPBACK}:{self.port}"

    def launch(self) -> None:
        if self.child.running:
            return
        write_properties(self.data_dir / "server.properties", self._settings())
        write_properties(self.data_dir / "log4j2.properties", LOGGING)
        if not (self.data_dir / "data" / "meta.properties").exists():
            self._format_storage()
        self.child.start()

    def wait_until_ready(self, knowing: "list[KafkaBroker] | None" = None) -> None:
        """Return once this broker tells clients of itself, and of the other brokers in `knowing`."""
        self.child.wait_until(lambda: is_listening(self.port), _READY_SECONDS)
        admin = AdminClient({"bootstrap.servers": self.address, "log_level": 0, **self._cluster.client_config()})
        expected = {broker.node_id for broker in knowing or [self]}
        self.child.wait_until(lambda: expected <= _live_nodes(admin), _READY_SECONDS)

    def _settings(self) -> dict[str, str]:
        nodes = self._cluster.brokers
        settings = cluster_settings(len(nodes)) | {
            "node.id": str(self.node_id),
            "log.dirs": "data",
            "listeners": f"BROKER://{self.address},CONTROLLER://{LOOPBACK}:{self.controller_port}",
            "advertised.listeners": f"BROKER://{self.address}",
            "controller.quorum.voters": ",".join(f"{node.node_id}@{LOOPBACK}:{node.controller_port}" for node in nodes),
        }
        if security := self._cluster.security:
            keystore = self.data_dir / "keystore.pem"
            keystore.touch(mode=0o600)
            keystore.write_bytes(security.key_file.read_bytes() + security.certificate_file.read_bytes())
            settings |= security_settings(security, keystore)
        return settings | self._cluster.options

    def _format_storage(self) -> None:
        arguments = ["format", "--config=server.properties", f"--cluster-id={self._cluster.cluster_id()}"]
        if security := self._cluster.security:
            arguments += ["--add-scram", f"SCRAM-SHA-256=[name={security.username},password={security.password}]"]
        formatter = self._java_child("kafka's storage tool", "small", "kafka.tools.StorageTool", *arguments)
        formatter.start()
        try:
            if formatter.wait() != 0:
                raise SetupError(formatter.with_log(f"{formatter.name} {formatter.ending}"))
        finally:
            formatter.kill()

    def _java_child(self, name: str, profile: Profile, *main: str) -> Child:
        java = [str(java_program()), *JVM_OPTIONS[profile], "-XX:+ExitOnOutOfMemoryError", "-Djava.awt.headless=true"]
        command = [*java, "-Dlog4j2.configurationFile=log4j2.properties", "-cp", kafka_classpath(), *main]
        return Child(name, command, cwd=self.data_dir, log_path=self.data_dir / "kafka.log")


def _live_nodes(admin: AdminClient) -> set[int]:
    try:
        return set(admin.list_topics(timeout=1).brokers)
    except KafkaException:
        return set()
