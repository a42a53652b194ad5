"""Redis and Kafka that demand TLS and a login, for any test that needs them."""

from pathlib import Path

import trustme
from cryptography.hazmat.primitives import serialization

from tests.harness.steady import STEADY_KAFKA
from tickwheel_cli.local import KafkaCluster, RedisServer, Security


def make_security(directory: Path) -> Security:
    """Issue a certificate for 127.0.0.1 from a new authority, and write the PEM files into `directory`."""
    directory.mkdir(parents=True, exist_ok=True)
    security = Security(
        ca_file=directory / "ca.pem",
        certificate_file=directory / "certificate.pem",
        key_file=directory / "key.pem",
        username="scheduler",
        password="p@ss/word",  # needs quoting in a URL
    )
    authority = trustme.CA()
    issued = authority.issue_cert("127.0.0.1", "localhost")
    authority.cert_pem.write_to_path(security.ca_file)
    issued.cert_chain_pems[0].write_to_path(security.certificate_file)
    # Kafka reads only PKCS #8, which trustme does not write.
    key = serialization.load_pem_private_key(issued.private_key_pem.bytes(), password=None)
    security.key_file.write_bytes(
        key.private_bytes(serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    )
    return security


def secure_redis(directory: Path) -> RedisServer:
    """Return an unstarted Redis. Its `url` carries the ACL user, the password and the authority's file."""
    return RedisServer(directory / "redis", security=make_security(directory / "redis-tls"))


def secure_kafka(directory: Path) -> KafkaCluster:
    """Return an unstarted Kafka. Clients need its `client_config("PLAIN")` or `client_config("SCRAM-SHA-256")`."""
    return KafkaCluster(directory / "kafka", options=STEADY_KAFKA, security=make_security(directory / "kafka-tls"))
