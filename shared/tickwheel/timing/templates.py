"""Filling a schedule's payload template for one occurrence."""

import re
from collections.abc import Callable
from typing import Any

from tickwheel.timing.instants import format_utc, to_local
from tickwheel.timing.series import Occurrence

_PLACEHOLDER = re.compile(r"\{\{(scheduled_at|local_date|unshifted_date|schedule)\}\}")
_SERIALISED_PLACEHOLDER = re.compile(_PLACEHOLDER.pattern.encode())


def has_placeholders(raw: bytes) -> bool:
    """Whether a template, serialised as JSON, may need filling."""
    return _SERIALISED_PLACEHOLDER.search(raw) is not None


def fill_template(template: Any, *, name: str, timezone: str, occurrence: Occurrence) -> Any:
    """A copy of a JSON value with the placeholders in its strings filled in. Object keys stay as they are."""
    values = {
        "scheduled_at": format_utc(occurrence.at_ms),
        "local_date": to_local(occurrence.at_ms, timezone).date().isoformat(),
        "unshifted_date": to_local(occurrence.unshifted_ms, timezone).date().isoformat(),
        "schedule": name,
    }
    return _fill(template, lambda match: values[match[1]])


def _fill(value: Any, replace: Callable[[re.Match[str]], str]) -> Any:
    if isinstance(value, str):
        return _PLACEHOLDER.sub(replace, value)
    if isinstance(value, list):
        return [_fill(item, replace) for item in value]
    if isinstance(value, dict):
        return {key: _fill(item, replace) for key, item in value.items()}
    return value
