"""The log and the progress of a `LocalJob`."""

from collections.abc import Iterator
from contextlib import contextmanager

from tickwheel.internal.handlers.log_capture import capture_logs
from tickwheel.internal.model.attempt_log import AttemptLog, read_lines
from tickwheel.internal.model.fields import as_datetime
from tickwheel.internal.model.settings import Settings
from tickwheel.job import Job
from tickwheel.replies import JobProgress, LogLine


class LocalLog:
    def __init__(self) -> None:
        self._attempts: dict[Job, AttemptLog] = {}
        self._running: Job | None = None

    @contextmanager
    def keeping(self, job: Job) -> Iterator[None]:
        capture_logs()
        self._attempts[job], self._running = AttemptLog(Settings.max_log_bytes), job
        try:
            yield
        finally:
            self._running = None

    def of(self, job: object) -> AttemptLog | None:
        running = self._running
        return self._attempts[running] if running and job is running else None

    def lines(self) -> list[LogLine]:
        found: list[LogLine] = []
        for job, log in self._attempts.copy().items():
            earlier = found[-1].number if found else 0
            found += [
                LogLine(at=as_datetime(at_ms), level=level, message=message, attempt=attempt, number=earlier + number)
                for number, at_ms, level, message, attempt in read_lines(
                    (job.attempt, chunk) for chunk in log.unsent().chunks
                )
            ]
        return found

    def progress(self) -> JobProgress | None:
        reported = (log.unsent().progress for log in reversed(self._attempts.copy().values()))
        return next((JobProgress(**each._asdict()) for each in reported if each), None)
