"""However large jobs and schedules are, a script moves only a few megabytes, and nothing is left out."""

import json

import msgpack
import pytest

from tests.harness.bench import TENANT
from tickwheel.internal.model import outcomes
from tickwheel.internal.store.backup.export import read_records

MIB = 1024 * 1024
LARGE = "x" * 250_000


@pytest.fixture
async def bench(new_bench):
    """`largest` has the most bytes that each script has been sent, or has answered with."""
    bench = await new_bench(shards=1)
    bench.largest, shards = {}, bench.store.shards

    def measured(run):
        async def measure(script, shard, /, **args):
            reply = await run(script, shard, **args)
            size = max(len(msgpack.packb(args)), len(msgpack.packb(reply)))
            bench.largest[script] = max(size, bench.largest.get(script, 0))
            return reply

        return measure

    shards.run, shards.run_durably = measured(shards.run), measured(shards.run_durably)
    return bench


@pytest.mark.parametrize("sizes", [[250_000] * 40, [8000] * 700, [10, 9000, 8000, 100_000] * 50])
async def test_jobs_are_dispatched_claimed_and_read_in_parts(bench, sizes):
    ids = await bench.submit_many([{"payload": "x" * size} for size in sizes])

    sent = await bench.dispatch()
    assert [(each.id, len(each.delivery.body["payload"])) for each in sent] == list(zip(ids, sizes, strict=True))
    taken = []
    while some := await bench.take(limit=1000):
        taken += some
    assert [each.id for each in taken] == ids
    for each in taken[:10]:
        await bench.finish(each, outcomes.completed(json.dumps(LARGE).encode()))
    read = await bench.store.jobs.read(TENANT, ids)
    assert [len(read[id].body["payload"]) for id in ids] == sizes and read[ids[9]].result == LARGE

    assert bench.largest.pop("jobs/submit") < 4.5 * MIB
    assert {"jobs/dispatch", "jobs/read_pending", "jobs/claim_direct", "jobs/read_jobs"} <= set(bench.largest)
    assert max(bench.largest.values()) < 2.5 * MIB, bench.largest


async def test_a_lone_large_job_takes_no_second_call(bench):
    id = await bench.submit(payload=LARGE)
    assert [each.id for each in await bench.dispatch()] == [id] and "jobs/read_pending" not in bench.largest


async def test_many_large_catch_ups_are_made_and_backed_up_in_parts(bench):
    fields = {"misfire": "all", "misfire_limit": 40, "misfire_grace_seconds": 1, "overlap": "allow"}
    await bench.declare(every_seconds=60, payload_template={"at": "{{scheduled_at}}", "text": LARGE}, **fields)
    bench.clock.advance(50 * 60 + 30)

    await bench.plan()

    history = await bench.history()
    assert [run.status for run in history] == ["missed"] * 10 + ["pending"] * 40
    saved = [record["id"] async for record in read_records(bench.store, bench.shards, []) if record["kind"] == "job"]
    assert {run.job_id for run in history[10:]} <= set(saved) and len(saved) == len(set(saved))
    assert max(bench.largest.values()) < 4.5 * MIB, bench.largest


async def test_large_schedules_are_read_in_parts(bench):
    for number in range(25):
        await bench.declare(f"s{number}", every_seconds=3600, payload_template=LARGE, owner="shop")

    assert len(await bench.store.schedules.of_owner(TENANT, "shop")) == 25
    assert bench.largest["schedules/read"] < 4.5 * MIB
