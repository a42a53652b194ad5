"""Converting between what the scripts read and write, and a backup's records."""

from typing import Any, cast

import msgpack
import orjson

from tickwheel.internal.model.queue_ids import queue_id_of, split_queue_id
from tickwheel.internal.store.backup.records import Event, FlagName, IdempotencyRecord, Job, Run, Schedule
from tickwheel.internal.store.backup.waits import NewId, waits_arguments, waits_record
from tickwheel.internal.store.ids import shard_for, shard_of
from tickwheel.internal.store.jobs import state as states
from tickwheel.internal.store.jobs.state import Rules, unpack_log_entry, unpack_state
from tickwheel.internal.store.schedules.stored_schedule import StoredSchedule
from tickwheel.internal.store.search.terms import pack_tags
from tickwheel.internal.timing.schedule_spec import ScheduleSpec

TABLES = {"tenant": "tenants", "api_key": "api-keys", "queue": "queues", "webhook": "webhooks"}

_HOLDS_KEY = 1
_IDS_IN_A_BODY = ("workflow_id", "called_by")
_FLAGS: dict[FlagName, int] = {
    "stopping": states.STOP,
    "may_misfire": states.MAY_MISFIRE,
    "catch_up": states.CATCH_UP,
    "occurrence": states.OCCURRENCE,
    "suspended": states.SUSPENDED,
    "has_waits": states.HAS_WAITS,
    "held_by_workflow": states.HELD_BY_WORKFLOW,
    "has_dependencies": states.HAS_DEPENDENCIES,
}
_ENDING_CODES = {states.STATUS_NAMES[code]: code for code in states.ENDED}
# Dispatch numbers jump by this much, because the cluster may have run on after the backup, and Kafka may still hold the
# records that it sent.
_DISPATCH_GAP = 10_000


def on_shard(id: str, shard: int) -> str:
    """Return the id as it is on `shard`. Only the shard's digits change, so ids keep their order and creation time."""
    return f"{id[:20]}{shard:03x}{id[23:]}"


def job_shard(saved: Job, shards: int) -> int:
    if "key" in saved:
        return shard_for(saved["tenant"], saved["key"]["name"], shards)
    if "idempotency" in saved:
        return shard_for(saved["tenant"], str(saved["job"].get("idempotency_key")), shards)
    return shard_of(saved["id"]) % shards


def schedule_record(stored: StoredSchedule, outcomes: list[list[bytes]]) -> Schedule:
    """Return a schedule's record. Raises `Damaged` for a schedule that could not be restored."""
    plan, _ = stored.plan, stored.spec
    return {
        "kind": "schedule",
        "id": stored.id,
        "tenant": stored.tenant,
        "definition": orjson.Fragment(stored.raw_spec),
        "paused": plan.paused,
        "epoch": plan.epoch,
        "version": plan.version,
        "cursor_ms": plan.cursor_ms,
        "floor_ms": plan.floor_ms,
        "judged_ms": plan.judged_ms,
        "trimmed_ms": plan.trimmed_ms,
        "made": plan.made,
        "created_ms": plan.created_ms,
        "updated_ms": plan.updated_ms,
        "jitter_ms": plan.jitter_ms,
        "history": [run_record(*outcome) for outcome in outcomes],
    }


def schedule_arguments(saved: Schedule, spec: ScheduleSpec, shard: int) -> dict[str, Any]:
    plan = {name.removesuffix("_ms"): value for name, value in saved.items() if isinstance(value, int)}
    names = {"queue_id": queue_id_of(saved["tenant"], spec.queue_name), "owner": spec.owner or "", "name": spec.name}
    return {
        "id": on_shard(saved["id"], shard),
        "spec": orjson.dumps(saved["definition"]),
        "plan": plan | names,
        "history": [_run_arguments(run) for run in saved["history"]],
    }


