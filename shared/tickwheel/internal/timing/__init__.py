"""When schedules run: pure functions of epoch milliseconds, with no clock of their own."""

from tickwheel.internal.timing.calendars import Calendar
from tickwheel.internal.timing.description import describe
from tickwheel.internal.timing.instants import format_local, parse_time, to_ms
from tickwheel.internal.timing.jitter import jitter_ms
from tickwheel.internal.timing.previews import preview
from tickwheel.internal.timing.series import Occurrence
from tickwheel.internal.timing.templates import fill_template, has_placeholders
from tickwheel.internal.timing.timing_spec import Timing
from tickwheel.internal.timing.zones import canonical_zone, load_zone

__all__ = [
    "Calendar",
    "Occurrence",
    "Timing",
    "canonical_zone",
    "describe",
    "fill_template",
    "format_local",
    "has_placeholders",
    "jitter_ms",
    "load_zone",
    "parse_time",
    "preview",
    "to_ms",
]
