"""Changing all the jobs that match some filters. `on_progress` is given the count so far, after each step."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, Unpack

from tickwheel.client.fields import JobFilters, encode_filters
from tickwheel.client.lazy import replies
from tickwheel.client.planner import Model, Planner, Repeat, Steps
from tickwheel.errors import InvalidInput

OnProgress = Callable[[int], object] | None


def cancel_many(
    planner: Planner,
    *,
    free_idempotency_key: bool = False,
    dry_run: bool = False,
    on_progress: OnProgress = None,
    **filters: Unpack[JobFilters],
) -> Steps[replies.JobsCancelled]:
    """Cancel every waiting job that matches, retries included. Running jobs are left alone. `dry_run` only counts."""
    body = _choice_of(filters) | {"dry_run": dry_run}
    if free_idempotency_key:
        body["free_idempotency_key"] = True
    return _to_the_end(planner, replies.JobsCancelled, "cancel", "cancelled_count", body, "harmless", on_progress)


def set_priority_many(
    planner: Planner,
    priority: int,
    *,
    dry_run: bool = False,
    on_progress: OnProgress = None,
    **filters: Unpack[JobFilters],
) -> Steps[replies.JobsReprioritized]:
    """Give a priority to every waiting job that matches. `dry_run` only counts."""
    body, model = _choice_of(filters) | {"dry_run": dry_run, "priority": priority}, replies.JobsReprioritized
    return _to_the_end(planner, model, "priority", "reprioritized_count", body, "harmless", on_progress)


def retry_many(
    planner: Planner, *, dry_run: bool = False, on_progress: OnProgress = None, **filters: Unpack[JobFilters]
) -> Steps[replies.JobsRetried]:
    """Run again every dead letter in Redis that matches. `dry_run` only counts."""
    body = _choice_of(filters) | {"dry_run": dry_run}
    repeat: Repeat = "harmless" if dry_run else "never"
    return _to_the_end(planner, replies.JobsRetried, "retry", "retried_count", body, repeat, on_progress)


def _choice_of(filters: JobFilters) -> dict[str, Any]:
    # Leaving such a filter out, as a list does, would change more jobs than were meant.
    if unset := [name for name, value in filters.items() if value is None]:
        raise InvalidInput(f"{unset[0]} is None; give it a value, or leave it out")
    return encode_filters(filters)


def _to_the_end(
    planner: Planner,
    model: type[Model],
    action: str,
    counted: str,
    body: dict[str, Any],
    repeat: Repeat,
    on_progress: OnProgress,
) -> Steps[Model]:
    total = 0
    while True:
        reply = yield from planner.change(model, "POST", f"/jobs/{action}", body, repeat=repeat)
        fields = dict(reply)
        total += fields[counted]
        if on_progress:
            on_progress(total)
        if not fields["has_more"]:
            return reply.model_copy(update={counted: total})
        body = body | {"cursor": fields["next_cursor"]}