def job_record(row: list[Any]) -> Job:
    """Return a job's record, given a row from lua_lib/exports.lua."""
    (id, packed, body), log, steps, place, sla_open, keep_until, waits = row
    state = unpack_state(packed)
    rules, (tenant, queue_name) = state.rules, split_queue_id(state.queue_id)
    job: Job = {
        "kind": "job",
        "id": id.decode(),
        "tenant": tenant,
        "queue_name": queue_name,
        "type": state.type,
        "status": cast(Any, states.STATUS_NAMES[state.status]),
        "job": cast(Any, orjson.Fragment(body)),
        "scheduled_ms": state.first_due_ms,
        "due_ms": state.due_ms,
        "dispatch": state.dispatch,
        "attempts": state.attempt,
        "retry_count": state.retries,
        "lost_leases": state.lost,
        "max_lost_leases": rules.max_lost_leases,
    }
    if state.attempt:
        job["started_ms"], job["worker"] = state.started_ms, state.worker
    if state.status in states.ENDED:
        job["ended_ms"] = state.at_ms
    if state.status == states.BLOCKED:
        job["is_blocked"] = True
    if rules.priority:
        job["priority"] = rules.priority
    if rules.expires_ms:
        job["expires_ms"] = rules.expires_ms
    if rules.sla_ms >= 0:
        job["sla_ms"], job["sla_open"] = rules.sla_ms, sla_open
    if names := [name for name, flag in _FLAGS.items() if state.flags & flag]:
        job["marks"] = names
    if rules.key:
        job["key"] = {
            "name": rules.key,
            "overlap": cast(Any, rules.overlap),
            "limit": rules.key_limit,
            "turn": "holds" if state.flags & _HOLDS_KEY else None if place is False else "waits" if place else "next",
        }
        if rules.key_rate:
            job["key"]["rate"] = rules.key_rate
        if rules.max_wait_ms is not None:
            job["key"]["max_wait_ms"] = rules.max_wait_ms
    if rules.schedule_id:
        job["schedule"] = {
            "id": rules.schedule_id,
            "name": rules.schedule_name,
            "timezone": rules.timezone,
            "epoch": rules.epoch,
            "grace_ms": rules.grace_ms,
            "supersedes": bool(rules.supersedes),
        }
    if rules.idempotency_digest:
        job["idempotency"] = {
            "digest": rules.idempotency_digest,
            "keep_until_ms": None if keep_until is False else keep_until,
        }
    if steps:
        job["steps"] = dict(zip(map(bytes.decode, steps[::2]), map(orjson.Fragment, steps[1::2]), strict=True))
        job["steps"].pop("", None)  # jobs/step.lua keeps their size there
    if rules.workflow_id:
        job["workflow_id"] = rules.workflow_id
    if rules.parent_id:
        job["parent_job_id"] = rules.parent_id
    if rules.has_webhook:
        job["has_webhook"] = True
    if waits:
        job["waits"] = waits_record(waits)
    if log:
        job["events"] = [cast(Event, unpack_log_entry(entry)._asdict()) for entry in log]
    return job


