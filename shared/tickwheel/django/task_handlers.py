"""Running a task as a handler, with the Tasks API's context and signals."""

import inspect
import traceback
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from asgiref.sync import sync_to_async

from tickwheel.django.backend import TickwheelBackend
from tickwheel.django.task_results import TaskCall, finish, task_result, variant_of
from tickwheel.django.tasks_api import Status, TaskContext, TaskError, normalize_json, signals
from tickwheel.errors import JobFailed
from tickwheel.internal.handlers.event_loops import await_from_thread
from tickwheel.internal.handlers.record import JobRecord
from tickwheel.internal.handlers.waits import Suspended
from tickwheel.internal.model.failures import class_path, is_postponement
from tickwheel.internal.model.settings import Settings
from tickwheel.internal.model.values import encode_result
from tickwheel.job import Job


@dataclass(frozen=True, kw_only=True)
class _Context(TaskContext):
    job: Job[Any]


def handler_of(task: Any, backends: dict[str, TickwheelBackend], settings: Settings) -> Callable[[Job[Any]], Any]:
    def run(job: Job[TaskCall | None]) -> Any:
        record = await_from_thread(job._supervisor.read_record(), job._supervisor.loop)
        attempt = _TaskAttempt(task, job, record, backends)
        try:
            attempt.announce_start()
            value = attempt.checked(attempt.call(), settings)
        except BaseException as error:
            attempt.announce_failure(error)
            raise
        attempt.announce_success(value)
        return value

    # Receivers are called in the job's thread, since they may use the ORM.
    async def run_async(job: Job[TaskCall | None]) -> Any:
        attempt = _TaskAttempt(task, job, await job._supervisor.read_record(), backends)
        try:
            await sync_to_async(attempt.announce_start)()
            value = attempt.checked(await attempt.call(), settings)
        except BaseException as error:
            await sync_to_async(attempt.announce_failure)(error)
            raise
        await sync_to_async(attempt.announce_success)(value)
        return value

    return run_async if inspect.iscoroutinefunction(task.func) else run


class _TaskAttempt:
    def __init__(
        self, task: Any, job: Job[TaskCall | None], record: JobRecord, backends: dict[str, TickwheelBackend]
    ) -> None:
        call = job.payload or TaskCall()
        backend = backends.get(call.backend) or next(iter(backends.values()))
        task = variant_of(
            task, backend=backend.alias, queue_name=job.queue_name, priority=record.priority, run_after=call.run_after
        )
        self._job = job
        self._sender = type(backend)
        self._result = task_result(task, job.id, call, Status.RUNNING, record.created_at, record.attempts)

    def call(self) -> Any:
        result = self._result
        context = [_Context(task_result=result, job=self._job)] if result.task.takes_context else []
        return result.task.func(*context, *result.args, **result.kwargs)

    def checked(self, value: Any, settings: Settings) -> Any:
        """Raise now if the executor would not complete the job, so that no receiver is told that it has."""
        if self._job.stopping:
            raise JobFailed("the task had been told to stop by the time that it returned")
        value = normalize_json(value)
        encode_result(value, "the return value", settings)
        return value

    def announce_start(self) -> None:
        self._send(signals.task_started)

    def announce_success(self, value: Any) -> None:
        finish(self._result, Status.SUCCESSFUL, datetime.now(UTC), value)
        self._send(signals.task_finished)

    def announce_failure(self, error: BaseException) -> None:
        """Call it while the error is being handled, because the API's own receiver logs the current exception."""
        if isinstance(error, Suspended) or is_postponement(error):
            return
        trace = "".join(traceback.format_exception(error))
        self._result.errors.append(TaskError(exception_class_path=class_path(error), traceback=trace))
        finish(self._result, Status.FAILED, datetime.now(UTC))
        self._send(signals.task_finished)

    def _send(self, signal: Any) -> None:
        """A receiver's error is logged, and must not turn work that has been done into a failure."""
        signal.send_robust(self._sender, task_result=self._result)
