"""Running jobs when their executor dies, freezes, or cannot reach Redis."""

import os
import signal

import pytest

from loadtest.chaos.proxy import Proxy
from tests.executor.helpers import is_alive
from tests.harness import PATIENCE, SHORT_LEASE, wait_for
from tests.pipeline.helpers import starts
from tickwheel_cli.local import RedisServer


def history(cluster, id):
    return [(each["status"], each["error"]) for each in cluster.api.get(f"/jobs/{id}/attempts").json()]


def start_and_hold(cluster, *each_ones_fields):
    ids = [cluster.submit("hold", "go", **fields) for fields in each_ones_fields]
    wait_for(lambda: all(starts(cluster, id) for id in ids))
    return ids


def let_go(cluster, ids):
    (cluster.directory / "go").touch()
    return [cluster.wait(id) for id in ids]


@pytest.fixture
def proxy(tenant_cluster):
    with Proxy(int(tenant_cluster.settings.redis_url.rpartition(":")[2].partition("/")[0])) as made:
        yield made


def behind(proxy, cluster, *arguments):
    return cluster.executor(*arguments, redis_url=f"redis://{proxy.address}")


def test_a_death_that_the_guard_sees_hands_on_every_job_without_waiting_for_its_lease(tenant_cluster):
    cluster = tenant_cluster
    [doomed] = cluster.start(cluster.executor("--lease-seconds", 3600))
    *ids, once_only = start_and_hold(cluster, {}, {"key": "k"}, {"max_lost_leases": 0})

    os.killpg(doomed.pid, signal.SIGKILL)

    cluster.start(cluster.executor())
    assert [job["status"] for job in let_go(cluster, [*ids, once_only])] == ["completed", "completed", "deadletter"]
    assert [history(cluster, id) for id in ids] == [[("lease_lost", "its executor died"), ("completed", None)]] * 2


def test_a_frozen_executor_loses_its_keyless_jobs_long_before_its_keys(tenant_cluster):
    cluster = tenant_cluster
    [frozen] = cluster.start(cluster.executor())
    keyless, keyed = start_and_hold(cluster, {}, {"key": "k"})

    os.killpg(frozen.pid, signal.SIGSTOP)
    wait_for(lambda: cluster.job(keyless)["lost_leases"])
    os.killpg(frozen.pid, signal.SIGCONT)

    wait_for(lambda: len(starts(cluster, keyless)) == 2)
    assert [job["attempt"] for job in let_go(cluster, [keyless, keyed])] == [2, 1]


def test_a_handler_that_holds_pythons_lock_past_the_short_lease_loses_nothing(tenant_cluster):
    cluster = tenant_cluster
    [executor] = cluster.start(cluster.executor())

    job = cluster.wait(cluster.submit("hog", 10))

    assert (job["status"], job["attempt"]) == ("completed", 1)
    assert "its guard has extended 1" in executor.log


def test_jobs_run_on_while_redis_is_frozen_past_the_short_lease_and_are_recorded_once(new_cluster, tmp_path):
    with RedisServer(tmp_path / "redis") as redis:
        cluster = new_cluster(redis_url=redis.url)
        *_, executor = cluster.start(cluster.planner(), cluster.dispatcher(), cluster.executor())
        held = start_and_hold(cluster, {}, {"key": "k"})
        # These end during the outage, and so say when it has lasted long enough.
        timed = [cluster.submit("sleep", 10), cluster.submit("blocking", 10, key="other")]
        wait_for(lambda: all(starts(cluster, id) for id in timed))

        redis.children[0].signal(signal.SIGSTOP)
        wait_for(lambda: {note.id for note in cluster.ledger("end")} >= set(timed))
        redis.children[0].signal(signal.SIGCONT)

        assert [cluster.wait(id)["status"] for id in timed] == ["completed"] * 2
        let_go(cluster, held)
        assert [history(cluster, id) for id in held + timed] == [[("completed", None)]] * 4
        assert executor.running


def test_a_keyless_job_that_is_passed_on_from_a_cut_off_executor_counts_no_lost_lease(tenant_cluster, proxy):
    cluster = tenant_cluster
    cluster.start(behind(proxy, cluster))
    [id] = start_and_hold(cluster, {})

    proxy.black_hole()
    wait_for(lambda: cluster.job(id)["lost_leases"])
    assert cluster.ledger("end") == []
    proxy.heal()

    wait_for(lambda: len(starts(cluster, id)) == 2 and not cluster.job(id)["lost_leases"])
    assert let_go(cluster, [id])[0]["status"] == "completed"


def test_a_cut_off_executor_ends_itself_before_its_threads_key_passes_on(tenant_cluster, proxy):
    cluster = tenant_cluster
    [cut_off] = cluster.start(behind(proxy, cluster, "--lease-seconds", SHORT_LEASE))
    holder = cluster.submit("stubborn", 600, key="k")
    wait_for(cluster.ledger)
    waiter = cluster.submit("noop", key="k")

    proxy.black_hole()

    wait_for(lambda: cluster.job(holder)["status"] != "processing")
    assert not is_alive(cut_off.pid)
    assert cut_off.wait(PATIENCE) in (1, -signal.SIGKILL) and "key" in cut_off.log
    cluster.start(cluster.executor())
    assert [cluster.wait(id)["status"] for id in (holder, waiter)] == ["completed"] * 2


def test_the_guard_kills_a_frozen_executor_before_its_threads_key_passes_on(tenant_cluster):
    cluster = tenant_cluster
    [frozen] = cluster.start(cluster.executor("--lease-seconds", SHORT_LEASE))
    holder = cluster.submit("stubborn", 600, key="k")
    wait_for(cluster.ledger)

    frozen.signal(signal.SIGSTOP)

    wait_for(lambda: cluster.job(holder)["status"] != "processing")
    assert not is_alive(frozen.pid)
    wait_for(lambda: "the guard killed executor" in frozen.log)
