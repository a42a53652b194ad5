"""Answering a handler's waits from the store, and starting and collecting its children."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import orjson

from tickwheel.errors import Unavailable
from tickwheel.internal.handlers.waits import Wait, child_failed, read_children
from tickwheel.internal.store.jobs.state import STATUS_NAMES
from tickwheel.internal.store.workflows.dependencies import too_many_results

if TYPE_CHECKING:
    from tickwheel_executor.attempt import Attempt

_RESULTS_AT_ONCE = 500


async def look_at_wait(attempt: "Attempt", wait: Wait) -> tuple[bool, Any]:
    """It is safe to repeat after an outage."""
    lease, id = attempt.lease, attempt.delivery.id
    match await lease.store.waits.look(id, lease.id, wait.kind, wait.name, wait.times):
        case "over", bytes(result):
            return True, orjson.loads(result)
        case "children_ended", str(workflow_id):
            results = await _collect(attempt, wait, workflow_id)
            # As a step, the results outlive the children and go wherever the job's steps do.
            recorded = await lease.store.attempts.step(lease.shard, id, lease.id, wait.name, results)
            return True, orjson.loads(recorded or b"null")
        case "unstarted", _:
            held_keys, most = _held_keys(attempt.delivery.body), lease.store.settings.max_workflow_jobs
            if not (members := read_children(wait, lease.queue.name, held_keys, most)):
                return True, []
            marks = {"held_keys": held_keys} if held_keys else {}
            await lease.store.workflow_submission.start_children(
                lease.queue.tenant, id, lease.id, wait.field, members, **marks
            )
    return False, None


def _held_keys(body: Mapping[str, Any]) -> list[str]:
    return [*body.get("held_keys", ()), *([body["key"]] if body.get("overlap") == "ordered" else ())]


async def _collect(attempt: "Attempt", wait: Wait, workflow_id: str) -> bytes:
    store = attempt.lease.store
    header = await store.workflows.get(attempt.lease.queue.tenant, workflow_id)
    count, most = len(header.statuses), store.settings.max_results_bytes
    if header.status == "running":
        raise Unavailable(f"the children {wait.name!r} have just been retried")
    if failed := header.failed_places:
        [first] = await store.workflows.members(workflow_id, failed[:1])
        reasons = await store.workflows.read_places(workflow_id, "reason", failed)
        failures = {
            place: each.decode() or "its queue was deleted" for place, each in zip(failed, reasons, strict=True)
        }
        raise child_failed(wait, count, first.id, STATUS_NAMES[header.status_of(failed[0])], failures)
    results, size = list[bytes](), 0
    for first_place in range(0, count, _RESULTS_AT_ONCE):
        places = range(first_place, min(first_place + _RESULTS_AT_ONCE, count))
        some = await store.workflows.read_places(workflow_id, "result", places)
        if (size := size + sum(map(len, some))) > most:
            raise too_many_results("the children's", most)
        results += [result or b"null" for result in some]
    return results[0] if wait.is_one_child else b"[%b]" % b",".join(results)
