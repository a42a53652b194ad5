"""Running a handler in the test's own process."""

import asyncio
import contextvars
import time
import uuid
from collections.abc import Mapping
from datetime import datetime
from typing import Any

import orjson

from tickwheel.app import App
from tickwheel.errors import InvalidInput
from tickwheel.internal.handlers.event_loops import loop_in_thread, running_loop
from tickwheel.internal.handlers.hooks import enter_lifespan, enter_lifespan_blocking
from tickwheel.internal.model.fields import DEFAULT_QUEUE, DEFAULT_TENANT, due_ms
from tickwheel.internal.model.outcomes import unrecordable_result
from tickwheel.internal.model.settings import Settings
from tickwheel.internal.model.values import encode_python, encode_result, encode_value, steps_are_full
from tickwheel.job import Job

_FROM_LIFESPAN: Any = object()


class LocalJob:
    """A job that needs no servers. Each `run` is its next attempt, and its steps are kept from one to the next.

    The payload, the result and each step's result go through JSON, as they do in a cluster. `state` stands in for the
    app's lifespan, which otherwise runs around each attempt. `steps` are results that an earlier attempt recorded.
    """

    def __init__(
        self,
        app: App,
        type: str,
        payload: Any = None,
        *,
        attempt: int = 1,
        scheduled_at: datetime | str | None = None,
        key: str | None = None,
        idempotency_key: str | None = None,
        tenant: str = DEFAULT_TENANT,
        schedule: str | None = None,
        steps: Mapping[str, Any] | None = None,
        state: Any = _FROM_LIFESPAN,
    ) -> None:
        if type not in app._handlers:
            known = ", ".join(map(repr, sorted(app._handlers))) or "none"
            raise InvalidInput(f"the app has no handler for {type!r}; it has {known}")
        self.id = str(uuid.uuid4())
        self.steps: dict[str, Any] = orjson.loads(encode_result(dict(steps or {}), "steps"))
        # Set it, before or during a run, to see what the handler does when `job.stopping` is true.
        self.stopping = False
        self._app = app
        self._handler = app._handlers[type]
        self._payload = encode_python(payload, "the payload")
        encode_value(payload, "the payload", Settings())
        self._next_attempt = attempt
        self._state = state
        self._lifespan = app._lifespan if state is _FROM_LIFESPAN else None
        self._fields: dict[str, Any] = {
            "type": type,
            "tenant": tenant,
            "queue_name": self._handler.queue_name or DEFAULT_QUEUE,
            "key": key,
            "schedule": schedule,
            "scheduled_ms": int(time.time() * 1000) if scheduled_at is None else due_ms(scheduled_at),
            "idempotency_key": idempotency_key,
        }

    def run(self) -> Any:
        """Make the next attempt: return its result, or raise what the handler raised, `Retry` and `Abort` included.

        A `def` handler runs in the calling thread, with the test's mocks and database transaction, even if it has
        `process=True`.
        """
        if self._handler.kind == "async":
            if running_loop() is not None:
                raise InvalidInput("an event loop is running here, so write `await job.run_async()`")
            return asyncio.run(self.run_async())
        with loop_in_thread() as loop, enter_lifespan_blocking(self._lifespan, self._app, loop) as state:
            job = self._next_job(state, loop)
            return _as_stored(contextvars.copy_context().run(self._handler.call_blocking, job, self._app._arounds))

    async def run_async(self) -> Any:
        """As `run`, in an async test. A `def` handler runs in another thread, as it does in an executor."""
        async with enter_lifespan(self._lifespan, self._app) as state:
            job, arounds = self._next_job(state, asyncio.get_running_loop()), self._app._arounds
            try:
                if self._handler.kind == "async":
                    return _as_stored(await self._handler.call_async(job, arounds))
                return _as_stored(await asyncio.to_thread(self._handler.call_blocking, job, arounds))
            except BaseException as error:
                # In an executor, a job's failure is never raised inside the lifespan.
                failure = error
        raise failure

    def _next_job(self, state: Any, loop: asyncio.AbstractEventLoop) -> Job:
        self._next_attempt += 1
        return Job(
            id=self.id,
            payload=orjson.loads(self._payload),
            attempt=self._next_attempt - 1,
            state=state if self._state is _FROM_LIFESPAN else self._state,
            supervisor=_Supervisor(self, loop),
            **self._fields,
        )


class _Supervisor:
    def __init__(self, job: LocalJob, loop: asyncio.AbstractEventLoop) -> None:
        self.loop = loop
        self._job = job
        self._steps_bytes = sum(_step_bytes(name, orjson.dumps(result)) for name, result in job.steps.items())

    @property
    def stopping(self) -> bool:
        return self._job.stopping

    async def read_step(self, name: str) -> tuple[bool, Any]:
        if name not in self._job.steps and self._steps_bytes >= Settings.max_steps_bytes:
            raise steps_are_full(Settings.max_steps_bytes)
        return name in self._job.steps, orjson.loads(orjson.dumps(self._job.steps.get(name)))

    async def record_step(self, name: str, result: Any) -> Any:
        encoded = encode_result(result, "its result", Settings())
        self._job.steps.setdefault(name, orjson.loads(encoded))
        self._steps_bytes += _step_bytes(name, encoded)
        return (await self.read_step(name))[1]


def _step_bytes(name: str, result: bytes) -> int:
    """Return what a step counts against the limit, as in the store's jobs/step.lua."""
    return 64 + len(name.encode()) + len(result)


def _as_stored(result: Any) -> Any:
    try:
        return orjson.loads(encode_result(result, "the result", Settings()))
    except InvalidInput as error:
        raise unrecordable_result(error) from None
