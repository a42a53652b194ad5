"""Looking after Django's database connections around each job, as Django does around each request."""

from collections.abc import AsyncIterator, Iterator

from asgiref.sync import SyncToAsync, ThreadSensitiveContext
from django.db import connections, reset_queries

from tickwheel.internal.handlers.hooks import TwoFormAround


def _around_thread() -> Iterator[None]:
    """The thread is used again, so its connections are kept for as long as they work and CONN_MAX_AGE allows."""
    # Only a test that runs a `LocalJob` is in a transaction already, and closing that would undo its data.
    borrowed = {each.alias for each in connections.all(initialized_only=True) if each.in_atomic_block}
    if not borrowed:
        reset_queries()
    _close_old_connections(borrowed)
    try:
        yield
    finally:
        _close_old_connections(borrowed)


async def _around_coroutine() -> AsyncIterator[None]:
    """Give `sync_to_async`, and so the async ORM, a thread for this job alone, as Django does under ASGI.

    All jobs would otherwise queue for one thread, and share its connections and transactions.
    """
    async with ThreadSensitiveContext() as context:
        try:
            yield
        finally:
            # The thread ends with the job, so its connections cannot be kept. They are closed without an await, which
            # a cancellation could withdraw; leaving the context then waits for it. A job that made no call has no
            # thread.
            if thread := SyncToAsync.context_to_thread_executor.get(context):
                thread.submit(connections.close_all)


def _close_old_connections(borrowed: set[str]) -> None:
    for connection in connections.all(initialized_only=True):
        if connection.alias in borrowed:
            continue
        if connection.in_atomic_block:
            # Django would close it and keep it, and every later job of this thread would fail on it.
            del connections[connection.alias]
            connection.close()
        else:
            connection.close_if_unusable_or_obsolete()


around_job = TwoFormAround(_around_thread, _around_coroutine)
