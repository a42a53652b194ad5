"""Queues that an executor takes straight from Redis."""

import asyncio
from collections import Counter

import psutil
import pytest

from tests.executor.test_unreachable_shard import Executor, until
from tests.pipeline.helpers import (
    LATE_RESCUE_APP,
    assert_each_ran_once_and_none_early,
    in_seconds,
    wait_until_completed,
)
from tickwheel_executor.presence import MOST_CONSUMERS
from tickwheel_executor.served_queue import ServedQueue


@pytest.fixture
async def executor(bench):
    made = Executor(bench, slots=6)
    made.is_away = False
    yield made
    await made.lifecycle.cancel_tasks()
    assert made.lifecycle.failure is None


async def test_a_queue_with_a_long_backlog_takes_no_more_than_its_share(executor, bench):
    for name, count in {"long": 30, "short": 4}.items():
        for _ in range(count):
            await bench.submit(queue_name=name, payload=name)
    await bench.dispatch()
    for name in ("long", "short"):
        executor.direct.add(ServedQueue(f"default/{name}"), has_consumer=False)

    await until(lambda: len(executor.started) == 6)
    for _ in range(6):
        count = len(executor.started)
        executor.started[count - 6].succeed()
        await until(lambda count=count: len(executor.started) > count)

    assert Counter(attempt.delivery.body["payload"] for attempt in executor.started) == {"long": 8, "short": 4}


async def test_a_job_whose_hint_was_lost_is_rescued_however_many_queues_there_are(executor, bench, clock):
    executor.direct.look_at = lambda _: None
    for number in range(250):
        executor.direct.add(ServedQueue(f"default/q{number}"), has_consumer=False)
    ids = {await bench.submit(queue_name=f"q{number}") for number in (0, 120, 249)}
    await bench.dispatch()
    clock.advance(2)
    await bench.counts()  # any reply tells the store the test's time

    for _ in range(3):
        await asyncio.wait_for(executor.rescuer.run_once(), 30)

    assert {attempt.delivery.id for attempt in executor.started} == ids


def test_queues_past_the_consumers_cost_no_threads_and_their_jobs_need_no_rescue(new_cluster):
    cluster, names = new_cluster(partitions=1), [f"q{number:02}" for number in range(MOST_CONSUMERS + 24)]
    executor = cluster.executor(*(f"--queue={name}" for name in names), app=LATE_RESCUE_APP)
    cluster.start(cluster.planner(), cluster.dispatcher(), executor)

    times = ({}, {"scheduled_at": in_seconds(0.5)})
    ids = cluster.submit_many({"type": "noop", "queue_name": name, **time} for name in names for time in times)
    wait_until_completed(cluster, len(ids))

    assert_each_ran_once_and_none_early(cluster, ids)
    claims = [executor.metric("tickwheel_claims_total", via=via) for via in ("kafka", "direct")]
    assert claims == [2 * MOST_CONSUMERS, 2 * 24]
    assert psutil.Process(executor.pid).num_threads() < 5 * MOST_CONSUMERS + 40
