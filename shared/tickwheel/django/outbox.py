"""`Outbox`: jobs that exist if and only if a Django transaction commits. A relay moves them on."""

from collections.abc import Mapping, Sequence
from typing import Any, Unpack, overload

from django.apps import apps
from django.db import DEFAULT_DB_ALIAS

from tickwheel.client.fields import Delay, JobFields
from tickwheel.client.typed import HandlerOf, Payload
from tickwheel.errors import InvalidInput, SetupError
from tickwheel.internal.outbox.rows import RowMaker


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

        if not isinstance(backend := task.get_backend(), TickwheelBackend):
            raise InvalidInput(f"{task.module_path} belongs to the backend {task.backend!r}, which is not Tickwheel's")
        return self.submit(**backend._job_of(task, args, kwargs or {}), using=using)
