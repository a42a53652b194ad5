"""Schedules. Wherever one is named, its id will do as well."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any, Literal, Unpack

from tickwheel.client.bulk import Bulk
from tickwheel.client.fields import ScheduleFields, Time, TimingFields, encode_schedule, plain_schedule
from tickwheel.client.lazy import replies
from tickwheel.client.planner import Planner, Steps, given, segment
from tickwheel.errors import BulkError


def put_schedule(planner: Planner, name: str, **fields: Unpack[ScheduleFields]) -> Steps[str]:
    """Create a schedule, or replace the one of this name, and return its id. A paused one stays paused."""
    try:
        ids = yield from put_schedules(planner, [{"name": name, **fields}])
    except BulkError as refusal:
        raise refusal.errors[0] from None
    return ids[0]


def put_schedules(planner: Planner, schedules: Iterable[Mapping[str, Any]]) -> Steps[list[str]]:
    """Create or replace any number of schedules, each a dict of its fields, and return their ids in order.

    If some are refused the rest are still stored, and `BulkError` tells which.
    """
    return Bulk(planner, "schedules", "harmless").send(schedules, encode_schedule)


def create_schedule(planner: Planner, name: str, **fields: Unpack[ScheduleFields]) -> Steps[replies.ScheduleInfo]:
    """Create a schedule. Raises `Conflict` if a different one has the name."""
    body = plain_schedule({"name": name, **fields})
    return planner.change(replies.ScheduleInfo, "POST", "/schedules", body, repeat="harmless")


def apply_schedules(
    planner: Planner,
    schedules: Iterable[Mapping[str, Any]],
    *,
    owner: str | None = None,
    dry_run: bool = False,
    prune: bool = False,
) -> Steps[replies.Applied]:
    """Declare a set of schedules, and return what changed. One bad entry changes nothing.

    `prune` deletes the owner's schedules that are not in the set.
    """
    body = given(owner=owner, schedules=list(map(plain_schedule, schedules)), dry_run=dry_run, prune=prune)
    return planner.change(replies.Applied, "POST", "/schedules/apply", body, repeat="harmless")


def get_schedule(planner: Planner, name: str) -> Steps[replies.ScheduleInfo]:
    """Return a schedule."""
    return planner.get(replies.ScheduleInfo, _path(name))


def list_schedules(
    planner: Planner,
    *,
    queue_name: str | None = None,
    is_active: bool | None = None,
    q: str | None = None,
    sort: Literal["newest", "name", "next_run"] | None = None,
    limit: int | None = 100,
    offset: int = 0,
) -> Steps[list[replies.ScheduleInfo]]:
    """List schedules, by default newest first. Each word of `q` must be in the name, in any case."""
    active = None if is_active is None else str(is_active).lower()
    return planner.pages(
        replies.ScheduleInfo, "/schedules", limit, offset, queue_name=queue_name, is_active=active, q=q, sort=sort
    )


def edit_schedule(planner: Planner, name: str, **fields: Unpack[ScheduleFields]) -> Steps[replies.ScheduleInfo]:
    """Change the fields given, and keep the rest. None puts a field back to its default.

    A due run that has not started gets the new payload, type and queue, or is listed in the reply's `dropped_runs`.
    """
    return planner.change(replies.ScheduleInfo, "PUT", _path(name), plain_schedule(fields), repeat="harmless")


def rename_schedule(planner: Planner, name: str, new_name: str) -> Steps[replies.ScheduleInfo]:
    """Give a schedule a new name. It keeps its id, key, history and times."""
    # The change goes by id, because a repeat of it would no longer find the old name.
    schedule = yield from planner.get(replies.ScheduleInfo, _path(name))
    body = {"name": new_name}
    return (yield from planner.change(replies.ScheduleInfo, "PUT", _path(schedule.id), body, repeat="harmless"))


def delete_schedule(planner: Planner, name: str) -> Steps[None]:
    """Delete a schedule. No later occurrence starts. A warning is logged if a deploy would create it again."""
    yield from planner.call("DELETE", _path(name), repeat="deleting")


def pause_schedule(planner: Planner, name: str) -> Steps[replies.ScheduleInfo]:
    """Stop a schedule from making jobs. Runs that have not started are cancelled, and listed in `dropped_runs`."""
    return planner.change(replies.ScheduleInfo, "POST", f"{_path(name)}/pause", repeat="harmless")


def resume_schedule(planner: Planner, name: str) -> Steps[replies.ScheduleInfo]:
    """Let a paused schedule make jobs again. Nothing from the pause is run."""
    return planner.change(replies.ScheduleInfo, "POST", f"{_path(name)}/resume", repeat="harmless")


def trigger_schedule(planner: Planner, name: str, *, scheduled_at: Time | None = None) -> Steps[replies.Triggered]:
    """Run a schedule now, under its key's rule. `scheduled_at` is the nominal time to run it as."""
    body = given(scheduled_at=scheduled_at)
    return planner.change(replies.Triggered, "POST", f"{_path(name)}/trigger", body, repeat="keyed")


def backfill_schedule(
    planner: Planner, name: str, start: Time, end: Time, *, force: bool = False
) -> Steps[replies.Backfilled]:
    """Run the occurrences from `start` to `end`; without `force`, only those not completed or under way.

    The reply's `warnings` tell of runs from before the schedule existed.
    """
    body = {"from": start, "to": end, "force": force}
    return planner.change(replies.Backfilled, "POST", f"{_path(name)}/backfill", body, repeat="keyed")


def schedule_history(
    planner: Planner, name: str, *, limit: int | None = 100, offset: int = 0
) -> Steps[list[replies.ScheduleRun]]:
    """List a schedule's due times with their outcomes, newest first."""
    return planner.pages(replies.ScheduleRun, f"{_path(name)}/history", limit, offset)


def preview_schedule(
    planner: Planner,
    *,
    name: str | None = None,
    after: Time | None = None,
    count: int = 5,
    **timing: Unpack[TimingFields],
) -> Steps[replies.Preview]:
    """Return the next times of a cron expression or interval, and what it means in words. Nothing is stored."""
    body = given(**timing, name=name, after=after, count=count)
    return planner.change(replies.Preview, "POST", "/schedules/preview", body, repeat="harmless")


def preview_edit(planner: Planner, name: str, **fields: Unpack[ScheduleFields]) -> Steps[replies.Preview]:
    """Return the next times that `edit_schedule` would give a schedule. Nothing is stored."""
    return planner.change(replies.Preview, "POST", f"{_path(name)}/preview", plain_schedule(fields), repeat="harmless")


def _path(name: str) -> str:
    return f"/schedules/{segment(name)}"
