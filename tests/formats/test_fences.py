"""After the switch, the last release's own scripts change nothing."""

import runpy
import struct
from contextlib import suppress

import msgpack
import pytest
from redis.exceptions import ResponseError

from loadtest.harness import last_release
from tests.formats.dumps import Dump
from tests.formats.scene import SCENE_MS
from tests.harness.redis_values import comparable, read_values, write_values
from tests.store.machine.layout import read_shards
from tickwheel.internal.store.ids import shard_of, shard_prefix

# These write one short-lived key each, whose name cannot be foreseen and whose layout is the same in both formats.
UNFENCED = {"sign_in", "tokens"}
QUEUE, EVENT = "default/default", ["an event", {"tenant": "default"}]


async def writing_calls(store):
    """Calls that would each write to the dump of format 1, as (script, shard, arguments)."""
    ids, shards = Dump(1).ids, await read_shards(store)
    jobs = {id: job for shard in shards for id, job in shard.jobs.items()}
    running, pending = ids["running"], ids["in kafka"]
    [home] = [shard for shard in shards if ids["unsent"] in shard.jobs]
    schedule, plan = next(each for shard in shards for each in shard["plans"].items())
    lease = jobs[running].lease_id
    claim = {"lane": QUEUE, "lease": "new", "worker": "old", "lease_ms": 1000}
    put = {"id": "new", "version": 0, "look_at": 1, "paused": False, "jitter": 0, "lane": QUEUE, "owner": ""}
    version = struct.unpack_from("<II", plan)[1]
    about = {
        running: {
            "cancel": {"id": running, "tenant": "default", "force": True, "details": {"reason": "why"}},
            "finish": {"ids": [running], "leases": [lease], "outcomes": [True]},
            "renew": {"ids": [running], "leases": [lease], "lease_ms": 77_000},
            "step": {"id": running, "lease": lease, "name": "new", "result": "1"},
            "time_out": {"id": running, "lease": lease, "outcome": {"kind": "failed"}},
            "reclaim": {"limit": 10, "longest_gap": 1},
        },
        pending: {
            "claim": {"ids": [pending], "dispatches": [jobs[pending].dispatch], **claim},
            "take": {"limit": 10, "due_by": 2**50, **claim},
        },
        ids["unsent"]: {
            "dispatch": {"owner": home["owner:dispatcher"]["id"], "confirmed": [home["unsent"][0][0]], "limit": 10},
            "confirm_events": {"batches": [home["outbox"][0][0]], "events": 1, "tallies": []},
            "own": {"role": "planner", "id": "old", "lease_ms": 1000},
            "gate": {"lane": QUEUE, "version": 99, "gate": "paused"},
            "mark": {"partition": "p", "offset": 1},
            "submit": {"runs": [{"jobs": [QUEUE, "job", 0, "", "{}"]}], "outbox_limit": 9999, "id_tail": "8000-0"},
            "restore": {"schedules": [{"id": "new", "spec": "{}"}]},
            "put_schedules": {"schedules": [{**put, "name": "new", "spec": "{}", "event": EVENT}]},
            "name_schedules": {"tenant": "billing", "names": [["new", "", "an id"]]},
        },
        ids["dead"]: {
            "dead_letters": {"ids": [ids["dead"]], "tenant": "default", "action": "retry", "details": {"actor": "a"}},
            "purge": {"limit": 10, "keep_ms": -(10**9), "keep_dead_ms": -(10**9), "keep_jobs": 0, "floor": 0},
        },
        schedule: {
            "delete_schedule": {"id": schedule, "event": EVENT},
            "plan": {"decisions": [{"id": schedule, "plan": plan, "damage": "new", "look_at": 5}]},
            "run_schedule": {"id": schedule, "version": version, "runs": [], "id_tail": "8000-0"},
        },
    }
    groups = ("planner", "dispatcher", "executor", "worker:billing")
    return [
        *((script, shard_of(id), args) for id, calls in about.items() for script, args in calls.items()),
        *(("members", 0, {"group": group, "id": "old", "info": "{}", "keep_ms": 1000}) for group in groups),
        *(("table", 0, {"table": name, "field": "new", "value": "{}"}) for name in ("tenants", "api-keys", "queues")),
    ]


async def test_every_old_script_that_would_write_fails_before_it_does(old_bench):
    store, folder = old_bench.store, last_release.checkout() / "shared/tickwheel/store"
    load_script = runpy.run_path(str(folder / "scripts.py"))["load_script"]
    calls = await writing_calls(store)
    writers = {file.stem for file in folder.glob("lua/*.lua") if "no-writes" not in file.read_text().splitlines()[0]}
    assert {script for script, _, _ in calls} == writers - UNFENCED

    async def writes(script, shard, args):
        before, prefix = await read_values(store), shard_prefix(store.settings.namespace, shard, 2)
        with suppress(ResponseError):
            packed = msgpack.packb(args, use_bin_type=False)
            # At the start of the scene the dispatcher's hold has not ended, and at its end the jobs are due.
            now = SCENE_MS if script == "dispatch" else SCENE_MS + 30_000
            await store.shards.redis.eval(load_script(script).source, 1, prefix, packed, now)
        return comparable(await read_values(store)) != comparable(before)

    dump = await read_values(store)
    for call in calls:
        assert await writes(*call), f"{call[0]} writes in format 1, or this test would prove nothing"
        await write_values(store, dump)

    assert await store.format.switch()
    assert [call[0] for call in calls if await writes(*call)] == []
    with pytest.raises(ResponseError):  # this goes before each wait for a replica
        await store.shards.redis.hincrby(shard_prefix(store.settings.namespace, 0, 2) + "meta", "waits")
