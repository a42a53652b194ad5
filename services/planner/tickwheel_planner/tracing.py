"""A span for each request that submits jobs, and its context in those jobs. Imported only when tracing is on."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import orjson
from opentelemetry.trace import SpanKind, StatusCode, Tracer, get_current_span
from starlette.datastructures import Headers
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from tickwheel import __version__
from tickwheel.internal.runtime.tracing import current_trace
from tickwheel.internal.runtime.tracing.provider import exporting_provider, parent_in
from tickwheel.internal.store import Store
from tickwheel.internal.store.jobs.new_job import NewJob
from tickwheel.internal.store.jobs.submission import Request, Submission, Verdict

_SUBMIT_PATHS = ("/api/v1/jobs", "/api/v1/jobs/bulk", "/tasks")


@contextmanager
def trace_submits(app: ASGIApp, store: Store) -> Iterator[ASGIApp]:
    """Yield the app to serve in place of `app`."""
    store.submission = _TracedSubmission(store.shards)
    # This is not made the global provider, because FastAPI would then trace every probe and poll as well.
    with exporting_provider("planner") as provider:
        yield _TracedApp(app, provider.get_tracer("tickwheel", __version__))


class _TracedApp:
    def __init__(self, app: ASGIApp, tracer: Tracer) -> None:
        self._app = app
        self._tracer = tracer

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope.get("method") != "POST" or (path := scope["path"]) not in _SUBMIT_PATHS:
            return await self._app(scope, receive, send)
        parent, attributes = parent_in(Headers(scope=scope)), {"http.request.method": "POST", "http.route": path}
        with self._tracer.start_as_current_span(f"POST {path}", parent, SpanKind.SERVER, attributes) as span:

            async def note_status(message: Message) -> None:
                if message["type"] == "http.response.start":
                    span.set_attribute("http.response.status_code", message["status"])
                    if message["status"] >= 500:
                        span.set_status(StatusCode.ERROR)
                await send(message)

            await self._app(scope, receive, note_status)


class _TracedSubmission(Submission):
    async def submit(
        self, jobs: Sequence[NewJob], request: Request | None = None, holds_keys: bool = False
    ) -> list[Verdict]:
        # An unsampled trace is passed on too, so that the executor does not sample the job afresh.
        if trace := current_trace():
            get_current_span().set_attribute("messaging.batch.message_count", len(jobs))
            ending = b"," + orjson.dumps(trace)[1:]
            jobs = [job._replace(body=job.body[:-1] + ending) for job in jobs]
        return await super().submit(jobs, request, holds_keys)
