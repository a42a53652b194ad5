import ssl
import sys
from pathlib import Path

import pytest

from tests.cli.local.secure_servers import make_security
from tickwheel import SetupError
from tickwheel.client.kafka_security import security_options


def test_librdkafka_names_become_aiokafka_arguments(tmp_path: Path) -> None:
    files = make_security(tmp_path)
    options = security_options(
        {
            "security.protocol": "sasl_ssl",
            "sasl.mechanisms": "SCRAM-SHA-512",
            "sasl.username": "user",
            "sasl.password": "hush",
            "ssl.ca.pem": files.ca_file.read_text(),
            "ssl.certificate.location": str(files.certificate_file),
            "ssl.key.pem": files.key_file.read_text(),
            "linger.ms": 5,
        }
    )

    context = options.pop("ssl_context")
    assert (len(context.get_ca_certs()), context.check_hostname, context.verify_mode) == (1, True, ssl.CERT_REQUIRED)
    assert options == {
        "security_protocol": "SASL_SSL",
        "sasl_mechanism": "SCRAM-SHA-512",
        "sasl_plain_username": "user",
        "sasl_plain_password": "hush",
    }


@pytest.mark.parametrize(
    ("config", "cause"),
    [
        ({"security.protocol": "TLS"}, "security.protocol must be"),
        ({"security.protocol": "SASL_PLAINTEXT", "sasl.mechanism": "OAUTHBEARER"}, "sasl.mechanism must be"),
        ({"security.protocol": "SASL_PLAINTEXT", "sasl.mechanism": "PLAIN", "sasl.password": "hush"}, "sasl.username"),
        ({"security.protocol": "SSL", "ssl.keystore.location": "keys.p12"}, "ssl.keystore.location"),
        ({"security.protocol": "SSL", "ssl.key.pem": "hush"}, "cannot use the ssl"),
    ],
)
def test_what_cannot_be_translated_is_refused_without_its_secrets(config: dict[str, str], cause: str) -> None:
    with pytest.raises(SetupError, match=cause) as caught:
        security_options(config)
    assert "hush" not in str(caught.value)


def test_gssapi_without_its_library_says_what_to_install(monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setitem(sys.modules, "gssapi", None)
    with pytest.raises(SetupError, match=r"aiokafka\[gssapi\]"):
        security_options({"security.protocol": "SASL_PLAINTEXT", "sasl.mechanism": "GSSAPI"})
