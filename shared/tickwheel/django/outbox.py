"""`Outbox`: jobs that exist if and only if a Django transaction commits. A relay moves them on."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any, Unpack, overload

from django.apps import apps
from django.db import DEFAULT_DB_ALIAS, transaction

from tickwheel.client.fields import Delay, JobFields
from tickwheel.client.typed import HandlerOf, Payload
from tickwheel.errors import InvalidInput, SetupError
from tickwheel.internal.outbox.rows import RowMaker, new_idempotency_key


class Outbox:
    """Writes jobs to the outbox's table. It may be made before Django's apps are ready, and threads may share it."""

    def __init__(self) -> None:
        self._rows = RowMaker()

    @overload
    def submit(
        self,
        type: str,
        payload: Any = None,
        *,
        using: str | None = None,
        delay: Delay | None = None,
        **fields: Unpack[JobFields],
    ) -> str: ...
    @overload
    def submit(
        self,
        type: HandlerOf[Payload],
        payload: Payload,
        *,
        using: str | None = None,
        delay: Delay | None = None,
        **fields: Unpack[JobFields],
    ) -> str: ...
    @overload
    def submit(
        self,
        type: HandlerOf[None],
        *,
        using: str | None = None,
        delay: Delay | None = None,
        **fields: Unpack[JobFields],
    ) -> str: ...
    def submit(self, type: Any, payload: Any = None, *, using: str | None = None, **fields: Any) -> str:
        """Add a job to the current transaction of the database `using`.

        The job has no id until it is relayed, so this returns its idempotency key, which is random unless given.
        """
        if not apps.is_installed("tickwheel.django"):
            raise SetupError('add "tickwheel.django" to INSTALLED_APPS, and run `manage.py migrate`')
        row, idempotency_key = self._rows.make({"type": type, "payload": payload, **fields})
        # As in `transaction.atomic`, routers have no say: one could send the row to a database outside the transaction.
        apps.get_model("tickwheel", "OutboxRow").objects.using(using or DEFAULT_DB_ALIAS).create(**row)
        return idempotency_key

    def enqueue(
        self, task: Any, args: Sequence[Any] = (), kwargs: Mapping[str, Any] | None = None, *, using: str | None = None
    ) -> str:
        """As `submit`, for a call of one of Django's tasks. It has no `TaskResult`, since it has no id yet."""
        # The outbox itself works without the Tasks API.
        from tickwheel.django.backend import TickwheelBackend
        from tickwheel.django.tasks_api import BACKENDS_FOR_TESTS, Task

        if not isinstance(task, Task):
            raise InvalidInput(f"give a function that has @task, not {task!r:.80}; for a handler, use `submit`")
        kwargs = {} if kwargs is None else kwargs
        if isinstance(args, str | bytes) or not (isinstance(args, Sequence) and isinstance(kwargs, Mapping)):
            raise InvalidInput(f"give the arguments as a list and a dict, as in enqueue({task.name}, [17], {{}})")
        backend = task.get_backend()
        if isinstance(backend, TickwheelBackend):
            return self.submit(**backend._job_of(task, args, kwargs), using=using)
        if not isinstance(backend, BACKENDS_FOR_TESTS):
            raise InvalidInput(f"{task.module_path} belongs to the backend {task.backend!r}, which is not Tickwheel's")
        # A project's tests put one of these in the place of Tickwheel's, and run no relay.
        transaction.on_commit(partial(task.enqueue, *args, **kwargs), using=using)
        return new_idempotency_key()
