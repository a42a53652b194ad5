"""`Outbox`: jobs that exist if and only if an SQLAlchemy transaction commits. `tickwheel relay` moves them on."""

from __future__ import annotations

from collections.abc import Awaitable, Coroutine
from inspect import isawaitable
from typing import TYPE_CHECKING, Any, Unpack, overload

from tickwheel.client.fields import Delay, JobFields
from tickwheel.client.typed import HandlerOf, Payload
from tickwheel.errors import InvalidInput
from tickwheel.internal.outbox.rows import RowMaker

try:
    from tickwheel.internal.outbox.sql_table import table as outbox_table
except ModuleNotFoundError as error:
    error.add_note(
        "This needs Tickwheel's 'sql' extra: pip install '.[sql]' in a clone. Django has tickwheel.django.Outbox."
    )
    raise

if TYPE_CHECKING:
    from sqlalchemy import Connection
    from sqlalchemy.ext.asyncio import AsyncConnection, AsyncSession, async_scoped_session
    from sqlalchemy.orm import Session, scoped_session

    _Blocking = Session | scoped_session[Any] | Connection
    _Awaiting = AsyncSession | async_scoped_session[Any] | AsyncConnection

__all__ = ["Outbox", "outbox_table"]


class Outbox:
    """Writes jobs to `outbox_table`. It connects to nothing, and threads may share it."""

    def __init__(self) -> None:
        self._rows = RowMaker()

    @overload
    def submit(
        self,
        session: _Blocking,
        type: str,
        payload: Any = None,
        *,
        delay: Delay | None = None,
        **fields: Unpack[JobFields],
    ) -> str: ...
    @overload
    def submit(
        self,
        session: _Blocking,
        type: HandlerOf[Payload],
        payload: Payload,
        *,
        delay: Delay | None = None,
        **fields: Unpack[JobFields],
    ) -> str: ...
    @overload
    def submit(
        self, session: _Blocking, type: HandlerOf[None], *, delay: Delay | None = None, **fields: Unpack[JobFields]
    ) -> str: ...
    @overload
    def submit(
        self,
        session: _Awaiting,
        type: str,
        payload: Any = None,
        *,
        delay: Delay | None = None,
        **fields: Unpack[JobFields],
    ) -> Coroutine[Any, Any, str]: ...
    @overload
    def submit(
        self,
        session: _Awaiting,
        type: HandlerOf[Payload],
        payload: Payload,
        *,
        delay: Delay | None = None,
        **fields: Unpack[JobFields],
    ) -> Coroutine[Any, Any, str]: ...
    @overload
    def submit(
        self, session: _Awaiting, type: HandlerOf[None], *, delay: Delay | None = None, **fields: Unpack[JobFields]
    ) -> Coroutine[Any, Any, str]: ...
    def submit(self, session: Any, type: Any, payload: Any = None, **fields: Any) -> str | Coroutine[Any, Any, str]:
        """Add a job to the transaction of a session or connection. With an async one, await the call.

        The job has no id until it is relayed, so this returns its idempotency key, which is random unless given.
        """
        if not hasattr(session, "execute"):
            raise InvalidInput(
                f"give the Session or Connection of your transaction first, not {session.__class__.__name__}"
            )
        row, idempotency_key = self._rows.make({"type": type, "payload": payload, **fields})
        result = session.execute(outbox_table.insert(), row)
        return _after(result, idempotency_key) if isawaitable(result) else idempotency_key


async def _after(insert: Awaitable[object], idempotency_key: str) -> str:
    await insert
    return idempotency_key
