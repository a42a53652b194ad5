"""Tracing, with the real SDK and a collector on loopback."""

import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import pytest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from opentelemetry.proto.trace.v1.trace_pb2 import Status
from opentelemetry.sdk.trace import TracerProvider

from tests.harness import ADMIN_KEY, Cluster, wait_for
from tickwheel import Client
from tickwheel.internal.runtime.tracing import is_tracing_on
from tickwheel.internal.store.ids import shard_of, shard_prefix

APP = "tests.runtime.traced_app:app"
TRACE_ID, SPAN_ID = "4bf92f3577b34da6a3ce929d0e0e4736", "00f067aa0ba902b7"


class Collector(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Receiver)
        self.url, self.spans = f"http://127.0.0.1:{self.server_port}", []

    def trace(self, trace_id, size):
        """A trace's spans in the order in which they started, once there are so many."""

        def complete():
            spans = [span for span in self.spans.copy() if span.trace_id == trace_id]
            return len(spans) >= size and sorted(spans, key=lambda span: span.started)

        return wait_for(complete, what=f"{size} spans")


class Receiver(BaseHTTPRequestHandler):
    def do_POST(self):
        request = ExportTraceServiceRequest.FromString(self.rfile.read(int(self.headers["Content-Length"])))
        for group in request.resource_spans:
            for span in (span for scope in group.scope_spans for span in scope.spans):
                pairs = [*group.resource.attributes, *span.attributes]
                self.server.spans.append(
                    SimpleNamespace(
                        name=span.name,
                        id=span.span_id.hex(),
                        parent=span.parent_span_id.hex(),
                        trace_id=span.trace_id.hex(),
                        started=span.start_time_unix_nano,
                        status=span.status,
                        attributes={pair.key: pair.value.string_value or pair.value.int_value for pair in pairs},
                    )
                )
        self.send_response(200)
        self.send_header("Content-Length", "0")
        self.end_headers()

    def log_message(self, *_):
        pass


@pytest.fixture(scope="module")
def collector():
    with Collector() as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture(scope="module")
def traced(collector, redis_server, kafka, tmp_path_factory):
    with Cluster(redis_server.url, kafka.bootstrap, tmp_path_factory.mktemp("traced")) as cluster:
        cluster.env |= {"OTEL_EXPORTER_OTLP_ENDPOINT": collector.url, "OTEL_BSP_SCHEDULE_DELAY": "50"}
        cluster.start(cluster.planner(), cluster.dispatcher(), cluster.executor(app=APP))
        yield cluster


def test_one_trace_runs_from_the_client_through_the_planner_to_each_attempt(traced, collector):
    tracer = TracerProvider().get_tracer("shop")
    with Client(traced.url, ADMIN_KEY) as client, tracer.start_as_current_span("checkout") as checkout:
        job_id = client.submit("awaiting", backoff={"kind": "fixed", "delay_seconds": 0.05})

    context = checkout.get_span_context()
    submit, first, first_query, second, second_query = collector.trace(f"{context.trace_id:032x}", 5)

    assert (submit.name, submit.parent) == ("POST /api/v1/jobs", f"{context.span_id:016x}")
    assert submit.attributes["service.name"] == "tickwheel-planner"
    assert submit.attributes["http.response.status_code"] == 201
    assert [(each.name, each.parent) for each in (first, second)] == [("process awaiting", submit.id)] * 2
    assert (first_query.parent, second_query.parent) == (first.id, second.id)
    assert (first.status.code, first.status.message) == (Status.STATUS_CODE_ERROR, "ValueError: not yet")
    assert second.status.code == Status.STATUS_CODE_UNSET
    assert (second.attributes["messaging.message.id"], second.attributes["tickwheel.attempt"]) == (job_id, 2)


def test_a_traceparent_header_reaches_each_handler_thread_of_a_bulk(traced, collector):
    jobs = [{"type": "blocking", "payload": {"n": n}} for n in range(2)]
    reply = traced.api.post("/jobs/bulk", json={"jobs": jobs}, headers={"traceparent": f"00-{TRACE_ID}-{SPAN_ID}-01"})

    submit, *rest = collector.trace(TRACE_ID, 5)

    assert submit.parent == SPAN_ID
    attempts = {span.id for span in rest if span.parent == submit.id}
    assert len(attempts) == 2 and {span.parent for span in rest if span.name == "query"} == attempts
    assert traced.wait(reply.json()["succeeded"][1]["job_id"])["result"] == {"n": 1}


def test_an_unsampled_trace_stays_unsampled_and_a_malformed_one_starts_afresh(traced, collector):
    def run(traceparent):
        reply = traced.api.post("/jobs", json={"type": "blocking"}, headers={"traceparent": traceparent})
        return traced.wait(reply.json()["id"])["id"]

    def attempts(job_id):
        return [span for span in collector.spans.copy() if span.attributes.get("messaging.message.id") == job_id]

    unsampled, malformed = run(f"00-{'a' * 32}-{SPAN_ID}-00"), run('not "a" trace')

    [attempt] = wait_for(lambda: attempts(malformed))
    assert collector.trace(attempt.trace_id, 3)[0].parent == ""
    assert attempts(unsampled) == []


def test_when_off_a_job_stores_no_trace(cluster, redis_server):
    reply = cluster.api.post("/jobs", json={"type": "noop"}, headers={"traceparent": f"00-{TRACE_ID}-{SPAN_ID}-01"})
    job_id = reply.json()["id"]

    prefix = shard_prefix(cluster.namespace, shard_of(job_id), cluster.settings.shards)
    body = redis_server.command("HGET", f"{prefix}bodies", job_id)

    assert "noop" in body and "trace" not in body


def test_when_off_neither_the_client_nor_a_service_imports_the_exporter():
    program = """
import sys
from tickwheel import Client
from tickwheel.internal.runtime.tracing import current_trace
assert current_trace() == {}
assert not [name for name in sys.modules if name.startswith("opentelemetry")]
import tickwheel_planner.service, tickwheel_executor.service
heavy = ("opentelemetry.exporter", "tickwheel.internal.runtime.tracing.")
assert not [name for name in sys.modules if name.startswith(heavy)]
"""
    run = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert run.returncode == 0, run.stderr


@pytest.mark.parametrize(
    ("variables", "is_on"),
    [
        ({}, False),
        ({"OTEL_TRACES_EXPORTER": "otlp", "OTEL_SERVICE_NAME": "shop"}, False),
        ({"OTEL_EXPORTER_OTLP_TRACES_ENDPOINT": "http://127.0.0.1:1/v1/traces"}, True),
        ({"OTEL_EXPORTER_OTLP_ENDPOINT": "http://127.0.0.1:1", "OTEL_SDK_DISABLED": "TRUE"}, False),
        ({"OTEL_EXPORTER_OTLP_ENDPOINT": "http://127.0.0.1:1", "OTEL_TRACES_EXPORTER": "none"}, False),
    ],
)
def test_tracing_is_on_only_when_a_collector_is_named(monkeypatch, variables, is_on):
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    assert is_tracing_on() is is_on
