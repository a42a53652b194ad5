"""What an executor asks of Redis for its attempts' logs, when all is well and when it is not."""

import asyncio

import pytest

from tests.harness import PATIENCE
from tests.harness.logs import log_keys, messages
from tickwheel.errors import TickwheelError, Unavailable
from tickwheel.internal.runtime.lifecycle import Lifecycle
from tickwheel_executor import log_sender
from tickwheel_executor.lease_terms import LeaseTerms
from tickwheel_executor.running_jobs import RunningJobs
from tickwheel_executor.served_queue import ServedQueue
from tickwheel_executor.slots import Slots


class Executor:
    """It runs one job, which the test ends. While `fault` is set, each script runs and then raises it."""

    uses_thread = False

    def __init__(self, bench):
        self.lifecycle, self.scripts, self.fault = Lifecycle("executor"), [], None
        self.running = RunningJobs(bench.store, "e", LeaseTerms(600), {"job": self}, Slots(1, None), self.lifecycle)
        self._run, bench.store.shards.run_timed = bench.store.shards.run_timed, self._run_timed

    def start(self, attempt):
        self.attempt = attempt

    async def _run_timed(self, script, *arguments):
        reply = await self._run(script, *arguments)
        self.scripts.append(script)
        if self.fault and script == "logs/append":
            raise self.fault
        return reply


async def until(condition):
    async with asyncio.timeout(PATIENCE):
        while not condition():
            await asyncio.sleep(0.002)


@pytest.fixture
async def scene(new_bench, monkeypatch):
    monkeypatch.setattr(log_sender, "_SEND_SECONDS", 0.001)
    bench = await new_bench(shards=1)
    id = await bench.submit()
    [sent], executor = await bench.start(), Executor(bench)
    queue = ServedQueue(sent.queue_id)
    executor.running.slots.reserve(queue, 1, False)
    executor.running.start([sent.delivery], queue, 0, sent.lease, asyncio.get_running_loop().time(), False)
    executor.scripts.clear()
    yield bench, executor, id
    await executor.lifecycle.cancel_tasks()
    assert executor.lifecycle.failure is None


async def test_a_job_that_logs_nothing_costs_no_command_and_no_byte(scene):
    bench, executor, id = scene
    executor.attempt.succeed()
    await until(lambda: not executor.running.attempts)

    assert executor.scripts == ["jobs/finish"]
    assert (await log_keys(bench), (await bench.store.jobs.get(None, id)).state.flags) == (set(), 0)


async def test_through_an_outage_no_line_is_doubled_and_the_outcome_waits_for_the_last(scene):
    bench, executor, id = scene
    executor.fault, log = Unavailable("the reply was lost"), executor.attempt.log_of()
    log.add(0, "info", [b"one"])
    await until(lambda: len(executor.scripts) >= 3)
    log.add(0, "info", [b"two"])
    executor.attempt.succeed()
    executor.scripts.clear()
    await until(lambda: len(executor.scripts) >= 2)
    assert set(executor.scripts) == {"logs/append"}

    executor.fault = None
    await until(lambda: not executor.running.attempts)
    assert (await bench.statuses(id), await messages(bench, id)) == (["completed"], ["one", "two"])


async def test_a_fault_that_will_not_pass_does_not_hold_up_the_outcome(scene):
    bench, executor, id = scene
    executor.fault = TickwheelError("a script failed")
    executor.attempt.log_of().add(0, "info", [b"one"])
    executor.attempt.succeed()

    await until(lambda: not executor.running.attempts)
    assert await bench.statuses(id) == ["completed"]
