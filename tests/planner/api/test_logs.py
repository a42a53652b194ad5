"""An HTTP worker's lines and progress."""

from tests.planner.api.team import QUEUE, ok, refused
from tickwheel import AsyncClient, Client


async def test_a_worker_sends_lines_and_progress_and_either_client_reads_them(cluster, team):
    id = team.submit()
    with Client(cluster.url, team.key) as client:
        [job] = client.claim(QUEUE, "w", wait_seconds=30, lease_duration_secs=300)
        assert (client.job_logs(id), client.get(id).progress) == ([], None)
        client.send_logs(id, "w", job.lease_id, "one")
        client.send_progress(id, "w", job.lease_id, 0.4, "rendering")
    async with AsyncClient(cluster.url, team.key) as client:
        await client.send_logs(
            id, "w", job.lease_id, ["one", {"message": "two", "level": "error", "at": job.scheduled_at}]
        )
        await client.complete(id, "w", job.lease_id)

        assert [line.message for line in await client.job_logs(id)] == ["one", "one", "two"]
        [last] = await client.job_logs(id, after=2)
        assert (last.at, last.level, last.attempt, last.number) == (job.scheduled_at, "error", 1, 3)
        assert await client.job_logs(id, tail=1) == [last]
        [listed] = await client.list_jobs()
        assert (listed.progress.fraction, listed.progress.message) == (0.4, "rendering")


def test_a_repeat_doubles_no_line_and_nothing_is_stored_without_the_lease(team):
    id = team.submit()
    job = team.claim_one()
    for key in ("a", "b", "a"):
        body = {"lease_id": job["lease_id"], "lines": [{"message": key}]}
        ok(team.post(f"/jobs/{id}/logs", json=body, headers={"Idempotency-Key": key}))
    refused(team.report(job, "progress", fraction=40), 422, "from 0 to 1")
    refused(team.report(job, "logs", lines=[{"message": "x", "level": "loud"}]), 422, "level")
    refused(team.report(job | {"lease_id": "another"}, "logs", lines=[{"message": "x"}]), 409, "lease")
    ok(team.report(job, "complete"))
    assert refused(team.report(job, "progress", fraction=1), 409)["code"] == "LEASE_EXPIRED"

    assert [line["message"] for line in team.read(f"/jobs/{id}/logs")] == ["a", "b"]
    assert team.read(f"/jobs/{id}")["progress"] is None
