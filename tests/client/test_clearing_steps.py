"""`retry(id, clear_steps=…)`, and what it refuses."""

import pytest

from tests.harness import ADMIN_KEY, PATIENCE
from tickwheel import AsyncClient, Conflict, InvalidInput, NotFound


@pytest.mark.parametrize(("clear_steps", "result"), [(["rate"], [1, 1]), ("rate", [1, 1]), (True, [2, 1]), ([], None)])
async def test_cleared_steps_run_again_and_the_others_do_not(cluster, clear_steps, result):
    async with AsyncClient(cluster.url, ADMIN_KEY) as client:
        id = (await client.wait(await client.submit("convert"), PATIENCE)).id

        await client.retry(id, clear_steps=clear_steps)

        assert (await client.wait(id, PATIENCE)).result == result
        kept = {step.name: step.result for step in await client.job_steps(id)}
        assert kept == ({"invoice": None, "rate": None} if result else {"invoice": 1, "rate": 0})


def test_a_refused_retry_changes_nothing(cluster, client):
    job = client.wait(client.submit("convert"), PATIENCE)
    steps = client.job_steps(job.id)

    with pytest.raises(InvalidInput, match="clear_steps: 'rtae', '': unknown step; did you mean 'rate'"):
        client.retry(job.id, clear_steps=["invoice", "rtae", ""])
    for wrong in ("all", 1, [1], {"rate": True}, ["rate"] * 1001):
        reply = cluster.api.post(f"/jobs/{job.id}/retry", json={"clear_steps": wrong})
        assert (reply.status_code, reply.json()["message"].startswith("clear_steps: give true")) == (422, True)
    with pytest.raises(Conflict, match="only a dead letter"):
        client.retry(client.submit("convert", delay=3600), clear_steps=["rate"])
    with pytest.raises(NotFound):
        client.retry("none", clear_steps=["rate"])

    assert (client.get(job.id), client.job_steps(job.id)) == (job, steps)
