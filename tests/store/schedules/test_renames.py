import pytest

from tests.harness.bench import TENANT
from tickwheel.errors import Conflict, NotFound
from tickwheel.internal.store.schedules.names import ScheduleNames
from tickwheel_planner.api.schedules import _patched
from tickwheel_planner.schedule_views import schedule_info


async def edit(bench, stored, **changes):
    return await bench.store.schedule_edits.edit(TENANT, stored, _patched(stored.spec, changes), "tester")


async def test_a_rename_keeps_the_id_the_history_and_the_jittered_times(bench, clock):
    await bench.declare(cron_expression="* * * * *", jitter_seconds=50)
    [ran] = await bench.run_for(120, step=5)
    before, history = schedule_info(await bench.schedule(), clock.ms), await bench.history()

    await edit(bench, await bench.schedule(), name="renamed")
    await edit(bench, await bench.schedule("renamed"), max_retries=1)

    after = schedule_info(await bench.schedule("renamed"), clock.ms)
    assert (after.id, after.key, after.next_run_at) == (before.id, "report", before.next_run_at)
    # The coming run may have been made already, and an edit makes it afresh.
    assert (await bench.history("renamed"))[0] == history[0]
    later = await bench.run_for(120, step=5)
    assert [sent.delivery.due_ms - ran.delivery.due_ms for sent in later] == [60_000, 120_000]
    assert {sent.delivery.body["schedule"] for sent in later} == {"renamed"}
    assert (await bench.declare(every_seconds=60)).action == "create"


async def test_a_taken_name_is_refused_and_can_be_taken_once_it_is_given_up(bench):
    first, second = [(await bench.declare(name, every_seconds=60)).id for name in "ab"]
    with pytest.raises(Conflict, match="already named 'b'"):
        await edit(bench, await bench.schedule("a"), name="b")

    for old, new in ("bc", "ab", "ca"):
        await edit(bench, await bench.schedule(old), name=new)

    assert [(await bench.schedule(name)).id for name in "ab"] == [second, first]
    await bench.store.schedule_edits.delete(TENANT, "b", "tester")
    assert await bench.store.schedules.bind_names(TENANT, [("b",), ("c",)]) == ["", ""]


async def test_a_rename_that_froze_after_binding_loses_the_name_to_a_new_schedule(bench, monkeypatch):
    old, reserve = (await bench.declare(every_seconds=60)).id, ScheduleNames.reserve

    async def freeze(*arguments):
        assert await reserve(*arguments)
        with pytest.raises(NotFound):
            await bench.schedule("wanted")
        assert (await bench.declare("wanted", every_seconds=5)).action == "create"
        return True

    monkeypatch.setattr(ScheduleNames, "reserve", freeze)

    assert await edit(bench, await bench.schedule(), name="wanted") is None
    assert (await bench.schedule()).id == old != (await bench.schedule("wanted")).id


async def test_the_old_name_is_free_though_the_planner_died_before_freeing_it(bench, monkeypatch):
    async def die(*_):
        raise SystemError

    old = (await bench.declare(every_seconds=60)).id
    with monkeypatch.context() as patch, pytest.raises(SystemError):
        patch.setattr(ScheduleNames, "free", die)
        await edit(bench, await bench.schedule(), name="renamed")

    with pytest.raises(NotFound):
        await bench.schedule()
    assert (await bench.declare(every_seconds=5)).id != old == (await bench.schedule("renamed")).id
