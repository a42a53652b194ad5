"""Judging the services, shards, queues and schedules, from what Redis holds about them."""

import asyncio
from collections.abc import AsyncIterator, Iterator
from typing import Any

from tickwheel import __version__
from tickwheel.internal.model.queue_ids import split_queue_id
from tickwheel.internal.store import Store
from tickwheel.internal.store.cluster.members import NEWEST_FORMAT, workers_of
from tickwheel.internal.store.cluster.shard_status import ShardStatus, read_members, read_shard_statuses
from tickwheel.internal.store.cluster.tables import Row, Table
from tickwheel.internal.store.schedules.stored_schedule import Damaged, StoredSchedule
from tickwheel.internal.store.webhooks.deliveries import is_delivery_queue
from tickwheel_cli.doctor.data_checks import check_data_loss, check_switch
from tickwheel_cli.doctor.findings import Finding, listed
from tickwheel_cli.output import counted

_ROLES = ("planner", "dispatcher", "executor")
_SKEW_WARNING_MS = 1000
_SKEW_DANGER_MS = 30_000
# A shard has no owner for a moment while it changes hands.
_HANDOVER_SECONDS = 1.5
_DAMAGED_PER_SHARD = 10

Members = dict[str, dict[str, Any]]


async def examine_cluster(store: Store) -> AsyncIterator[Finding]:
    yield (data := _data(await Table(store.shards, "format").get("format"), store))
    if data.level == "danger":
        return
    yield await check_data_loss(store)
    yield await check_switch(store)
    by_role = await read_members(store.shards, _ROLES)
    services = {f"{role} {id}": info for role in _ROLES for id, info in sorted(by_role[role].items())}
    yield _versions(services)
    yield _clocks({"this host": store.clock.skew_ms()} | {name: it["clock_skew_ms"] for name, it in services.items()})

    shards = await read_shard_statuses(store.shards, _DAMAGED_PER_SHARD)
    if any(by_role[role] and _unowned(shards, role) for role in ("planner", "dispatcher")):
        await asyncio.sleep(_HANDOVER_SECONDS)
        shards = await read_shard_statuses(store.shards, _DAMAGED_PER_SHARD)
    for finding in _shards(shards, store.shards.count):
        yield finding
    yield _outbox(shards, store)
    yield _schedules(shards)
    async for finding in _queues(store, by_role["executor"]):
        yield finding


def _data(stored: Row | None, store: Store) -> Finding:
    namespace = f"the namespace {store.settings.namespace!r}"
    if stored is None:
        remedy = "Start the services; or if they run, give this command their TICKWHEEL_NAMESPACE and Redis."
        return Finding("data", "danger", f"no service has ever started in {namespace}, or its data is gone", remedy)
    found = f"{namespace} has format {stored['version']} and {counted(stored['shards'], 'shard')}"
    if stored["version"] > NEWEST_FORMAT:
        return Finding("data", "danger", f"{found}; this release reads format {NEWEST_FORMAT}", "Upgrade Tickwheel.")
    if "restoring" in stored:
        remedy = "Let `tickwheel restore` finish, or run it again."
        return Finding("data", "danger", f"{namespace} is half restored, so no service will start", remedy)
    if stored["shards"] != store.settings.shards:
        found += f", but TICKWHEEL_SHARDS is {store.settings.shards}, with which no service will start"
        return Finding("data", "danger", found, f"Set TICKWHEEL_SHARDS={stored['shards']}.")
    return Finding("data", "ok", found)


def _versions(services: Members) -> Finding:
    others = [f"{name} runs {it.get('version')}" for name, it in services.items() if it.get("version") != __version__]
    if others:
        found = f"this is Tickwheel {__version__}, but {listed(others)}"
        return Finding("versions", "warning", found, "Finish the upgrade, so that all run one release.")
    return Finding("versions", "ok", f"Tickwheel {__version__} here and on {counted(len(services), 'service')}")


def _clocks(skews_ms: dict[str, int]) -> Finding:
    off = [f"{name} by {skew / 1000:+,.1f} s" for name, skew in skews_ms.items() if abs(skew) > _SKEW_WARNING_MS]
    if not off:
        return Finding("clocks", "ok", "every clock is within a second of Redis's")
    return Finding(
        "clocks",
        "danger" if max(map(abs, skews_ms.values())) > _SKEW_DANGER_MS else "warning",
        f"clocks differ from Redis's: {listed(off)}",
        "Run NTP on every host, Redis's first: its clock decides when jobs run.",
    )


