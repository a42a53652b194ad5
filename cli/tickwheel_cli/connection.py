"""The client that a command talks through."""

import logging

import click

from tickwheel import Client
from tickwheel_cli.output import warn

# Someone is waiting at the terminal, and would rather hear soon that the planner is away.
_RETRY_SECONDS = 3
# This is long enough for a planner to restart. The work carries on meanwhile.
RETRY_SECONDS_WHILE_WAITING = 60


class _Warnings(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        warn([record.getMessage()])


def connect(retry_seconds: float = _RETRY_SECONDS, timeout: float = 30) -> Client:
    """Return a client that is closed when the command ends, and that prints the planner's warnings."""
    context, log, handler = click.get_current_context(), logging.getLogger("tickwheel.client"), _Warnings()
    log.addHandler(handler)
    context.call_on_close(lambda: log.removeHandler(handler))
    return context.with_resource(Client(timeout=timeout, retry_seconds=retry_seconds))
