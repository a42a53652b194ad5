"""When schedules run: pure functions of epoch milliseconds, with no clock of their own."""

from tickwheel.timing.calendars import Calendar
from tickwheel.timing.description import describe
from tickwheel.timing.instants import format_local, format_utc, parse_time, to_ms
from tickwheel.timing.jitter import jitter_ms
from tickwheel.timing.model import Timing
from tickwheel.timing.previews import Note, Preview, preview
from tickwheel.timing.series import Occurrence
from tickwheel.timing.templates import fill_template, has_placeholders
from tickwheel.timing.zones import canonical_zone, load_zone

__all__ = [
    "Calendar",
    "Note",
    "Occurrence",
    "Preview",
    "Timing",
    "canonical_zone",
    "describe",
    "fill_template",
    "format_local",
    "format_utc",
    "has_placeholders",
    "jitter_ms",
    "load_zone",
    "parse_time",
    "preview",
    "to_ms",
]
