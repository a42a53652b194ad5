"""Keeping the records of Python's `logging` with the attempt that made them.

A handler on the root logger would not do. `basicConfig` and `dictConfig` remove it, a logger that does not propagate
never reaches it, and under the root's usual level, WARNING, no record of an `info` is even made. So two methods of
`Logger` are wrapped. What the app's own log handlers are given stays as the app has set it up.
"""

import logging
import os
from collections.abc import Callable
from contextvars import ContextVar
from functools import cache
from typing import TYPE_CHECKING, Any, Protocol

from tickwheel.internal.model.attempt_log import Level, Progress, as_utf8

if TYPE_CHECKING:
    from tickwheel.job import Job

# This is the job whose handler the running code is part of.
current_job: "ContextVar[Job | None]" = ContextVar("tickwheel job", default=None)

# These name the cluster's servers, which are not a tenant's to see.
_OPERATORS_LOGGERS = ("tickwheel.internal.", "tickwheel_executor.")
_LEVELS: tuple[Level, ...] = ("debug", "debug", "info", "warning", "error", "critical")
_formatter = logging.Formatter()


class LogWriter(Protocol):
    def add(self, at_ms: int, level: Level, lines: list[bytes]) -> None: ...

    def set_progress(self, progress: Progress) -> None: ...


@cache
def capture_logs() -> None:
    """From now on, a record that a handler makes is kept, and carries the job's id, type and attempt."""
    is_enabled, call_handlers = logging.Logger.isEnabledFor, logging.Logger.callHandlers

    def is_enabled_or_kept(self: logging.Logger, level: int) -> bool:
        return is_enabled(self, level) or _only_root_refuses(self, level)

    def call_handlers_and_keep(self: logging.Logger, record: logging.LogRecord) -> None:
        # asyncio reports a forgotten task when it is collected, which may be in the middle of any other job.
        if (job := current_job.get()) is None or self.name == "asyncio":
            log = None
        elif log := job._supervisor.log_of(job):
            for name, value in (("job_id", job.id), ("type", job.type), ("attempt", job.attempt)):
                vars(record).setdefault(name, value)
        if is_enabled(self, record.levelno) or not _only_root_refuses(self, record.levelno):
            call_handlers(self, record)
        # This comes last, so that what the filter of a log handler has masked is masked here too. No such filter is
        # shown a record that its handler would not get, since one that counts records would then drop the wrong ones.
        if log and not self.name.startswith(_OPERATORS_LOGGERS):
            log.add(int(record.created * 1000), _LEVELS[min(record.levelno // 10, 5)], [as_utf8(_text_of(record))])

    logging.Logger.isEnabledFor = is_enabled_or_kept  # type: ignore[method-assign]
    logging.Logger.callHandlers = call_handlers_and_keep  # type: ignore[method-assign]
    # A forked child has only a copy of the attempt's log, whose lock may be held for ever.
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(after_in_child=lambda: current_job.set(None))


def call_as_part_of(job: "Job | None", function: Callable[..., Any], *args: Any) -> Any:
    """Call a function on a pool's thread, which has no context of its caller's."""
    token = current_job.set(job)
    try:
        return function(*args)
    finally:
        current_job.reset(token)


def _only_root_refuses(logger: logging.Logger, level: int) -> bool:
    """Within a job, the root's level decides only what is printed. A level that was given to a logger still holds."""
    if level < logging.INFO or current_job.get() is None or logger.disabled or logger.manager.disable >= level:
        return False
    while logger.parent and not logger.level:
        logger = logger.parent
    return logger is logging.root


def _text_of(record: logging.LogRecord) -> str:
    try:
        return _formatter.format(record)
    except Exception as error:
        # As in `logging` itself, a mistake in a log call must not fail the work.
        return f"[the log call at {record.pathname}:{record.lineno} raised {type(error).__name__}]"
