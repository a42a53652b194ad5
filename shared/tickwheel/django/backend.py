"""`TickwheelBackend`: Django's Tasks API, with each enqueued task as a job whose type is the task's path."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cache, cached_property
from typing import Any
from uuid import UUID

from django.core import checks
from django.utils import timezone

from tickwheel.client.address import Address, find_address
from tickwheel.client.blocking import Client
from tickwheel.django.backend_options import BackendOptions, read_options
from tickwheel.django.known_tasks import find_task, find_tasks
from tickwheel.django.task_results import TaskCall, result_of_job, task_result, variant_of
from tickwheel.django.tasks_api import (
    DEFAULT_ALIAS,
    PACKAGE,
    BaseTaskBackend,
    InvalidTask,
    Status,
    Task,
    TaskResultDoesNotExist,
    normalize_json,
    signals,
    task_backends,
)
from tickwheel.errors import InvalidInput, NotFound
from tickwheel.internal.model.fields import as_datetime
from tickwheel.internal.model.job_spec import validate_job


class TickwheelBackend(BaseTaskBackend):
    """Name it in the `TASKS` setting, and run the tasks with `--app tickwheel.django:app`."""

    supports_async_task = True
    supports_defer = True
    supports_get_result = True
    supports_priority = True

    def validate_task(self, task: Any) -> None:
        if not isinstance(task, Task):
            raise InvalidTask(f"Import `task` from {PACKAGE}, which is the Tasks API that INSTALLED_APPS chooses.")
        super().validate_task(task)

    def enqueue(self, task: Any, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
        job = self._job_of(task, args, kwargs)
        job_id = self._client.submit(**job)
        # A job's id is a version 7 UUID, which starts with the time at which the job was stored.
        created_at = as_datetime(UUID(job_id).int >> 80)
        task = variant_of(task, backend=self.alias)
        result = task_result(task, job_id, TaskCall(**job["payload"]), Status.READY, created_at)
        signals.task_enqueued.send(type(self), task_result=result)
        return result

    def get_result(self, result_id: str) -> Any:
        client = self._client
        try:
            job = client.get(_as_job_id(result_id))
            attempts = client.job_attempts(job.id) if job.attempt else []
        except NotFound as error:
            raise TaskResultDoesNotExist(error.message) from None
        if (task := find_task(job.type)) is None:
            raise TaskResultDoesNotExist(
                f"the job {job.id} has the type {job.type!r}, which is no task of this project"
            )
        # Another attempt may have started between the two requests.
        return result_of_job(task, self.alias, job, [each for each in attempts if each.attempt <= job.attempt])

    def check(self, **kwargs: Any) -> Iterator[Any]:
        """Check the settings. This reaches no server, since every management command runs it."""
        for queue_name in self.queues:
            try:
                validate_job({"queue_name": queue_name})
            except InvalidInput as error:
                yield checks.Error(f"TASKS[{self.alias!r}]['QUEUES'] has {queue_name!r}: {error}", id="tickwheel.E001")
        try:
            paths = self._options.job_fields_by_task
        except InvalidInput as error:
            yield checks.Error(error.message, id="tickwheel.E002")
            return
        for path in sorted(paths.keys() - find_tasks() if paths else ()):
            yield checks.Warning(
                f"TASKS[{self.alias!r}]['OPTIONS'] has job fields for {path!r}, which is not a task",
                hint="Give the module and the function's name, as in 'billing.tasks.send_receipt'.",
                id="tickwheel.W001",
            )

    def _job_of(self, task: Any, args: Sequence[Any], kwargs: Mapping[str, Any]) -> dict[str, Any]:
        """Return the arguments of `Client.submit` for one call of a task."""
        self.validate_task(task)
        payload = {"args": normalize_json(args), "kwargs": normalize_json(kwargs)}
        if self.alias != DEFAULT_ALIAS:
            payload["backend"] = self.alias
        if due := task.run_after:
            payload["run_after"] = due
            due = due if timezone.is_aware(due) else timezone.make_aware(due, timezone.get_default_timezone())
        return self._options.fields_of(task.module_path) | {
            "type": task.module_path,
            "payload": payload,
            "queue_name": task.queue_name,
            "priority": int(task.priority),
            "scheduled_at": due,
        }

    @cached_property
    def _options(self) -> BackendOptions:
        return read_options(self.alias, self.options)

    @property
    def _client(self) -> Client:
        options = self._options
        return _shared_client(find_address(options.url, options.api_key), options.timeout, options.retry_seconds)


def configured_backends() -> dict[str, TickwheelBackend]:
    return {backend.alias: backend for backend in task_backends.all() if isinstance(backend, TickwheelBackend)}


@cache
def _shared_client(address: Address, timeout: float, retry_seconds: float) -> Client:
    """Django makes a backend for each thread and each async request, and they should not all connect afresh."""
    return Client(address.url, address.api_key, timeout=timeout, retry_seconds=retry_seconds)


def _as_job_id(result_id: object) -> str:
    """An id often comes from a URL, and one such as "stats" would reach another route."""
    try:
        return str(UUID(str(result_id)))
    except ValueError:
        raise NotFound(f"there is no job {result_id!r:.80}") from None
