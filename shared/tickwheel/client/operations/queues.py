"""Queues, and the keys that jobs hold and wait for."""

from __future__ import annotations

from typing import Literal, Unpack

from tickwheel.client.fields import QueueFields
from tickwheel.client.lazy import replies
from tickwheel.client.planner import Planner, Steps, given, segment
from tickwheel.errors import InvalidInput


def list_queues(planner: Planner) -> Steps[list[replies.QueueInfo]]:
    """List the tenant's queues."""
    return planner.pages(replies.QueueInfo, "/queues")


def get_queue(planner: Planner, name: str) -> Steps[replies.QueueInfo]:
    """Return a queue's settings."""
    return planner.get(replies.QueueInfo, _path(name))


def queue_stats(planner: Planner, name: str) -> Steps[replies.QueueStats]:
    """Count a queue's jobs and workers."""
    return planner.get(replies.QueueStats, f"{_path(name)}/stats")


def configure_queue(planner: Planner, name: str, **fields: Unpack[QueueFields]) -> Steps[replies.QueueInfo]:
    """Change the settings given; None removes one. `rate_limit` is starts a second, across the cluster."""
    return planner.change(replies.QueueInfo, "PUT", f"{_path(name)}/config", fields, repeat="harmless")


def pause_queue(planner: Planner, name: str, reason: str | None = None) -> Steps[replies.QueuePaused]:
    """Stop a queue's jobs from starting. It still accepts new ones."""
    return planner.change(replies.QueuePaused, "POST", f"{_path(name)}/pause", given(reason=reason), repeat="harmless")


def resume_queue(planner: Planner, name: str) -> Steps[replies.QueueResumed]:
    """Let a paused queue's jobs start again."""
    return planner.change(replies.QueueResumed, "POST", f"{_path(name)}/resume", repeat="harmless")


def delete_queue(planner: Planner, name: str, *, delete_jobs: bool = False) -> Steps[None]:
    """Delete a queue with its finished jobs and dead letters.

    Unfinished jobs or schedules raise `Conflict`, unless `delete_jobs` says to delete them too.
    """
    yield from planner.call("DELETE", _path(name) + deletion_query(delete_jobs), repeat="deleting")


def list_keys(
    planner: Planner,
    *,
    q: str | None = None,
    sort: Literal["name", "most_waiting", "longest_held"] | None = None,
    limit: int | None = 100,
    offset: int = 0,
) -> Steps[list[replies.KeyInfo]]:
    """List the keys that are held, with their holders and waiters. Each word of `q` must be in the key, in any case."""
    return planner.pages(replies.KeyInfo, "/keys", limit, offset, q=q, sort=sort)


def get_key(planner: Planner, key: str, *, limit: int = 100, offset: int = 0) -> Steps[replies.KeyInfo]:
    """Return who holds a key, since when, and up to 1,000 of its waiters. A free key raises `NotFound`."""
    # A planner of the last release takes neither parameter.
    query = "" if (limit, offset) == (100, 0) else f"?limit={limit:d}&offset={offset:d}"
    return planner.get(replies.KeyInfo, f"/keys/{segment(key)}{query}")


def deletion_query(delete_jobs: bool) -> str:
    if not isinstance(delete_jobs, bool):
        raise InvalidInput(f"delete_jobs: must be True or False, not {delete_jobs!r}")
    return "?delete_jobs=true" if delete_jobs else ""


def _path(name: str) -> str:
    return f"/queues/{segment(name)}"
