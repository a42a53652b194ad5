"""Filling a schedule's payload template for one occurrence."""

import difflib
import re
from collections.abc import Callable
from typing import Any

from tickwheel.internal.model.fields import format_utc
from tickwheel.internal.timing.instants import to_local
from tickwheel.internal.timing.series import Occurrence

_NAMES = ("scheduled_at", "local_date", "local_month", "unshifted_date", "schedule")
_PLACEHOLDER = re.compile(r"\{\{(" + "|".join(_NAMES) + r")\}\}")
_SERIALISED_PLACEHOLDER = re.compile(_PLACEHOLDER.pattern.encode())


def has_placeholders(raw: bytes) -> bool:
    """Return whether a template, serialised as JSON, may need filling."""
    return _SERIALISED_PLACEHOLDER.search(raw) is not None


def has_local_month(template: Any) -> bool:
    """Return whether a template has the one placeholder that a service of format 1 leaves unfilled."""
    return "{{local_month}}" in str(template)


def placeholder_warnings(template: Any) -> list[str]:
    """Warn of text that looks like a mistyped placeholder. Anything else in braces may be for the handler to fill."""
    warnings = []
    for typed in dict.fromkeys(re.findall(r"\{\{([\w -]{1,30})\}\}", str(template)[:10_000])[:20]):
        if typed not in _NAMES and (close := difflib.get_close_matches(typed.strip().lower(), _NAMES, 1, 0.8)):
            warnings.append(f"{{{{{typed}}}}} in payload_template is not filled in; did you mean {{{{{close[0]}}}}}?")
    return warnings


def fill_template(template: Any, *, name: str, timezone: str, occurrence: Occurrence) -> Any:
    """Return a copy of a JSON value with the placeholders in its strings filled in. Object keys stay as they are."""
    local_date = to_local(occurrence.at_ms, timezone).date()
    values = {
        "scheduled_at": format_utc(occurrence.at_ms),
        "local_date": local_date.isoformat(),
        "local_month": f"{local_date:%Y-%m}",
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
