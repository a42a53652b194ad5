"""The settings of an embedded Kafka broker and of its JVM."""

from pathlib import Path
from typing import Literal

from tickwheel_cli.local.security import Security

Profile = Literal["small", "full"]

JVM_OPTIONS: dict[Profile, list[str]] = {
    # This profile starts quickly and uses little memory, for tests.
    "small": ["-Xms256m", "-Xmx1g", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1"],
    # These are the options of Apache's own start script. `tickwheel up` and the benchmarks both use them.
    "full": ["-Xms1g", "-Xmx1g", "-XX:+UseG1GC", "-XX:MaxGCPauseMillis=20", "-XX:InitiatingHeapOccupancyPercent=35"],
}

# The root logger is terse because Kafka logs several lines for each partition that it touches.
LOGGING = {
    "appender.out.type": "Console",
    "appender.out.name": "out",
    "appender.out.layout.type": "PatternLayout",
    "appender.out.layout.pattern": "%d %p %c{1}: %m%n",
    "rootLogger.level": "warn",
    "rootLogger.appenderRef.out.ref": "out",
    "logger.lifecycle.name": "kafka.server.KafkaRaftServer",
    "logger.lifecycle.level": "info",
}

QUICK_TIMERS = {
    "group.initial.rebalance.delay.ms": "0",
    "group.min.session.timeout.ms": "1000",
    # A killed broker keeps its partitions, and cannot register again, until its session has expired.
    "broker.heartbeat.interval.ms": "500",
    "broker.session.timeout.ms": "3000",
}


def cluster_settings(brokers: int) -> dict[str, str]:
    """Return the settings that all the brokers of a cluster share."""
    replicas = str(min(brokers, 3))
    in_sync_replicas = "2" if brokers >= 3 else "1"
    return {
        "process.roles": "broker,controller",
        "controller.listener.names": "CONTROLLER",
        "inter.broker.listener.name": "BROKER",
        "listener.security.protocol.map": "BROKER:PLAINTEXT,CONTROLLER:PLAINTEXT",
        "auto.create.topics.enable": "false",
        "default.replication.factor": replicas,
        "min.insync.replicas": in_sync_replicas,
        "offsets.topic.replication.factor": replicas,
        "offsets.topic.num.partitions": "1",
        "transaction.state.log.replication.factor": replicas,
        "transaction.state.log.min.isr": in_sync_replicas,
        "log.cleaner.dedupe.buffer.size": str(4 * 1024 * 1024),
    }


def security_settings(security: Security, keystore: Path) -> dict[str, str]:
    """Return the settings that make the brokers' listener demand TLS and either PLAIN or SCRAM-SHA-256."""
    modules = "org.apache.kafka.common.security"
    login = f'required username="{security.username}" password="{security.password}"'
    accepted = f'user_{security.username}="{security.password}"'
    return {
        "listener.security.protocol.map": "BROKER:SASL_SSL,CONTROLLER:PLAINTEXT",
        "ssl.keystore.type": "PEM",
        "ssl.keystore.location": str(keystore),
        "ssl.truststore.type": "PEM",
        "ssl.truststore.location": str(security.ca_file),
        "sasl.enabled.mechanisms": "PLAIN,SCRAM-SHA-256",
        "sasl.mechanism.inter.broker.protocol": "PLAIN",
        "listener.name.broker.plain.sasl.jaas.config": f"{modules}.plain.PlainLoginModule {login} {accepted};",
        "listener.name.broker.scram-sha-256.sasl.jaas.config": f"{modules}.scram.ScramLoginModule {login};",
    }


def write_properties(path: Path, properties: dict[str, str]) -> None:
    """Write a Java properties file that only its owner can read. The format is ASCII with UTF-16 escapes."""
    path.touch(mode=0o600)
    path.write_text("".join(f"{name}={''.join(map(_escaped, value))}\n" for name, value in properties.items()))


def _escaped(character: str) -> str:
    if " " <= character <= "~" and character != "\\":
        return character
    return "".join(f"\\u{unit}" for unit in character.encode("utf-16-be").hex(" ", 2).split())
