"""OpenTelemetry, when it is asked for. This module imports none of it; `provider` does."""

import logging
import os
import sys
from importlib.util import find_spec

log = logging.getLogger(__name__)

# The W3C headers, which are also the fields of a job's body that carry its trace.
TRACE_FIELDS = ("traceparent", "tracestate")


def is_tracing_on() -> bool:
    """Return whether to trace. A collector must be named: the exporter's default address is never used."""
    setting = {name: value.strip().lower() for name, value in os.environ.items() if name.startswith("OTEL_")}.get
    if not (setting("OTEL_EXPORTER_OTLP_ENDPOINT") or setting("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT")):
        return False
    if setting("OTEL_SDK_DISABLED") == "true" or setting("OTEL_TRACES_EXPORTER") == "none":
        return False
    if not _is_installed("opentelemetry.sdk.trace") or not _is_installed("opentelemetry.exporter.otlp.proto.http"):
        # A platform may set the variable for every process, so this is no reason to refuse to start.
        log.warning("an OpenTelemetry collector is named, but tracing takes Tickwheel's 'otel' extra")
        return False
    return True


def current_trace() -> dict[str, str]:
    """Return the current span as W3C headers. A program that has not imported OpenTelemetry has none."""
    headers: dict[str, str] = {}
    trace = sys.modules.get("opentelemetry.trace")
    if trace is not None and trace.get_current_span().get_span_context().is_valid:
        from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

        TraceContextTextMapPropagator().inject(headers)
    return headers


def _is_installed(module: str) -> bool:
    try:
        return find_spec(module) is not None
    except ModuleNotFoundError:
        return False
