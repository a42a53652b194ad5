import asyncio

import pytest

from tests.harness.bench import TENANT
from tickwheel.errors import InvalidInput, SetupError
from tickwheel.internal.timing.schedule_spec import validate_schedule
from tickwheel_executor.presence import set_up


async def limit_to(bench, most):
    await bench.store.tenants.set_quotas(TENANT, {"max_schedules": most}, "tester")


async def test_creations_at_once_stop_at_the_quota_and_the_refused_make_no_queue(bench):
    await limit_to(bench, 3)

    verdicts = await asyncio.gather(
        *(bench.declare(name, every_seconds=60, queue_name=name) for name in "abcde"), return_exceptions=True
    )

    refusals = [str(each) for each in verdicts if isinstance(each, InvalidInput)]
    assert len(refusals) == 2 and all("max_schedules of 3" in each for each in refusals)
    assert len(await bench.store.queues.of_tenant(TENANT)) == 3


async def test_over_the_quota_an_executor_may_edit_but_not_create(bench):
    class Options:
        tenants, named_tenants, served_queues = (TENANT,), [TENANT], ()
        schedules = (validate_schedule({"name": "a", "every_seconds": 5}),)

    for name in "ab":
        await bench.declare(name, every_seconds=60)
        await bench.set_paused(True, name)
    await limit_to(bench, 1)

    await set_up(bench.store, Options, "executor-1")
    assert (await bench.schedule("a")).spec.every_seconds == 5

    Options.schedules = (validate_schedule({"name": "c", "every_seconds": 5}),)
    with pytest.raises(SetupError, match="max_schedules"):
        await set_up(bench.store, Options, "executor-1")
