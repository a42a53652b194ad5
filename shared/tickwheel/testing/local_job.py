"""Running a handler in the test's own process."""

import asyncio
import contextvars
import math
import time
import uuid
from collections.abc import Iterable, Mapping
from datetime import UTC, datetime
from typing import Any

import orjson

from tickwheel.app import App
from tickwheel.client.typed import HandlerOf, Payload, fields_of_handler
from tickwheel.errors import Abort, ChildFailed, InvalidInput
from tickwheel.internal.handlers.event_loops import loop_in_thread, running_loop
from tickwheel.internal.handlers.hooks import enter_lifespan, enter_lifespan_blocking
from tickwheel.internal.handlers.log_capture import LogWriter
from tickwheel.internal.handlers.record import JobRecord
from tickwheel.internal.handlers.waits import Suspended, Wait, child_failed, read_children
from tickwheel.internal.model.failures import describe_failure, failed_waits, is_postponement
from tickwheel.internal.model.fields import DEFAULT_QUEUE, DEFAULT_TENANT, due_ms
from tickwheel.internal.model.job_spec import DEFAULT_MAX_RETRIES, validate_job
from tickwheel.internal.model.outcomes import unrecordable_result
from tickwheel.internal.model.settings import Settings
from tickwheel.internal.model.step_names import check_step_names
from tickwheel.internal.model.values import encode_python, encode_result, encode_value, steps_are_full, too_many_waits
from tickwheel.internal.runtime.discovery import keeping_away_from_up
from tickwheel.job import Job
from tickwheel.replies import AttemptInfo, JobProgress, LogLine
from tickwheel.testing.local_log import LocalLog

_FROM_LIFESPAN: Any = object()
_MOST_POSTPONEMENTS = 1000


