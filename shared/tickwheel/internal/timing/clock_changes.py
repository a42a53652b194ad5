"""Where a zone's clocks jump, and the conversions between instants and wall times that depend on it."""

from bisect import bisect_left
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from tickwheel.internal.timing.instants import DAY_MS, SECOND_MS, to_local

_DAYS_PER_BLOCK = 256
_BLOCK_MS = _DAYS_PER_BLOCK * DAY_MS


class ClockChange(NamedTuple):
    """At `at_ms` the clocks, about to show `old_wall`, show `new_wall` instead."""

    at_ms: int
    old_wall: int
    new_wall: int

    @property
    def is_gap(self) -> bool:
        return self.new_wall > self.old_wall


def offset_at(zone: str, at_ms: int) -> int:
    offset = to_local(at_ms, zone).utcoffset()
    return int(offset.total_seconds()) * SECOND_MS if offset else 0


def wall_at(zone: str, at_ms: int) -> int:
    return at_ms + offset_at(zone, at_ms)


def changes_between(zone: str, after_ms: int, until_ms: int) -> Iterator[ClockChange]:
    """Return the changes in (after_ms, until_ms], in order."""
    for block in range(after_ms // _BLOCK_MS, until_ms // _BLOCK_MS + 1):
        for change in _changes_in_block(zone, block):
            if after_ms < change.at_ms <= until_ms:
                yield change


@lru_cache(maxsize=16_384)
def _changes_in_block(zone: str, block: int) -> tuple[ClockChange, ...]:
    # zoneinfo does not list its transitions. No zone has two in a day, so a daily probe finds them all.
    probes = range(block * _BLOCK_MS, (block + 1) * _BLOCK_MS + 1, DAY_MS)
    offsets = [offset_at(zone, probe) for probe in probes]
    return tuple(
        _locate_change(zone, probe, old, new)
        for probe, old, new in zip(probes, offsets, offsets[1:], strict=False)
        if old != new
    )


def _locate_change(zone: str, from_ms: int, old_offset: int, new_offset: int) -> ClockChange:
    seconds = range(from_ms, from_ms + DAY_MS + 1, SECOND_MS)
    at_ms = seconds[bisect_left(seconds, True, key=lambda second: offset_at(zone, second) != old_offset)]
    return ClockChange(at_ms, at_ms + old_offset, at_ms + new_offset)


def first_instant(zone: str, wall: int) -> int:
    """Return when the clocks first reach a wall time: its first pass if it repeats, or the gap's end if skipped."""
    for change in changes_between(zone, wall - DAY_MS, wall + DAY_MS):
        if wall < change.old_wall:
            return change.at_ms - (change.old_wall - wall)
        if wall < change.new_wall:
            return change.at_ms
    return wall - offset_at(zone, wall + DAY_MS)


def furthest_wall(zone: str, at_ms: int) -> int:
    """Return the latest wall time shown so far, which stands still while a repeated stretch has its second pass."""
    reached = [change.old_wall - 1 for change in changes_between(zone, at_ms - DAY_MS, at_ms)]
    return max([wall_at(zone, at_ms), *reached])
