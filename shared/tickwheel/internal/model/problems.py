"""Pydantic's validation errors, reworded to name the field, the cause and the remedy."""

import difflib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import lru_cache
from typing import Any, NamedTuple, TypeVar, get_args

from pydantic import BaseModel, ValidationError

from tickwheel.errors import InvalidInput, TickwheelError
from tickwheel.internal.model.fields import PRINTABLE, TENANT_NAME

Refusal = TypeVar("Refusal", bound=TickwheelError)
_MOST_PROBLEMS = 20
# Pydantic lists either all its errors or none, at some hundreds of bytes each.
_MOST_LISTED = 20_000
# Finding a near name costs as much as validating dozens of jobs.
_MOST_SUGGESTIONS = 3
_PATTERN_MEANINGS = {
    PRINTABLE: "must not contain control characters such as tabs or line breaks",
    TENANT_NAME: "may contain only lower-case letters, digits and '-'",
}
# People bring these names from other schedulers. They are too unlike ours for a spelling match.
_SYNONYMS = {
    "cron": "cron_expression",
    "schedule": "cron_expression",
    "every": "every_seconds",
    "interval": "every_seconds",
    "tz": "timezone",
    "run_at": "scheduled_at",
    "runAt": "scheduled_at",
    "eta": "scheduled_at",
    "at": "scheduled_at",
    "countdown": "scheduled_at",
    "delay": "scheduled_at",
    "args": "payload",
    "data": "payload",
    "payload": "payload_template",
    "task": "type",
    "task_id": "idempotency_key",
    "kwargs": "payload",
    "headers": "tags",
    "time_limit": "timeout_seconds",
    "soft_time_limit": "timeout_seconds",
    "retry_backoff": "backoff",
    "default_retry_delay": "backoff",
    "debounce": "overlap",
    "rate_limit": "key_rate",
}


class Problem(NamedTuple):
    field: str
    message: str
    code: str


def explain_errors(error: ValidationError, model: type | None = None) -> list[Problem]:
    """List what is wrong. With the model that was validated, an unknown field gets the nearest known name."""
    if error.error_count() > _MOST_LISTED:
        return [Problem("", f"{error.error_count():,} fields are unknown or not valid", "too_many_errors")]
    return explain_details(error.errors(include_url=False, include_input=False), model)


def explain_details(details: Sequence[Mapping[str, Any]], model: type | None = None) -> list[Problem]:
    problems, unknown = [], 0
    for detail in details[:_MOST_PROBLEMS]:
        unknown += detail["type"] == "extra_forbidden"
        message = _reword(detail, model if unknown <= _MOST_SUGGESTIONS else None)
        problems.append(Problem(".".join(str(part)[:80] for part in detail["loc"]), message, detail["type"]))
    return problems


def invalid_input(error: ValidationError, model: type | None = None) -> InvalidInput:
    return refusal(explain_errors(error, model))


def refusal(problems: list[Problem]) -> InvalidInput:
    message = "; ".join(f"{each.field}: {each.message}" if each.field else each.message for each in problems)
    return InvalidInput(message, details=[problem._asdict() for problem in problems])


def without_frames(error: Refusal) -> Refusal:
    """Make an error cheap to keep. Its traceback and context would keep the refused input alive."""
    error.__context__ = None
    return error.with_traceback(None)


def _reword(detail: Mapping[str, Any], model: type | None) -> str:
    kind, context = detail["type"], detail.get("ctx", {})
    if kind == "extra_forbidden":
        path = tuple(part[:80] for part in detail["loc"][:-1] if isinstance(part, str))
        return unknown_name("field", str(detail["loc"][-1]), _known_fields(model, path))
    if kind == "value_error":
        return str(context["error"])
    if kind == "string_pattern_mismatch" and context["pattern"] in _PATTERN_MEANINGS:
        return _PATTERN_MEANINGS[context["pattern"]]
    if kind in ("dict_type", "model_type", "model_attributes_type"):
        return "must be a JSON object"
    return str(detail["msg"])


def unknown_name(what: str, name: str, known: Iterable[str]) -> str:
    known = tuple(known)
    nearest = _nearest(name[:80], known) if known else None
    return f"unknown {what}; did you mean {nearest!r}?" if nearest else f"unknown {what}"


# This is cached because a bulk tends to make the same mistake in every job.
@lru_cache(maxsize=1024)
def _nearest(name: str, known: tuple[str, ...]) -> str | None:
    if _SYNONYMS.get(name) in known:
        return _SYNONYMS[name]
    return next(iter(difflib.get_close_matches(name.lower(), known, 1, 0.5)), None)


@lru_cache(maxsize=256)
def _known_fields(model: Any, path: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(_field_names(model, path))


def _field_names(annotation: Any, path: Sequence[str]) -> Iterator[str]:
    """Return the names of the fields that are allowed at `path` within a model or TypedDict."""
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        fields = {field.alias or name: field.annotation for name, field in annotation.model_fields.items()}
    elif hasattr(annotation, "__required_keys__"):
        fields = annotation.__annotations__
    else:
        for inner in get_args(annotation):
            yield from _field_names(inner, path)
        return
    yield from _field_names(fields.get(path[0]), path[1:]) if path else fields
