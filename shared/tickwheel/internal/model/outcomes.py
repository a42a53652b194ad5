"""How an attempt ended, and what should become of its job. The forms are those that finish.lua takes."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, Literal

from tickwheel.errors import Abort, InvalidInput
from tickwheel.internal.model.backoff import Backoff
from tickwheel.internal.model.failures import ERROR_CHARACTERS, TRACE_CHARACTERS, shortened
from tickwheel.internal.model.job_spec import DEFAULT_MAX_RETRIES

Outcome = Literal[True] | dict[str, Any]

# These details of a failure are kept with the job and expire with it. Its history and the audit log leave them out.
DETAILS_NOT_FOR_EVENTS = ("traceback", "error_class", "output", "failed_waits")

_DEFAULT_BACKOFF = Backoff()


def completed(result: bytes | None = None) -> Outcome:
    return True if result is None else {"kind": "completed", "result": result}


def failed(
    job: Mapping[str, Any],
    retry_count: int,
    error: str,
    *,
    traceback: str | None = None,
    error_class: str | None = None,
    output: str | None = None,
    retry_after: float | None = None,
    give_up: bool = False,
    counts: bool = True,
    failed_waits: Sequence[str] = (),
) -> Outcome:
    """Decide between a retry and the dead letters, for a job (its stored body) whose latest attempt failed.

    An attempt that does not count is no failure, and only postpones its job.
    """
    error = shortened(_storable(error), ERROR_CHARACTERS)
    if not counts:
        return {"kind": "postponed", "reason": error, "retry_ms": _retry_ms(job, retry_count, retry_after)}
    details: dict[str, Any] = {"error": error}
    if failed_waits:
        details["failed_waits"] = failed_waits
    if traceback:
        details["traceback"] = shortened(_storable(traceback), TRACE_CHARACTERS)
    if error_class:
        details["error_class"] = shortened(_storable(error_class), ERROR_CHARACTERS)
    if output:
        details["output"] = _storable(output)[-TRACE_CHARACTERS:]
    outcome: dict[str, Any] = {"kind": "failed", "details": details}
    max_retries = job.get("max_retries", DEFAULT_MAX_RETRIES)
    if give_up:
        outcome["reason"] = f"aborted: {error}"
    elif retry_count >= max_retries:
        outcome["reason"] = f"failed with no retry left (max_retries is {max_retries}): {error}"
    else:
        outcome["retry_ms"] = _retry_ms(job, retry_count, retry_after)
    return outcome


def suspended(waits: list[str], reason: str) -> Outcome:
    """Return the outcome of an attempt that can go on once one of these waits is over."""
    return {"kind": "suspended", "waits": waits, "details": {"reason": _storable(reason)}}


def unrecordable_result(error: InvalidInput) -> Abort:
    """Abort the job. Its work is done, so running it again would do more harm than losing its result."""
    return Abort(f"the handler finished, but {error}")


def interrupted(kind: Literal["released", "lost", "stopped"], why: str) -> Outcome:
    """Return an outcome that is not the job's failure: a drain or an outage, a lost lease, or a cancel."""
    return {"kind": kind, "details": {"error" if kind == "lost" else "reason": why}}


def _retry_ms(job: Mapping[str, Any], retry_count: int, retry_after: float | None) -> int:
    if retry_after is not None:
        return math.ceil(retry_after * 1000)
    backoff = Backoff.model_construct(**job["backoff"]) if "backoff" in job else _DEFAULT_BACKOFF
    return backoff.delay_ms(retry_count + 1)


def _storable(text: str) -> str:
    return text.encode(errors="backslashreplace").decode()
