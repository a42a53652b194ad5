"""The promise about schedules, against due times that are worked out here."""

import math
from collections import defaultdict
from collections.abc import Iterator

from loadtest.chaos.checker.history import ENDINGS, MILLISECOND, History
from loadtest.chaos.notes import Fault, Recorded, ScheduleSet


def one_job_per_occurrence(history: History) -> Iterator[str]:
    made: defaultdict[tuple[str | None, float | None], set[str]] = defaultdict(set)
    for id in history.ids_of.get(None, ()):
        start = history.runs(id)[0].start
        made[start.schedule, start.scheduled_at].add(id)
    for event in history.events:
        if event.schedule and event.event in ENDINGS and event.event != "completed":
            made[event.schedule, event.scheduled_at].add(event.job_id or event.event_id)
            if not event.reason:
                yield f"{event.schedule} at {event.scheduled_at} was {event.event} with no reason"
    for event in dropped_by_edits(history, by_last_release=False):
        yield f"{event.schedule} at {event.scheduled_at} was dropped by an edit whose version has that time too"

    for name, second, is_certain in due_times(history):
        count = len(made.pop((name, second), ()))
        if count > 1 or (is_certain and not count):
            yield f"{name} at {second} has {count} jobs or records of being missed"
    for schedule, at in made:
        yield f"{schedule} fired at {at}, when it was not due"


def dropped_by_edits(history: History, by_last_release: bool) -> list[Recorded]:
    """Return the runs that an edit dropped though it kept their times, from before the upgrade ended or from after.

    The last release does that, so what is dropped while it still serves is reported apart.
    """
    upgrades = [fault.undone_at for fault in history.notes.of(Fault) if fault.kind == "rolling-upgrade"]
    return [
        event
        for event in history.events
        if event.schedule and event.event in ENDINGS and "schedule was edited" in (event.reason or "")
        if (event.at <= max(upgrades, default=-math.inf)) == by_last_release and not _is_edited_away(history, event)
    ]


def _is_edited_away(history: History, event: Recorded) -> bool:
    """Return whether some version that may have come in at the moment of the event lacks its time."""
    return any(
        version.every_seconds and (event.scheduled_at or 0) % version.every_seconds
        for version in history.notes.of(ScheduleSet)
        if version.name == event.schedule and version.sent_at - MILLISECOND <= event.at <= version.at + MILLISECOND
    )


def due_times(history: History) -> Iterator[tuple[str, int, bool]]:
    """Return each schedule's due times, and whether each is certain: during an edit, either version may be in force.

    The workload ends by pausing every schedule.
    """
    versions_of = defaultdict(list)
    for version in sorted(history.notes.of(ScheduleSet), key=lambda each: each.sent_at):
        versions_of[version.name].append(version)
    for name, versions in versions_of.items():
        begins = [-math.inf, *(each.sent_at - MILLISECOND for each in versions)]
        ends = [*(each.at + MILLISECOND for each in versions), math.inf]
        spans = list(zip(begins, ends, [0, *(each.every_seconds for each in versions)], strict=True))
        for second in range(math.floor(versions[0].sent_at), math.ceil(versions[-1].at) + 1):
            fires = [every > 0 and second % every == 0 for begin, end, every in spans if begin <= second <= end]
            if any(fires):
                yield name, second, all(fires)