def _unowned(shards: dict[int, ShardStatus], role: str) -> list[str]:
    return [str(shard) for shard, status in shards.items() if not getattr(status, f"has_{role}")]


def _shards(shards: dict[int, ShardStatus], count: int) -> Iterator[Finding]:
    if away := [str(shard) for shard in range(count) if shard not in shards]:
        found = f"these shards cannot be reached: {listed(away)}"
        yield Finding("shards", "danger", found, "Bring back the Cluster's missing primary, or promote its replica.")
    for role, effect in (("planner", "their schedules make no jobs"), ("dispatcher", "their due jobs wait")):
        if unowned := _unowned(shards, role):
            found = f"{len(unowned)} of {count} have no {role}, so {effect}: {listed(unowned)}"
            yield Finding("shards", "danger", found, f"Start `tickwheel {role}`; if one runs, read its log.")
    if not away and all(status.has_planner and status.has_dispatcher for status in shards.values()):
        yield Finding("shards", "ok", "every shard has a planner and a dispatcher")


def _outbox(shards: dict[int, ShardStatus], store: Store) -> Finding:
    waiting = [status.unrelayed_events for status in shards.values()]
    share = max(waiting) / max(1, store.settings.max_unrelayed_events // store.shards.count)
    found = f"{counted(sum(waiting), 'event')} waiting for Kafka"
    if share < 0.5:
        return Finding("audit log", "ok", found)
    found += f"; one shard is at {share:.0%} of its share of TICKWHEEL_MAX_UNRELAYED_EVENTS, where submits are refused"
    return Finding("audit log", "warning" if share < 1 else "danger", found, "Bring back Kafka and the dispatchers.")


def _schedules(shards: dict[int, ShardStatus]) -> Finding:
    if not (total := sum(status.damaged_count for status in shards.values())):
        return Finding("schedules", "ok", "planners have found none damaged")
    names = sorted(_name_damaged(schedule) for status in shards.values() for schedule in status.damaged)
    remedy = "Declare each again (`tickwheel apply`), or delete it; then backfill what it missed."
    return Finding("schedules", "danger", f"these are damaged and make no jobs: {listed(names, total)}", remedy)


def _name_damaged(schedule: StoredSchedule) -> str:
    try:
        name = f"{schedule.tenant}/{schedule.plan.name}"
    except Damaged:
        name = schedule.id
    return f"{name} ({schedule.progress.damage:.100})"


async def _queues(store: Store, executors: Members) -> AsyncIterator[Finding]:
    rows = await store.queues.of_tenant(None)
    workers = await read_members(store.shards, sorted({workers_of(split_queue_id(queue_id)[0]) for queue_id in rows}))

    def is_served(tenant: str, queue_name: str) -> bool:
        ours = [info for info in executors.values() if {tenant, "*"} & set(info["tenants"])]
        return any(queue_name in info["queues"] for info in (*ours, *workers[workers_of(tenant)].values()))

    unserved = [
        queue_id
        for queue_id, row in rows.items()
        if "paused_ms" not in row and not is_delivery_queue(queue_id) and not is_served(*split_queue_id(queue_id))
    ]
    counts = await store.listing.count(unserved)
    stuck = [f"{queue_id} ({count.pending:,} due)" for queue_id, count in counts.items() if count.pending]
    expecting = [
        queue_id
        for queue_id, count in counts.items()
        if not count.pending and (count.scheduled or (await store.listing.page([queue_id], ["active"], 0, 1))[0])
    ]
    remedy = "Start `tickwheel executor --tenant TENANT --queue QUEUE` or an HTTP worker, or correct the queue's name."
    if stuck:
        yield Finding("queues", "danger", f"jobs are due, and nothing serves {listed(stuck)}", remedy)
    if expecting:
        yield Finding("queues", "warning", f"jobs are coming, and nothing serves {listed(expecting)}", remedy)
    if not stuck and not expecting:
        yield Finding("queues", "ok", "every queue that has work is served or paused")
