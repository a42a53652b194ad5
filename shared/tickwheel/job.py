"""What a handler is given."""

import threading
from collections.abc import Callable, Iterable, Mapping
from datetime import datetime
from functools import partial
from typing import Any, Generic, ParamSpec, Unpack

from typing_extensions import TypeVar

from tickwheel.client.fields import Delay, JobFields, encode_job
from tickwheel.client.typed import HandlerOf
from tickwheel.errors import Abort, Retry
from tickwheel.internal.handlers.steps import Entry, Steps, Supervisor
from tickwheel.internal.handlers.waits import Duration, Wait, children_of, times_of
from tickwheel.internal.model.attempt_log import checked_progress
from tickwheel.internal.model.fields import as_datetime
from tickwheel.internal.model.job_spec import DEFAULT_MAX_RETRIES

__all__ = ["Abort", "Job", "Retry"]

Payload = TypeVar("Payload", default=Any)
ChildPayload = TypeVar("ChildPayload")
Arguments = ParamSpec("Arguments")
# A handler's threads may each start their first step at once.
_first_step = threading.Lock()
_NO_ENTRY = Entry()


class Job(Generic[Payload]):
    """One attempt at a job. `Job[Model]` has its payload validated by pydantic; a plain `Job` gets the JSON."""

    __slots__ = (
        "_body",
        "_entry",
        "_idempotency_key",
        "_scheduled_ms",
        "_steps",
        "_supervisor",
        "attempt",
        "id",
        "key",
        "payload",
        "queue_name",
        "schedule",
        "state",
        "tenant",
        "type",
    )

    def __init__(
        self,
        id: str,
        type: str,
        tenant: str,
        queue_name: str,
        payload: Payload,
        attempt: int,
        key: str | None,
        schedule: str | None,
        scheduled_ms: int,
        idempotency_key: str | None,
        state: Any,
        supervisor: Supervisor,
        results: dict[str, Any] | None = None,
        body: Mapping[str, Any] | None = None,
    ) -> None:
        self.id = id
        self.type = type
        self.tenant = tenant
        self.queue_name = queue_name
        self.payload = payload
        self.attempt = attempt
        self.key = key
        self.schedule = schedule
        self.state = state
        self._scheduled_ms = scheduled_ms
        self._idempotency_key = idempotency_key
        self._supervisor = supervisor
        # What few handlers ask for is read from the stored job only when they do.
        self._body = body or {"results": results}
        self._steps: Steps | None = None
        self._entry = _NO_ENTRY

    def __repr__(self) -> str:
        return f"<Job {self.id} of type {self.type!r}, attempt {self.attempt}>"

    @property
    def scheduled_at(self) -> datetime:
        """The first due time (an occurrence's nominal time, before jitter), the same on every attempt."""
        return as_datetime(self._scheduled_ms)

    @property
    def idempotency_key(self) -> str:
        """The producer's key; for an occurrence, `<schedule id>:<nominal time>`; else the job's id."""
        return self._idempotency_key or self.id

    @property
    def results(self) -> dict[str, Any]:
        """The results of the dependencies that completed: by name in a workflow, and otherwise by job id."""
        return self._body.get("results") or {}

    @property
    def tags(self) -> Any:
        """The dict or list that the job or its schedule was given, or None."""
        return self._body.get("tags")

    @property
    def max_retries(self) -> int:
        """As submitted, or else the default of the job's queue."""
        max_retries: int = self._body.get("max_retries", DEFAULT_MAX_RETRIES)
        return max_retries

    @property
    def stopping(self) -> bool:
        """True after a timeout, a cancel, a drain or a lost lease: the handler should return soon."""
        is_stopping = self._supervisor.stopping
        if is_stopping and self._steps is not None:
            self._steps.note_stopping_was_seen()
        return is_stopping

    def progress(self, fraction: float, message: str | None = None) -> None:
        """Say how far the work has got, from 0 to 1. It is not awaited, and any thread may call it, however often."""
        progress = checked_progress(fraction, message)
        if log := self._supervisor.log_of(self):
            log.set_progress(progress)

    def step(
        self, name: str, work: Callable[Arguments, Any], /, *args: Arguments.args, **kwargs: Arguments.kwargs
    ) -> Any:
        """Run `work(*args, **kwargs)` and record its result, unless an earlier attempt has.

        Await it in an `async def` handler, and just call it in a `def` one. Each step needs its own name. The result
        must be JSON, and comes back as JSON on every attempt. It is not recorded if the work saw `job.stopping` true
        or swallowed a cancellation. A crash between the work and its record runs the work again.
        """
        if not callable(work):
            raise Abort(f"the step {name!r} needs a function and its arguments, as in job.step(name, charge, 100)")
        return self._own_steps().run(name, partial(work, *args, **kwargs))

    def sleep(self, name: str, length: Duration) -> Any:
        """Wait for some seconds or a timedelta, or until an aware datetime. It is a step, and awaited as one is.

        This and the other waits end the attempt and free its slot. The next attempt runs the handler from the top, with
        each recorded step answered at once. So put all work that must not be repeated in steps.
        """
        return self._own_steps().wait(Wait("sleep", name, times_of(name, length)))

    def wait_for(self, name: str, timeout: Duration | None = None) -> Any:
        """Wait for the signal of this name, and return its value; or None at the timeout."""
        return self._own_steps().wait(Wait("signal", name, {} if timeout is None else times_of(name, timeout)))

    def call(
        self,
        name: str,
        type: str | HandlerOf[ChildPayload],
        payload: ChildPayload | None = None,
        *,
        delay: Delay | None = None,
        **fields: Unpack[JobFields],
    ) -> Any:
        """Run a child job, by default on this job's queue, and return its result. It raises `ChildFailed`."""
        shared = encode_job({"type": type, "delay": delay, **fields})
        return self._own_steps().wait(children_of(name, shared, [payload], is_one=True))

    def map(
        self,
        name: str,
        type: str | HandlerOf[ChildPayload],
        payloads: Iterable[ChildPayload],
        *,
        delay: Delay | None = None,
        **fields: Unpack[JobFields],
    ) -> Any:
        """Run a child for each payload, all at once, and return their results in order once the last has ended."""
        shared = encode_job({"type": type, "delay": delay, **fields})
        return self._own_steps().wait(children_of(name, shared, payloads, is_one=False))

    def _own_steps(self) -> Steps:
        with _first_step:
            self._steps = steps = self._steps or Steps(self.id, self._supervisor, self._entry)
        return steps
