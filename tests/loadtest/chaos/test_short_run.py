"""A short fault run. `make chaos` is the long one."""

from loadtest.chaos.result import judge
from loadtest.chaos.run import Size, run_faults
from loadtest.chaos.scene import staged
from loadtest.chaos.services import Setup
from loadtest.chaos.topologies import Servers, make_redis
from tests.harness import SHORT_LEASE

# None harms the broker, which other tests share.
KINDS = ["dispatcher-sigkill", "executor-sigterm", "redis-sigkill", "redis-replies-lost", "http-replies-lost"]


def test_every_promise_holds_through_a_few_faults(kafka, tmp_path):
    setup = Setup(copies=(1, 1, 2), lease_seconds=SHORT_LEASE, shards=4)
    with make_redis("single", tmp_path / "redis") as redis, staged(Servers(redis, kafka), setup, tmp_path) as scene:
        run_faults(scene, KINDS, Size(jobs=2000, faults=len(KINDS), rate=300))
        result = judge(scene.notes())

    assert result.violations == {}
    assert {fault.kind for fault in result.faults} == set(KINDS)
    assert result.jobs >= 2000 and result.occurrences
