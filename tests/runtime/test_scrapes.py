"""/metrics: its key, and its formats."""

import socket

import httpx
import pytest
from prometheus_client.openmetrics.parser import text_string_to_metric_families as read_openmetrics

from tests.harness.cluster import NO_CERTIFICATES
from tickwheel.internal.runtime.health import Health
from tickwheel.internal.runtime.health_server import serve_health

OPENMETRICS = "application/openmetrics-text"


@pytest.mark.parametrize(
    ("accept", "content_type"),
    [
        ("", "text/plain; version=0.0.4"),
        ("*/*", "text/plain; version=0.0.4"),
        ("text/plain;version=1.0.0", "text/plain; version=1.0.0"),
        (f"text/plain;version=0.0.4,{OPENMETRICS};version=1.0.0;q=0.5", "text/plain; version=0.0.4"),
        (f"text/plain;version=0.0.4;q=0.5, {OPENMETRICS}; version=1.0.0", f"{OPENMETRICS}; version=1.0.0"),
        (f"{OPENMETRICS};version=9.0.0,text/plain;version=1.0.0;q=0.1", "text/plain; version=1.0.0"),
        (f"{OPENMETRICS};q=0,application/json;q=x", "text/plain; version=0.0.4"),
    ],
)
def test_the_format_is_the_one_that_is_preferred(accept, content_type):
    answer = Health("planner").answer("/metrics", {"accept": accept})
    assert answer.content_type.startswith(content_type)
    assert answer.body.endswith(b"# EOF\n") == content_type.startswith(OPENMETRICS)


def test_a_key_closes_metrics_and_leaves_health_open():
    with (
        socket.create_server(("127.0.0.1", 0)) as listener,
        serve_health(Health("dispatcher", "sesame").answer, listener),
        httpx.Client(
            base_url=f"http://127.0.0.1:{listener.getsockname()[1]}", trust_env=False, verify=NO_CERTIFICATES
        ) as http,
    ):
        for wrong in (b"", b"Bearer", b"Bearer sesam", b"Basic sesame", b"Bearer s\xe9same"):
            reply = http.get("/metrics", headers={"Authorization": wrong})
            assert (reply.status_code, reply.headers["WWW-Authenticate"]) == (401, "Bearer")
            assert "TICKWHEEL_METRICS_KEY" in reply.json()["message"]
        assert http.get("/metrics", headers={"Authorization": "Bearer sesame"}).status_code == 200
        assert http.get("/health/live").status_code == 200


def test_every_service_writes_valid_openmetrics(cluster):
    cluster.wait(cluster.submit("noop"))
    for service in cluster.services:
        reply = httpx.get(f"{service.url}/metrics", headers={"Accept": OPENMETRICS}, trust_env=False, timeout=60)
        assert "tickwheel_ready" in {family.name for family in read_openmetrics(reply.text)}
