"""What a tenant does away from the browser: playing an HTTP worker, and typing commands."""

from click.testing import CliRunner

from tests.harness import wait_for
from tickwheel_cli.main import tickwheel


def claim(team):
    asked = {"queue_name": "default", "worker_id": "worker", "limit": 1}
    [job] = wait_for(lambda: team.api.post("/jobs/claim", json=asked).raise_for_status().json()["jobs"])
    return job


def complete(team, job):
    team.api.post(f"/jobs/{job['id']}/complete", json=_lease(job)).raise_for_status()


def fail(team, job, error):
    team.api.post(f"/jobs/{job['id']}/fail", json=_lease(job) | {"error": error}).raise_for_status()


def command(site, team, *arguments):
    runner = CliRunner(env={"TICKWHEEL_URL": site.url, "TICKWHEEL_API_KEY": team.key})
    result = runner.invoke(tickwheel, arguments, catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.output


def _lease(job):
    return {"worker_id": "worker", "lease_id": job["lease_id"]}
