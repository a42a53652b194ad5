"""The TLS and SASL properties of TICKWHEEL_KAFKA_CONFIG, translated from librdkafka's names to aiokafka's."""

import ssl
import tempfile
from collections.abc import Mapping
from importlib import import_module
from pathlib import Path
from typing import Any

from tickwheel.errors import SetupError

_PROTOCOLS = ("PLAINTEXT", "SSL", "SASL_PLAINTEXT", "SASL_SSL")
_WITH_PASSWORD = ("PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512")
# These are refused, because ignoring one would connect with less protection than was asked for, or with no identity.
_NO_EQUIVALENT = ("ssl.keystore.location", "ssl.crl.location", "ssl.engine.location")


def security_options(config: Mapping[str, Any]) -> dict[str, Any]:
    """Return arguments for aiokafka. Properties that only tune librdkafka are left out."""
    protocol = str(config.get("security.protocol", "PLAINTEXT")).upper()
    if protocol not in _PROTOCOLS:
        raise _refusal(f"security.protocol must be one of {', '.join(_PROTOCOLS)}")
    options: dict[str, Any] = {"security_protocol": protocol}
    if protocol.endswith("SSL"):
        options["ssl_context"] = _tls_context(config)
    if protocol.startswith("SASL"):
        options |= _sasl_options(config)
    return options


def _sasl_options(config: Mapping[str, Any]) -> dict[str, Any]:
    mechanism = str(config.get("sasl.mechanism") or config.get("sasl.mechanisms") or "GSSAPI").upper()
    if mechanism == "GSSAPI":
        try:
            import_module("gssapi")
        except ImportError:
            raise _refusal(
                'GSSAPI, which is the default sasl.mechanism, needs Kerberos: pip install "aiokafka[gssapi]"'
            ) from None
        service = config.get("sasl.kerberos.service.name", "kafka")
        return {"sasl_mechanism": mechanism, "sasl_kerberos_service_name": service}
    if mechanism not in _WITH_PASSWORD:
        raise _refusal(f"sasl.mechanism must be GSSAPI or one of {', '.join(_WITH_PASSWORD)}")
    if not (config.get("sasl.username") and config.get("sasl.password")):
        raise _refusal(f"{mechanism} needs sasl.username and sasl.password")
    return {
        "sasl_mechanism": mechanism,
        "sasl_plain_username": str(config["sasl.username"]),
        "sasl_plain_password": str(config["sasl.password"]),
    }


def _tls_context(config: Mapping[str, Any]) -> ssl.SSLContext:
    if unsupported := [name for name in _NO_EQUIVALENT if config.get(name)]:
        raise _refusal(f"{unsupported[0]} is not supported; give certificates and keys as PEM")
    try:
        context = _trusting_context(config)
        _load_own_certificate(context, config)
        if ciphers := config.get("ssl.cipher.suites"):
            context.set_ciphers(ciphers)
    except (OSError, ValueError) as error:
        raise _refusal(f"cannot use the ssl.* properties: {error}") from None
    verifies = str(config.get("enable.ssl.certificate.verification", True)).lower() not in ("false", "0")
    context.check_hostname = verifies and config.get("ssl.endpoint.identification.algorithm") != "none"
    if not verifies:
        context.verify_mode = ssl.CERT_NONE
    return context


def _trusting_context(config: Mapping[str, Any]) -> ssl.SSLContext:
    location, text = config.get("ssl.ca.location"), config.get("ssl.ca.pem")
    if not location or location == "probe":
        return ssl.create_default_context(cadata=text)
    if Path(location).is_dir():
        return ssl.create_default_context(capath=location, cadata=text)
    return ssl.create_default_context(cafile=location, cadata=text)


def _load_own_certificate(context: ssl.SSLContext, config: Mapping[str, Any]) -> None:
    parts = [
        Path(location).read_text() if (location := config.get(f"{name}.location")) else config.get(f"{name}.pem")
        for name in ("ssl.key", "ssl.certificate")
    ]
    if any(parts):
        # `ssl` reads a key only from a file. With no password at all, OpenSSL would prompt for one.
        with tempfile.NamedTemporaryFile("w") as file:
            print(*filter(None, parts), sep="\n", file=file, flush=True)
            context.load_cert_chain(file.name, password=config.get("ssl.key.password", ""))


def _refusal(cause: str) -> SetupError:
    return SetupError(f"KafkaPublisher cannot use TICKWHEEL_KAFKA_CONFIG: {cause}")
