"""Sending a service's spans to the collector. Import this only once `is_tracing_on` has said so."""

import os
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from opentelemetry.context import Context
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor
from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

from tickwheel import __version__
from tickwheel.internal.runtime.tracing import TRACE_FIELDS

_FLUSH_SECONDS = 2.0


@contextmanager
def exporting_provider(service: str) -> Iterator[TracerProvider]:
    name = os.environ.get("OTEL_SERVICE_NAME") or f"tickwheel-{service}"
    resource = Resource.create({"service.name": name, "service.version": __version__})
    provider = TracerProvider(resource=resource, shutdown_on_exit=False)
    provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
    try:
        yield provider
    finally:
        # The exporter retries a collector that is away for longer than a supervisor waits.
        flushing = threading.Thread(target=provider.shutdown, name="flushing spans", daemon=True)
        flushing.start()
        flushing.join(_FLUSH_SECONDS)


def parent_in(carrier: Mapping[str, Any]) -> Context:
    """Return the trace that a request's headers or a job's body name.

    If they name none, a span in it starts a new one.
    """
    fields = {name: value for name in TRACE_FIELDS if isinstance(value := carrier.get(name), str)}
    return TraceContextTextMapPropagator().extract(fields, Context())
