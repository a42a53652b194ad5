"""Jobs that failed for good."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any, Literal, Unpack

from tickwheel.client.fields import DeadLetterFilters, Time, encode_filters
from tickwheel.client.lazy import replies
from tickwheel.client.planner import Planner, Steps, given

_MOST_AT_ONCE = 10_000


def list_dead_letters(
    planner: Planner,
    *,
    limit: int | None = 100,
    offset: int = 0,
    order_dir: Literal["asc", "desc"] | None = None,
    **filters: Unpack[DeadLetterFilters],
) -> Steps[list[replies.JobInfo]]:
    """List the dead letters that match all the filters, newest first."""
    return planner.pages(replies.JobInfo, "/jobs/dlq", limit, offset, order_dir=order_dir, **encode_filters(filters))


def retry_dead_letters(
    planner: Planner,
    job_ids: Iterable[str] | None = None,
    *,
    queue_name: str | None = None,
    type: str | None = None,
    older_than: Time | None = None,
    limit: int = _MOST_AT_ONCE,
) -> Steps[replies.DeadLettersRetried]:
    """Run again up to `limit` dead letters that match. With no ids or filter, all of them match."""
    body = _selection(job_ids, queue_name=queue_name, type=type, older_than=older_than, limit=limit)
    return planner.change(replies.DeadLettersRetried, "POST", "/jobs/dlq/retry", body, repeat="never")


def purge_dead_letters(
    planner: Planner,
    job_ids: Iterable[str] | None = None,
    *,
    queue_name: str | None = None,
    type: str | None = None,
    older_than: Time | None = None,
    limit: int = _MOST_AT_ONCE,
) -> Steps[replies.DeadLettersPurged]:
    """Delete up to `limit` dead letters that match. With no ids or filter, all of them match."""
    body = _selection(job_ids, queue_name=queue_name, type=type, older_than=older_than, limit=limit, confirm=True)
    return planner.change(replies.DeadLettersPurged, "POST", "/jobs/dlq/purge", body, repeat="never")


def _selection(job_ids: Iterable[str] | None, **filters: Any) -> dict[str, Any]:
    if job_ids is not None:
        filters["job_ids"] = [job_ids] if isinstance(job_ids, str) else list(job_ids)
    return given(**filters)
