"""A span for each attempt, in the trace that submitted its job. Imported only when tracing is on."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass

from opentelemetry import trace

from tickwheel import __version__
from tickwheel.app import App
from tickwheel.internal.model.outcomes import Outcome
from tickwheel.internal.runtime.tracing.provider import exporting_provider, parent_in
from tickwheel.job import Job
from tickwheel_executor.attempt import Attempt
from tickwheel_executor.runners.base import Runner


@contextmanager
def trace_attempts(app: App) -> Iterator["AttemptSpans"]:
    """Spans go through the app's own tracer provider if it has set one, on import or in its lifespan."""
    with ExitStack() as stack:
        if isinstance(trace.get_tracer_provider(), trace.ProxyTracerProvider):
            trace.set_tracer_provider(stack.enter_context(exporting_provider("executor")))
        spans = AttemptSpans(trace.get_tracer("tickwheel", __version__))
        app._arounds.insert(0, spans.make_current)
        yield spans


class AttemptSpans:
    def __init__(self, tracer: trace.Tracer) -> None:
        self._tracer = tracer
        self._open: dict[tuple[str, int], trace.Span] = {}

    def wrap(self, runners: Mapping[str, Runner]) -> dict[str, Runner]:
        return {type: _TracedRunner(runner, self, runner.uses_thread) for type, runner in runners.items()}

    def make_current(self, job: Job) -> Iterator[None]:
        """Wrap a handler as an `around`, so that what it traces in its own task or thread falls under its attempt."""
        span = self._open.get((job.id, job.attempt), trace.INVALID_SPAN)
        with trace.use_span(span, set_status_on_exception=False):
            yield

    def begin(self, attempt: Attempt) -> None:
        delivery, queue, body = attempt.delivery, attempt.lease.queue, attempt.delivery.body
        attributes = {
            "messaging.system": "tickwheel",
            "messaging.operation.type": "process",
            "messaging.destination.name": queue.name,
            "messaging.message.id": delivery.id,
            "tickwheel.tenant": queue.tenant,
            "tickwheel.type": body["type"],
            "tickwheel.attempt": delivery.attempt,
            **({"tickwheel.schedule": body["schedule"]} if "schedule" in body else {}),
        }
        self._open[delivery.id, delivery.attempt] = self._tracer.start_span(
            f"process {body['type']}", parent_in(body), trace.SpanKind.CONSUMER, attributes
        )

    def end(self, attempt: Attempt, outcome: Outcome) -> None:
        if (span := self._open.pop((attempt.delivery.id, attempt.delivery.attempt), None)) is None:
            return
        span.set_attribute("tickwheel.outcome", "completed" if outcome is True else outcome["kind"])
        if outcome is not True and outcome["kind"] == "failed":
            span.set_status(trace.StatusCode.ERROR, outcome["details"]["error"])
        span.end()


@dataclass
class _TracedRunner:
    runner: Runner
    spans: AttemptSpans
    uses_thread: bool

    def start(self, attempt: Attempt) -> None:
        lease = attempt.lease
        # The attempts of one claim share their lease, so its callback is wrapped only once.
        if not isinstance(lease.on_finish, _EndingSpans):
            lease.on_finish = _EndingSpans(self.spans, lease.on_finish)
        self.spans.begin(attempt)
        self.runner.start(attempt)


@dataclass
class _EndingSpans:
    spans: AttemptSpans
    on_finish: Callable[[Attempt, Outcome], None]

    def __call__(self, attempt: Attempt, outcome: Outcome) -> None:
        self.spans.end(attempt, outcome)
        self.on_finish(attempt, outcome)
