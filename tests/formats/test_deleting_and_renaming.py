"""What an old service would misread is refused until the switch."""

import pytest

from tests.harness.bench import TENANT
from tickwheel import Conflict
from tickwheel_planner.api.schedules import _patched


async def test_deleting_and_renaming_wait_for_the_switch(old_bench):
    store = old_bench.store
    stored = await old_bench.schedule((await old_bench.declare("to-rename", every_seconds=60)).id)

    with pytest.raises(Conflict, match="deleting a queue needs format 2"):
        await store.queue_deletion.delete("default/default", "tester", delete_jobs=True)
    with pytest.raises(Conflict, match="deleting a tenant needs format 2"):
        await store.tenant_deletion.delete("billing", "tester", delete_jobs=True)
    with pytest.raises(Conflict, match="renaming a schedule needs format 2"):
        await store.schedule_edits.edit(TENANT, stored, _patched(stored.spec, {"name": "renamed"}), "tester")
