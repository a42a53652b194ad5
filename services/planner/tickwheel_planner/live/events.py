"""The events in a record of the live topic, and which of them a stream wants."""

import json
import logging
from collections.abc import Iterator, Sequence
from functools import cached_property, lru_cache
from typing import Any, NamedTuple

from tickwheel.internal.store.feeds.changes import Change, stream_events, unpack_changes
from tickwheel_planner.live.topic_reader import Record

log = logging.getLogger(__name__)

# A stream is given this many events at a time, which bounds what waits in its socket.
MOST_IN_A_RUN = 200


class Subscription(NamedTuple):
    """An event must match all that is given."""

    queue_name: str | None = None
    job_id: str | None = None
    workflow_id: str | None = None


class Template(NamedTuple):
    """An event's name, and its data as JSON, in two parts around the job's id."""

    name: str
    head: str
    tail: str
    data: dict[str, Any]


def template_of(name: str, data: dict[str, Any], is_of_job: bool = False) -> Template:
    # The JSON is kept to ASCII, because some clients take Unicode's separators for the ends of lines.
    text = json.dumps(data, separators=(",", ":"))
    return Template(name, '{"job_id":"', '",' + text[1:], data) if is_of_job else Template(name, text, "", data)


class Run(NamedTuple):
    """Events that differ only in their job. `place` is that of the first within its record."""

    template: Template
    job_ids: Sequence[str]
    offset: int = 0
    place: int | None = None


def notice(name: str, **data: Any) -> Run:
    """Return an event that is about the stream itself, and has no place."""
    return Run(template_of(name, data), [""])


class DecodedRecord:
    """Every stream shares this work, and none of it is done until some stream needs it."""

    def __init__(self, record: Record) -> None:
        self._offset = record.offset
        self._changes: list[Change] = []
        self.subjects: set[str | None] = {None}
        try:
            for change in unpack_changes(record.batches):
                data = change["data"]
                self.subjects.update(change.get("ids", ()), (data.get("queue_name"), data.get("workflow_id")))
                self._changes.append(change)
        except (ValueError, TypeError, KeyError, AttributeError):
            log.error("the record at offset %d of the live topic cannot be read", record.offset)
        # Every stream of the tenant gets this event, whatever it is subscribed to.
        self.has_reset = any(change.get("name") == "reset" for change in self._changes)

    def runs(self, subscriptions: Sequence[Subscription], first_place: int, since_ms: int) -> Iterator[Run]:
        subscriptions = [each for each in subscriptions if self.has_reset or self.subjects.issuperset(each)]
        for change, template, place in self._events if subscriptions else ():
            data, ids = change["data"], change.get("ids", [""])
            wanted = (
                {None}
                if template.name == "reset"
                else {
                    each.job_id
                    for each in subscriptions
                    if each.queue_name in (None, data.get("queue_name"))
                    and each.workflow_id in (None, data.get("workflow_id"))
                }
            )
            if not wanted or change["at"] < since_ms:
                continue
            first = max(0, first_place - place)
            if None in wanted:
                for at in range(first, len(ids), MOST_IN_A_RUN):
                    yield Run(template, ids[at : at + MOST_IN_A_RUN], self._offset, place + at)
            elif not wanted.isdisjoint(ids):
                for at in range(first, len(ids)):
                    if ids[at] in wanted:
                        yield Run(template, [ids[at]], self._offset, place + at)

    @cached_property
    def _events(self) -> list[tuple[Change, Template, int]]:
        events, place = [], 0
        for change in self._changes:
            for name, data in stream_events(change):
                events.append((change, template_of(name, data, "ids" in change), place))
                place += len(change.get("ids", [""]))
        return events


decode = lru_cache(maxsize=64)(DecodedRecord)
