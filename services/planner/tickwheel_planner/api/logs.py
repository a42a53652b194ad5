"""Reading a job's log, and an HTTP worker's lines and progress."""

from typing import Annotated

from fastapi import Query
from pydantic import Field

from tickwheel.errors import LeaseLost
from tickwheel.internal.model.attempt_log import AttemptLog, Level, Unsent, as_utf8, checked_progress
from tickwheel.internal.model.fields import TimeMs, as_datetime
from tickwheel.internal.store.logs.logs import Report
from tickwheel.replies import LogLine, Success
from tickwheel_planner import moved_dead_letters as anywhere
from tickwheel_planner.api.routing import Body, Call, Routes
from tickwheel_planner.worker_requests import Holder

route = Routes("Logs")
_HIGHEST_NUMBER = 10**13


class SentLine(Body):
    message: str
    level: Level = "info"
    at: TimeMs | None = Field(None, description="When it was logged. The default is now.")


class SentLines(Holder):
    lines: Annotated[list[SentLine], Field(max_length=10_000)]


class SentProgress(Holder):
    fraction: Annotated[float, Field(strict=True, json_schema_extra={"minimum": 0, "maximum": 1})]
    message: str | None = None


@route("GET", "/jobs/{id}/logs", "read")
async def get_job_logs(
    call: Call,
    id: str,
    after: Annotated[int, Query(ge=0, le=_HIGHEST_NUMBER, description="Only lines with a higher number.")] = 0,
    tail: Annotated[int | None, Query(ge=0, le=_HIGHEST_NUMBER, description="Only this many of the newest.")] = None,
) -> list[LogLine]:
    """What the job's attempts have logged, oldest first. It is whole by the time that the job has ended."""
    await anywhere.get_job(call.store, call.tenant, id, entries=1)
    return [
        LogLine(at=as_datetime(at_ms), level=level, message=message, attempt=attempt, number=number)
        for number, at_ms, level, message, attempt in await call.store.logs.read(id, after, tail)
    ]


@route("POST", "/jobs/{id}/logs", "worker", body=SentLines, repeatable=True)
async def send_logs(call: Call, id: str) -> Success:
    """Add lines to the log of a claimed job. A repeat with the same Idempotency-Key adds none."""
    sent, log = await call.read(SentLines), AttemptLog(call.store.settings.max_log_bytes)
    now_ms = int(call.store.clock.now())
    for line in sent.lines:
        log.add(line.at or now_ms, line.level, [as_utf8(line.message)])
    return await _store(call, Report(id, sent.lease_id, log.unsent()), call.request_name())


@route("POST", "/jobs/{id}/progress", "worker", body=SentProgress)
async def send_progress(call: Call, id: str) -> Success:
    """Say how far a claimed job has got."""
    sent = await call.read(SentProgress)
    return await _store(call, Report(id, sent.lease_id, Unsent([], checked_progress(sent.fraction, sent.message))))


async def _store(call: Call, report: Report, request: str | None = None) -> Success:
    await call.store.jobs.get(call.tenant, report.id, entries=1)
    await call.store.format.require("a job's log or progress")
    if not await call.store.logs.append_last(report, call.tenant, request):
        raise LeaseLost(f"this lease no longer holds job {report.id}; stop working on it")
    return Success()
