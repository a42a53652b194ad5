"""An old service would take `on_short_month` for damage, and leave `{{local_month}}` unfilled."""

import pytest

from tests.store.backup.test_backup import load, save
from tickwheel import Conflict
from tickwheel.internal.store.schedules import edits
from tickwheel_planner.api.schedules import _patched

MONTHLY = {"cron_expression": "0 9 31 * *"}
NEW_FIELDS = [{"on_short_month": "last"}, {"payload_template": {"months": ["for {{local_month}}"]}}]


@pytest.mark.parametrize("new", NEW_FIELDS)
async def test_both_wait_for_the_switch(old_bench, new):
    with pytest.raises(Conflict, match=r"month\S* needs format 2"):
        await old_bench.declare("bill", **MONTHLY, **new)

    await old_bench.declare("bill", **MONTHLY, on_short_month="skip")
    stored = await old_bench.schedule("bill")
    assert stored.raw_spec == b'{"cron_expression":"0 9 31 * *","name":"bill"}'
    with pytest.raises(Conflict, match=r"month\S* needs format 2"):
        await old_bench.store.schedule_edits.edit(stored.tenant, stored, _patched(stored.spec, new), "tester")


async def test_a_schedule_that_an_old_service_stored_with_that_text_stays_editable(old_bench, monkeypatch):
    with monkeypatch.context() as as_the_old_release:
        as_the_old_release.setattr(edits, "has_local_month", lambda _: False)
        await old_bench.declare("bill", **MONTHLY, payload_template="{{local_month}}")

    await old_bench.set_paused(True, "bill")
    assert (await old_bench.declare("bill", **MONTHLY, payload_template="{{local_month}}")).action == "unchanged"


@pytest.mark.parametrize(("new", "version"), [({"on_short_month": "skip"}, 1), *((each, 2) for each in NEW_FIELDS)])
async def test_a_backup_has_format_2_only_if_it_needs_it(bench, new_bench, tmp_path, new, version):
    await bench.declare(**MONTHLY, **new)
    await save(bench, file := tmp_path / "backup.jsonl")
    assert file.read_text().startswith(f'{{"tickwheel_backup":{version},')

    await load(restored := await new_bench(), file, replace=True)
    assert (await restored.schedule()).spec == (await bench.schedule()).spec
