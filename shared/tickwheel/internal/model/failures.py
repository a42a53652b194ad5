"""Turning what a handler raised into an error and a traceback that fit in the store and still show the cause."""

import traceback
from typing import Any

from tickwheel.errors import Abort, ChildFailed, Retry

ERROR_CHARACTERS = 2048
TRACE_CHARACTERS = 8192
_PART_CHARACTERS = 1000
_CUT = " [...] "


def describe_failure(error: BaseException) -> tuple[str, dict[str, Any]]:
    """The error, and the keyword arguments of `outcomes.failed`. It works whatever the exception's own methods do."""
    details: dict[str, Any] = {"traceback": _traceback_of(error), "error_class": class_path(error)}
    causes = _leaves(error)
    if waits := failed_waits(error):
        details["failed_waits"] = waits
    # A TaskGroup wraps what its tasks raise.
    if all(isinstance(each, Retry | Abort) for each in causes):
        cause = next((each for each in causes if isinstance(each, Abort)), causes[0])
        wish = {"give_up": True} if isinstance(cause, Abort) else {"retry_after": vars(cause).get("after")}
        if is_postponement(error):
            wish["counts"] = False
        return shortened(_text_of(cause), ERROR_CHARACTERS) or type(cause).__name__, details | wish
    summary = _summary(error) if causes[0] is error else f"{_summary(error)}: {_summary(causes[0])}"
    return shortened(summary, ERROR_CHARACTERS), details


def class_path(error: BaseException) -> str:
    return f"{type(error).__module__}.{type(error).__qualname__}"


def is_postponement(error: BaseException) -> bool:
    return all(isinstance(each, Retry) and not vars(each).get("counts", True) for each in _leaves(error))


def failed_waits(error: BaseException) -> list[str]:
    """Name the waits whose `ChildFailed` the handler let through, or raised another error from."""
    causes = _leaves(error)
    for each in causes.copy():
        # Any other error that is raised in an `except` block may have nothing to do with what was caught.
        link = "__context__" if isinstance(each, Retry | Abort) else "__cause__"
        causes += [vars(BaseException)[name].__get__(each) for name in ("__cause__", link)]
    return list(dict.fromkeys(name for each in causes if isinstance(each, ChildFailed) for name in each._waits))


def shortened(text: str, most: int) -> str:
    """Cut out the middle, since either end may name the cause."""
    if len(text) <= most:
        return text
    kept = most - len(_CUT)
    return text[: kept // 2] + _CUT + text[len(text) - (kept - kept // 2) :]


def _traceback_of(error: BaseException) -> str:
    try:
        parts = _parts(traceback.TracebackException.from_exception(error))
    except BaseException:
        frames = traceback.format_tb(BaseException.__traceback__.__get__(error))  # type: ignore[union-attr]
        parts = ["Traceback (most recent call last):\n", *frames, f"{_summary(error)}\n"]
    return _without_middle_frames([shortened(part, _PART_CHARACTERS) for part in parts])


def _parts(trace: traceback.TracebackException) -> list[str]:
    """One string for each frame and heading. The lines of a message or note, which may be millions, stay together."""
    parts: list[list[str]] = []
    is_in_message = False
    for line in trace.format():
        is_message = not _is_frame(line) and "Traceback (most recent call last)" not in line[:80]
        if is_message and is_in_message:
            parts[-1].append(shortened(line, _PART_CHARACTERS))
        else:
            parts.append([line])
        is_in_message = is_message
    return ["".join(lines) for lines in parts]


def _without_middle_frames(parts: list[str]) -> str:
    """Thin out deep stacks, so that every exception of a chain keeps its message and its outermost and last frames."""
    for kept in (None, 16, 8, 4, 2, 1):
        text, frames = "", list[str]()
        for part in (*parts, ""):
            if _is_frame(part):
                frames.append(part)
                continue
            if kept is not None and len(frames) > 2 * kept + 1:
                frames[kept:-kept] = [f"  [{len(frames) - 2 * kept} frames left out]\n"]
            text, frames = text + "".join(frames) + part, []
        if len(text) <= TRACE_CHARACTERS:
            break
    return shortened(text, TRACE_CHARACTERS)


def _is_frame(part: str) -> bool:
    return part[:200].lstrip(" |").startswith('File "')


def _leaves(error: BaseException) -> list[BaseException]:
    if isinstance(error, BaseExceptionGroup):
        return [leaf for each in error.exceptions for leaf in _leaves(each)]
    return [error]


def _summary(error: BaseException) -> str:
    text = _text_of(error)
    return f"{type(error).__name__}: {text}" if text else type(error).__name__


def _text_of(error: BaseException) -> str:
    try:
        return str(error)
    except BaseException:
        # Its arguments usually hold what it would have said.
        return ", ".join(each for each in BaseException.args.__get__(error) if isinstance(each, str))  # type: ignore[attr-defined]
