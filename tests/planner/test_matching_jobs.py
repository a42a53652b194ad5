"""Searches and bulk changes, while the jobs move."""

from types import SimpleNamespace

import pytest
from fastapi import Response

from tests.harness.bench import TENANT
from tickwheel import InvalidInput
from tickwheel_planner.api.matching_jobs import cancel_jobs, reprioritize_jobs
from tickwheel_planner.api.paging import next_positions
from tickwheel_planner.job_search import JobFilter, JobSearch

QUEUE_IDS = [f"{TENANT}/default"]


async def post(bench, route, **body):
    async def read(model):
        return model(**body)

    async def queue_ids(_):
        return QUEUE_IDS

    caller, scope = SimpleNamespace(key_id="tester"), {"path": "/jobs"}
    call = SimpleNamespace(store=bench.store, tenant=TENANT, caller=caller, scope=scope, read=read, queue_ids=queue_ids)
    return await route(call, Response())


@pytest.fixture
async def rate_line(bench):
    """Five jobs wait for their key's rate: the first in the wheel, and the others behind it."""
    _, *waiting = await bench.submit_many([{"type": "sync", "key": "k", "key_rate": 1, "overlap": "allow"}] * 6)
    await bench.run_all()
    return waiting


async def test_a_scan_cancels_the_jobs_that_move_up_in_a_rate_line(bench, rate_line):
    assert (await post(bench, cancel_jobs, job_type="sync", dry_run=True)).cancelled_count == 5
    assert (await post(bench, cancel_jobs, job_type="sync")).cancelled_count == 5
    assert await bench.statuses(*rate_line) == ["cancelled"] * 5


@pytest.mark.parametrize("priority", [-1, 1])
async def test_a_scan_reprioritises_a_whole_rate_line_and_counts_each_job_once(bench, rate_line, priority):
    assert (await post(bench, reprioritize_jobs, job_type="sync", priority=priority)).reprioritized_count == 5
    assert [(await bench.job(id)).priority for id in rate_line] == [priority] * 5


async def test_a_list_does_not_seem_to_end_when_its_schedule_is_deleted_between_pages(bench):
    await bench.declare(every_seconds=10)
    await bench.run_for(30, step=10)
    wanted = JobFilter(QUEUE_IDS, ["completed"], schedule="report")
    [after] = await next_positions(await (await JobSearch.begin(bench.store, TENANT, wanted)).positions(None, False), 1)
    await bench.store.schedule_edits.delete(TENANT, "report", "tester")

    with pytest.raises(InvalidInput, match="cursor"):
        await (await JobSearch.begin(bench.store, TENANT, wanted)).positions(after, False)
