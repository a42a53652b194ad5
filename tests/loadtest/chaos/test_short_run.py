"""A short fault run. `make chaos` is the long one."""

from dataclasses import replace

from loadtest.chaos.deployment import deployed
from loadtest.chaos.mix import HANDLERS
from loadtest.chaos.notes import Depends, Ended, Started, WaitEnded
from loadtest.chaos.result import judge
from loadtest.chaos.run import Size, run_faults
from loadtest.chaos.services import Setup
from loadtest.chaos.timers import QUICK
from loadtest.chaos.topologies import Servers, lone_redis
from tests.harness import SHORT_LEASE

# None harms the broker, which other tests share.
KINDS = ["dispatcher-sigkill", "executor-sigterm", "redis-sigkill", "redis-replies-lost", "http-replies-lost"]


def test_every_promise_holds_through_a_few_faults(kafka, tmp_path):
    setup = Setup(copies=(1, 1, 2), timers=replace(QUICK, lease_seconds=SHORT_LEASE), http_workers=1, shards=4)
    with lone_redis(tmp_path / "redis") as redis, deployed(Servers(redis, kafka), setup, tmp_path) as deployment:
        run_faults(deployment, KINDS, Size(jobs=1000, faults=len(KINDS), rate=100))
        notes = deployment.notes()
    result = judge(notes)

    assert result.violations == {}
    assert {fault.kind for fault in result.faults} == set(KINDS)
    assert result.jobs >= 1000 and result.occurrences
    assert notes.of(Depends) and notes.of(WaitEnded)
    done = {each.job_id for each in notes.of(Ended) if each.how == "done"}
    assert {each.handler for each in notes.of(Started) if each.job_id in done} == set(HANDLERS)
    assert any(each.restarted for each in result.long_jobs if each.kind == "executor-sigterm")