class LocalJob:
    """A job that needs no servers. Each `run` is its next attempt, and its steps are kept from one to the next.

    The payload, the result and each step's result go through JSON, as they do in a cluster. `state` stands in for the
    app's lifespan, which otherwise runs around each attempt. `steps` are results that an earlier attempt recorded,
    `results` those of its dependencies, and `signals` the values of the signals that it has been sent.
    """

    def __init__(
        self,
        app: App,
        type: str | HandlerOf[Payload],
        payload: Payload | None = None,
        *,
        attempt: int = 1,
        scheduled_at: datetime | str | None = None,
        key: str | None = None,
        idempotency_key: str | None = None,
        tenant: str = DEFAULT_TENANT,
        schedule: str | None = None,
        steps: Mapping[str, Any] | None = None,
        state: Any = _FROM_LIFESPAN,
        results: Mapping[str, Any] | None = None,
        signals: Mapping[str, Any] | None = None,
        tags: dict[str, Any] | list[Any] | None = None,
        max_retries: int | None = None,
    ) -> None:
        if not isinstance(type, str):
            defaults = fields_of_handler(type)
            type, key = str(defaults["type"]), key or defaults.get("key")
            tags = defaults.get("tags") if tags is None else tags
            max_retries = defaults.get("max_retries") if max_retries is None else max_retries
        app._load()
        if type not in app._handlers:
            known = ", ".join(map(repr, sorted(app._handlers))) or "none"
            raise InvalidInput(f"the app has no handler for {type!r}; it has {known}")
        self.id = str(uuid.uuid4())
        self.steps: dict[str, Any] = orjson.loads(encode_result(dict(steps or {}), "steps"))
        # Set it, before or during a run, to see what the handler does when `job.stopping` is true.
        self.stopping = False
        # This has the seconds of each sleep and timeout that was skipped, by name.
        self.skipped: dict[str, float] = {}
        # These are the jobs that each `job.call` or `job.map` ran, by name.
        self.children: dict[str, list[LocalJob]] = {}
        self._log = LocalLog()
        self._failed_waits: dict[str, ChildFailed] = {}
        # These are those of them that the latest attempt died of.
        self._fatal_waits: list[str] = []
        self._failures: dict[int, tuple[str, dict[str, Any]]] = {}
        self._child_results: dict[LocalJob, Any] = {}
        self._signals: dict[str, Any] = {}
        self._signals_read: set[str] = set()
        for name, value in (signals or {}).items():
            self.signal(name, value)
        self._results = encode_result(dict(results or {}), "results")
        max_retries = DEFAULT_MAX_RETRIES if max_retries is None else max_retries
        self._options = encode_python({"tags": tags, "max_retries": max_retries}, "tags")
        validate_job(orjson.loads(self._options))
        self._app = app
        self._handler = app._handlers[type]
        self._payload = encode_python(payload, "the payload")
        encode_value(orjson.Fragment(self._payload), "the payload", Settings())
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

    @property
    def payload(self) -> Any:
        return orjson.loads(self._payload)

    @property
    def logs(self) -> list[LogLine]:
        """What its attempts have logged, as `Client.job_logs` would return it."""
        return self._log.lines()

    @property
    def progress(self) -> JobProgress | None:
        """What its handler last reported."""
        return self._log.progress()

    def signal(self, name: str, value: Any = None) -> None:
        self._signals.setdefault(name, _as_stored(True if value is None else value))

    def retry(self, clear_steps: Iterable[str] | bool | None = None) -> None:
        """Do what `Client.retry` does to a dead letter, ready for the next `run`.

        The steps named in `clear_steps`, or with True all of them, will run again. So will the children whose failure
        the last attempt died of.
        """
        begun = {*self.steps, *self.children}
        if isinstance(clear_steps, Iterable):
            names = {clear_steps} if isinstance(clear_steps, str) else set(clear_steps)
        else:
            names = begun if clear_steps else set()
        check_step_names(sorted(names), begun | set(self._signals))
        for name in names:
            # A signal that came too late for its wait is kept for the new one.
            if name in self._signals_read or name not in begun:
                del self._signals[name]
            for records in (self.steps, self.skipped, self.children, self._failed_waits):
                records.pop(name, None)
        self._signals_read -= names
        for name in self._fatal_waits:
            self._failed_waits.pop(name, None)
            for child in self.children.get(name, ()):
                child.retry()
        self._fatal_waits = []

    def run(self) -> Any:
        """Make the next attempt: return its result, or raise what the handler raised, `Retry` and `Abort` included.

        A `def` handler runs in the calling thread, with the test's mocks and database transaction, even if it has
        `process=True`. At each wait it is run again from the top, as in a cluster, but at once: a sleep is skipped,
        a signal that has not been sent times out, and each child gets one attempt.
        """
        while True:
            try:
                with keeping_away_from_up():
                    return self._attempt()
            except Suspended as suspension:
                wait, children = self._next_wait(suspension)
            except Exception as error:
                self._note_failure(error)
                raise
            self._end_wait(wait, {child: outcome_of(child) for child in children})

    async def run_async(self) -> Any:
        """As `run`, in an async test. A `def` handler runs in another thread, as it does in an executor."""
        while True:
            try:
                with keeping_away_from_up():
                    return await self._attempt_async()
            except Suspended as suspension:
                wait, children = self._next_wait(suspension)
            except Exception as error:
                self._note_failure(error)
                raise
            self._end_wait(wait, {child: await outcome_of_async(child) for child in children})

    def _note_failure(self, error: Exception) -> None:
        self._fatal_waits = failed_waits(error)
        self._failures[self._next_attempt - 1] = describe_failure(error)

    def _next_wait(self, suspension: Suspended) -> tuple[Wait, list["LocalJob"]]:
        """Choose the wait that would end first, and return it with those of its children that are to run."""
        wait = min(suspension.waits, key=_seconds_of)
        if _seconds_of(wait) == math.inf:
            raise InvalidInput(f"the job would be {suspension} for ever; send it first, with signal({wait.name!r})")
        if wait.kind != "children":
            return wait, []
        if wait.name in self.children:
            return wait, [child for child in self.children[wait.name] if child not in self._child_results]
        try:
            members = read_children(wait, self._fields["queue_name"], (), Settings.max_workflow_jobs)
        except InvalidInput as error:
            raise Abort(f"the wait {wait.name!r} failed, because {error}") from None
        options = {"tenant": self._fields["tenant"], "state": self._state}
        self.children[wait.name] = [
            LocalJob(self._app, job["type"] or "", job["payload"], **local_fields(job), **options)
            for _, job, *_ in members
        ]
        return wait, self.children[wait.name]

    def _end_wait(self, wait: Wait, ended: dict["LocalJob", Any]) -> None:
        if wait.kind != "children":
            self.steps[wait.name], self.skipped[wait.name] = None, _seconds_of(wait)
            return
        self._child_results |= {child: each for child, each in ended.items() if not isinstance(each, Exception)}
        outcomes = [
            ended[child] if child in ended else self._child_results[child] for child in self.children[wait.name]
        ]
        if errors := {index: each for index, each in enumerate(outcomes) if isinstance(each, Exception)}:
            reasons = {index: describe_failure(error)[0] for index, error in errors.items()}
            first = self.children[wait.name][min(errors)]
            self._failed_waits[wait.name] = failure = child_failed(wait, len(outcomes), first.id, "deadletter", reasons)
            failure.__cause__ = errors[min(errors)]
        else:
            self.steps[wait.name] = outcomes[0] if wait.is_one_child else outcomes

    def _attempt(self) -> Any:
        if self._handler.kind == "async":
            if running_loop() is not None:
                raise InvalidInput("an event loop is running here, so write `await job.run_async()`")
            return asyncio.run(self._attempt_async())
        with loop_in_thread() as loop, enter_lifespan_blocking(self._lifespan, self._app, loop) as state:
            job = self._next_job(state, loop)
            try:
                with self._log.keeping(job):
                    return _as_stored(
                        contextvars.copy_context().run(self._handler.call_blocking, job, self._app._arounds)
                    )
            except Suspended as error:
                suspension = error
        raise suspension

    async def _attempt_async(self) -> Any:
        async with enter_lifespan(self._lifespan, self._app) as state:
            job, arounds = self._next_job(state, asyncio.get_running_loop()), self._app._arounds
            try:
                with self._log.keeping(job):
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
            payload=self.payload,
            body=orjson.loads(self._options) | {"results": orjson.loads(self._results)},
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

    def log_of(self, job: object) -> LogWriter | None:
        return self._job._log.of(job)

    async def read_record(self) -> JobRecord:
        now = datetime.now(UTC)
        return JobRecord(now, 0, [self._attempt_info(number, now) for number in range(1, self._job._next_attempt)])

    def _attempt_info(self, number: int, at: datetime) -> AttemptInfo:
        error, details = self._job._failures.get(number, (None, {}))
        is_running = number == self._job._next_attempt - 1
        return AttemptInfo(
            attempt=number,
            worker="local",
            status="processing" if is_running else "failed" if error else "suspended",
            started_at=at,
            finished_at=None if is_running else at,
            error=error,
            error_class=details.get("error_class"),
            traceback=details.get("traceback"),
            output=None,
        )

    async def read_step(self, name: str) -> tuple[bool, Any]:
        if name not in self._job.steps and self._steps_bytes >= Settings.max_steps_bytes:
            raise steps_are_full(Settings.max_steps_bytes)
        return name in self._job.steps, orjson.loads(orjson.dumps(self._job.steps.get(name)))

    async def record_step(self, name: str, result: Any) -> Any:
        encoded = encode_result(result, "its result", Settings())
        self._job.steps.setdefault(name, orjson.loads(encoded))
        self._steps_bytes += _step_bytes(name, encoded)
        return (await self.read_step(name))[1]

    async def look_at_wait(self, wait: Wait) -> tuple[bool, Any]:
        if wait.name in self._job._failed_waits:
            raise self._job._failed_waits[wait.name]
        if wait.kind == "signal" and wait.name in self._job._signals and wait.name not in self._job.steps:
            self._job.steps[wait.name] = self._job._signals[wait.name]
            self._job._signals_read.add(wait.name)
        if wait.name not in self._job.steps and len(self._job.skipped) + len(self._job.children) >= Settings.max_waits:
            raise too_many_waits(Settings.max_waits)
        return await self.read_step(wait.name)


