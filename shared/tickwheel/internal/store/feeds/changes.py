"""A change as a feed holds it, and the events that it stands for."""

from typing import Any, NotRequired, TypedDict

import msgpack

from tickwheel.internal.model.fields import format_utc

ENDED_STATUSES = ("completed", "deadletter", "cancelled", "skipped")


class Change(TypedDict):
    """Either of jobs, which have `ids` and all changed alike, or of something else, which has a `name`."""

    at: int
    data: dict[str, Any]
    name: NotRequired[str]
    ids: NotRequired[list[str]]
    # A new job has none.
    old_status: NotRequired[str]
    has_failed: NotRequired[bool]
    is_retried: NotRequired[bool]
    begins_workflow: NotRequired[bool]
    # Only the feed of webhooks has these two, as JSON. A change with a body stands for a completion webhook.
    result: NotRequired[str]
    body: NotRequired[str]


def unpack_changes(batches: bytes) -> list[Change]:
    """Read any number of batches that lie end to end."""
    # A script may have shortened a text in the middle of a character.
    unpacker = msgpack.Unpacker(unicode_errors="ignore")
    unpacker.feed(batches)
    return [change for batch in unpacker for change in batch]


def data_of(change: Change) -> dict[str, Any]:
    """Return what an event says of a change, but for a job's id."""
    data = dict(sorted(change["data"].items())) | {"timestamp": format_utc(change["at"])}
    if change.get("has_failed"):
        data["error"] = data.get("error") or data.get("reason")
        data["will_retry"] = data["status"] not in ENDED_STATUSES
    return data


def stream_events(change: Change) -> list[tuple[str, dict[str, Any]]]:
    """Return the name and data of each event that a stream gets. The change of status comes last."""
    data = data_of(change)
    if "name" in change:
        return [(change["name"], data)]
    old, new = change.get("old_status"), data["status"]
    happened = {"job.created": old is None, "job.completed": new == "completed", "job.failed": change.get("has_failed")}
    events = [(name, data) for name, has_happened in happened.items() if has_happened]
    if (old := old or "scheduled") != new:
        events.append(("job.status", data | {"old_status": old, "new_status": new}))
    return events


def webhook_events(change: Change) -> list[str]:
    """Return the names of the events that outgoing webhooks may get."""
    if "name" in change:
        return [change["name"]]
    data, status = change["data"], change["data"]["status"]
    is_first_start = status == "processing" and data["attempt"] == 1
    happened = {
        "job.created": "old_status" not in change,
        "job.retried": change.get("is_retried"),
        "schedule.triggered": "schedule_id" in data and (is_first_start or change.get("begins_workflow")),
        "job.started": status == "processing",
        "job.failed": change.get("has_failed"),
        ending_event(status): status in ENDED_STATUSES,
    }
    return [name for name, has_happened in happened.items() if has_happened]


def ending_event(status: str) -> str:
    return "job.deadlettered" if status == "deadletter" else f"job.{status}"
