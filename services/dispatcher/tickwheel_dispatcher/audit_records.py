"""An event as the audit topic carries it."""

from collections.abc import Iterable
from functools import lru_cache
from typing import Any

import orjson

from tickwheel.internal.kafka.producer import Record
from tickwheel.internal.model.delivery import FORMAT_VERSION
from tickwheel.internal.model.fields import as_datetime
from tickwheel.internal.model.outcomes import DETAILS_NOT_FOR_EVENTS
from tickwheel.internal.model.values import trimmed
from tickwheel.internal.store.events.outbox import Event
from tickwheel.internal.store.ids import created_ms

_TIMES = ("scheduled_at", "next_attempt_at")
_ABOUT_NO_JOB = dict.fromkeys(
    ("tenant", "job_id", "type", "queue_name", "key", "schedule", "schedule_id", "attempt", "worker")
) | dict.fromkeys(("created_at", "scheduled_at", "started_at"))


def audit_records(events: Iterable[Event]) -> list[Record]:
    """Return Kafka records, keyed by job or else by schedule, so that the events of each stay in order."""
    records: list[Record] = []
    last_state = None
    for event in events:
        # The events of a job group share one state, and differ only in their ids.
        if event.state is None or event.state is not last_state:
            last_state, record = event.state, _shared_fields(event)
        record["event_id"] = event.id
        if event.job_id:
            record["job_id"], record["created_at"] = event.job_id, _time(created_ms(event.job_id))
        key = event.job_id or event.details.get("schedule_id") or event.details.get("tenant", "")
        records.append((key.encode(), trimmed(orjson.dumps(record))))
    return records


def _shared_fields(event: Event) -> dict[str, Any]:
    record: dict[str, Any] = {"v": FORMAT_VERSION, "event_id": None, "event": event.name, "at": _time(event.at_ms)}
    if (state := event.state) is None:
        record |= _ABOUT_NO_JOB
    else:
        tenant, _, queue_name = state.queue_id.partition("/")
        record |= {
            "tenant": tenant,
            "job_id": None,
            "type": state.type,
            "queue_name": queue_name,
            "key": state.rules.key or None,
            "schedule": state.rules.schedule_name or None,
            "schedule_id": state.rules.schedule_id or None,
            "attempt": state.attempt,
            "worker": state.worker or None,
            "created_at": None,
            "scheduled_at": _time(state.first_due_ms),
            "started_at": _time(state.started_ms) if state.attempt else None,
        }
        if state.rules.workflow_id:
            record["workflow_id"] = state.rules.workflow_id
        if state.rules.tags:
            record["tags"] = orjson.Fragment(state.rules.tags.json)
    for name, value in event.details.items():
        if name == "tags_json":
            record["tags"] = orjson.Fragment(value)
        elif name not in DETAILS_NOT_FOR_EVENTS:
            record[name] = _time(value) if name in _TIMES else value
    return record


@lru_cache(maxsize=4096)
def _time(at_ms: int) -> Any:
    return as_datetime(at_ms).isoformat(timespec="milliseconds").replace("+00:00", "Z")
