"""Client properties common to every Kafka client of the services."""

import logging
import time
from collections.abc import Callable, Mapping
from typing import Any, TypeVar

from confluent_kafka import KafkaError, KafkaException

from tickwheel.errors import SetupError
from tickwheel.internal.model.settings import Settings

log = logging.getLogger(__name__)
Made = TypeVar("Made")

_QUIET_SECONDS = 30
_last_logged: dict[int, float] = {}


def make_client(
    kind: Callable[[dict[str, Any]], Made], settings: Settings, tuning: Mapping[str, Any], **fixed: Any
) -> Made:
    """Make a client. The user's properties may override `tuning`, but not `fixed`, which guarantees depend on."""
    if not settings.kafka_bootstrap:
        raise SetupError("set TICKWHEEL_KAFKA_BOOTSTRAP, or run `tickwheel up`, which starts a Kafka of its own")
    properties = client_properties(settings, tuning, **fixed) | {"error_cb": _log_error}
    try:
        return kind(properties)
    except (KafkaException, TypeError, ValueError) as error:
        cause = error.args[0].str() if isinstance(error, KafkaException) else str(error)
        raise SetupError(f"TICKWHEEL_KAFKA_CONFIG was refused: {without_secrets(cause, settings)}") from None


def client_properties(settings: Settings, tuning: Mapping[str, Any], **fixed: Any) -> dict[str, Any]:
    return {
        "client.id": "tickwheel",
        "reconnect.backoff.max.ms": 1000,
        "socket.nagle.disable": True,
        "socket.keepalive.enable": True,
        # Errors arrive at error_cb; librdkafka's own log would repeat them, unformatted.
        "log_level": 2,
        **tuning,
        **settings.kafka_config,
        **{name.replace("_", "."): value for name, value in fixed.items()},
        "bootstrap.servers": settings.kafka_bootstrap,
    }


def without_secrets(text: str, settings: Settings) -> str:
    for name, value in settings.kafka_config.items():
        if value and any(word in name for word in ("password", "secret", "key.pem", "jaas", "oauthbearer.config")):
            text = text.replace(str(value), "***")
    return text


def largest_record(settings: Settings) -> int:
    """Return the size in bytes that fits a payload, its tags and the rest of a record."""
    return max(1_048_588, settings.max_payload_bytes * 2 + 65_536)


def _log_error(error: KafkaError) -> None:
    # Only this callback can tell a wrong password from an outage, so its errors are logged.
    if time.monotonic() - _last_logged.get(error.code(), -_QUIET_SECONDS) >= _QUIET_SECONDS:
        _last_logged[error.code()] = time.monotonic()
        log.warning("Kafka: %s", error.str())