def job_arguments(saved: Job, shard: int, new_id: NewId = str) -> dict[str, Any]:
    body = saved["job"] | {name: new_id(saved["job"][name]) for name in _IDS_IN_A_BODY if name in saved["job"]}
    if shard != shard_of(saved["id"]) and "schedule" not in saved:
        # A handler's idempotency key is the job's id unless it has one, and must not change.
        # An occurrence's comes from the schedule id in its body, which is left as it was for the same reason.
        body = {"idempotency_key": saved["id"], **body}
    return {
        "id": on_shard(saved["id"], shard),
        "queue_id": queue_id_of(saved["tenant"], saved["queue_name"]),
        "type": saved["type"],
        "rules": _rules(saved, shard, new_id),
        "body": orjson.dumps(body),
        "first_due": saved["scheduled_ms"],
        "due": saved["due_ms"],
        "flags": sum({_FLAGS[name] for name in saved.get("marks", ())}),
        "dispatch": (saved["dispatch"] + _DISPATCH_GAP) % 2**31,
        "attempt": saved["attempts"],
        "retries": saved["retry_count"],
        "lost": saved["lost_leases"],
        "started": saved.get("started_ms", 0),
        "worker": saved.get("worker", ""),
        "running": saved["status"] == "processing",
        "ended": saved.get("ended_ms"),
        "ending": _ENDING_CODES.get(saved["status"]),
        "result": orjson.dumps(saved["result"]) if "result" in saved else None,
        "owes_webhook": saved.get("owes_webhook"),
        "sla_open": saved.get("sla_open"),
        "turn": saved["key"]["turn"] if "key" in saved else None,
        "keep_until": saved["idempotency"]["keep_until_ms"] if "idempotency" in saved else None,
        "steps": [part for name, result in saved.get("steps", {}).items() for part in (name, orjson.dumps(result))],
        "waits": waits_arguments(saved["waits"], new_id) if "waits" in saved else [],
        "log": [_log_entry(event) for event in saved.get("events", ())],
    }


def idempotency_record(shard: int, row: list[Any]) -> IdempotencyRecord:
    """Return the record of a row from lua_lib/exports.lua."""
    digest, id, queue_id, kind, keep_until = row
    tenant, queue_name = split_queue_id(queue_id.decode())
    return {
        "kind": "idempotency_key",
        "digest": digest.decode(),
        "shard": shard,
        "job_id": id.decode(),
        "tenant": tenant,
        "queue_name": queue_name,
        "type": kind.decode(),
        "keep_until_ms": keep_until,
    }


def _rules(saved: Job, shard: int, new_id: NewId) -> bytes:
    rules = Rules(
        max_lost_leases=saved["max_lost_leases"],
        expires_ms=saved.get("expires_ms", 0),
        sla_ms=saved.get("sla_ms", -1),
        idempotency_digest=saved["idempotency"]["digest"] if "idempotency" in saved else "",
        priority=saved.get("priority", 0),
        workflow_id=new_id(saved["workflow_id"]) if "workflow_id" in saved else None,
        parent_id=new_id(saved["parent_job_id"]) if "parent_job_id" in saved else None,
        tags=pack_tags(saved["job"].get("tags")),
        has_webhook=saved.get("has_webhook", False),
    )
    if key := saved.get("key"):
        rules = rules._replace(key=key["name"], overlap=key["overlap"], key_limit=key["limit"])
        rules = rules._replace(key_rate=key.get("rate"), max_wait_ms=key.get("max_wait_ms"))
    if schedule := saved.get("schedule"):
        rules = rules._replace(
            schedule_id=on_shard(schedule["id"], shard),
            schedule_name=schedule["name"],
            timezone=schedule["timezone"],
            epoch=schedule["epoch"],
            grace_ms=schedule["grace_ms"],
            supersedes=schedule["supersedes"],
        )
    return b"" if rules == Rules() else rules.pack()


def _log_entry(event: Event) -> bytes:
    values = event["event"], event["at_ms"], event["attempt"], event["worker"], event["started_ms"]
    return msgpack.packb([*values, event["details"] or False], use_bin_type=False)


def run_record(scheduled_ms: bytes | int, row: bytes) -> Run:
    id, status, reason, started_ms, ended_ms = msgpack.unpackb(row)
    return {
        "scheduled_ms": int(float(scheduled_ms)),
        "job_id": id or None,
        "status": cast(Any, states.STATUS_NAMES.get(status.encode(), status)),
        "reason": reason or "",
        "started_ms": started_ms,
        "ended_ms": ended_ms,
    }


def _run_arguments(run: Run) -> list[Any]:
    status = _ENDING_CODES.get(run["status"], run["status"])
    return [run["scheduled_ms"], run["job_id"] or "", status, run["reason"], run["started_ms"], run["ended_ms"]]