def local_fields(job: Mapping[str, Any]) -> dict[str, Any]:
    """Return those of a child's or a member's fields that its `LocalJob` takes."""
    return {name: job.get(name) for name in ("key", "tags", "max_retries")}


def outcome_of(job: LocalJob) -> Any:
    """Return a job's result, or the exception that it failed with. One that is postponed comes back at once."""
    for _ in range(_MOST_POSTPONEMENTS):
        try:
            return job.run()
        except Exception as error:
            if not is_postponement(error):
                return error
    raise _postponed_for_ever(job)


async def outcome_of_async(job: LocalJob) -> Any:
    for _ in range(_MOST_POSTPONEMENTS):
        try:
            return await job.run_async()
        except Exception as error:
            if not is_postponement(error):
                return error
    raise _postponed_for_ever(job)


def _postponed_for_ever(job: LocalJob) -> InvalidInput:
    return InvalidInput(f"the {job._fields['type']!r} job was postponed {_MOST_POSTPONEMENTS:,} times, and never ended")


def _seconds_of(wait: Wait) -> float:
    if "at" in wait.times:
        return max(0, wait.times["at"] / 1000 - time.time())
    return 0 if wait.kind == "children" else wait.times.get("ms", math.inf) / 1000


def _step_bytes(name: str, result: bytes) -> int:
    """Return what a step counts against the limit, as in the store's jobs/step.lua."""
    return 64 + len(name.encode()) + len(result)


def _as_stored(result: Any) -> Any:
    try:
        return orjson.loads(encode_result(result, "the result", Settings()))
    except InvalidInput as error:
        raise unrecordable_result(error) from None
