"""An upgrade without a stop, from the real last release."""

import signal
import subprocess
import sys
from pathlib import Path

from loadtest.harness import last_release
from tests.harness import PATIENCE, wait_for
from tests.harness.waiting import SHORT_LEASE
from tickwheel import Client
from tickwheel_cli.local import Child

FOLDER = Path(__file__).parent


def test_old_and_new_run_together_and_old_ones_that_sleep_through_the_switch_exit(new_cluster):
    cluster = new_cluster()
    # The package `tests.harness` needs this release, so the old executor imports its app as a plain module.
    old_env = last_release.environment(FOLDER.parent / "harness")
    lease = ("--lease-seconds", SHORT_LEASE)

    def old_command(*arguments):
        command, env = [*last_release.COMMAND, *arguments], cluster.env | old_env
        return subprocess.run(command, env=env, cwd=cluster.directory, capture_output=True, text=True, timeout=PATIENCE)

    def info():
        return cluster.api.get("/cluster").raise_for_status().json()

    new = cluster.planner(), cluster.dispatcher(), cluster.executor(*lease)
    old = cluster.start(
        cluster.planner(env=old_env),
        cluster.dispatcher(env=old_env),
        cluster.executor(*lease, app="app:app", env=old_env),
    )
    with cluster.http(cluster.env["TICKWHEEL_API_KEY"], old[0]) as old_api:
        held = old_api.post("/jobs", json={"type": "hold", "payload": "go", "key": "held"}).json()["id"]
        old_api.post("/schedules", json={"name": "ticks", "type": "noop", "every_seconds": 1}).raise_for_status()
        wait_for(lambda: any(note.id == held for note in cluster.ledger()))
        producer = Child(
            "old producer",
            [sys.executable, FOLDER / "old_producer.py"],
            env=cluster.env | old_env,
            cwd=cluster.directory,
            log_path=cluster.directory / "producer.log",
        )
        cluster.start(*new)
        cluster.services.append(producer)
        producer.start()
        assert old_api.get(f"/jobs/{cluster.submit('noop')}").status_code == 200
    with Client(old[0].url, cluster.env["TICKWHEEL_API_KEY"]) as client:
        assert client.wait(client.submit("noop", delay=0.2), PATIENCE).status == "completed"

    def both_share_the_work():
        ran_on = {note.pid for note in cluster.ledger() if note.type == "echo"}
        owners = {shard[role] for shard in info()["shards"] for role in ("planner", "dispatcher")} - {None}
        return len(ran_on) == 2 and len(owners) == 4

    wait_for(both_share_the_work)
    assert info()["format"] == 1
    assert [name.split()[0] for name in info()["old_services"]] == ["planner", "dispatcher", "executor"]

    for service in old:
        service.signal(signal.SIGSTOP)
    wait_for(lambda: info()["format"] == 2, what="the switch")
    for service in old:
        service.signal(signal.SIGCONT)
    assert "has format 2, and this release reads format 1" in old_command("dispatcher").stderr
    assert "has format 2" in old_command("backup", "backup.jsonl").stderr
    assert old_command("restore", "--replace", FOLDER / "format-1/backup.jsonl").returncode == 1
    assert [service.wait(PATIENCE) for service in old] == [1, 1, 1]
    assert all("this data has format 2; upgrade Tickwheel" in service.log for service in old[:2])

    (cluster.directory / "stop").touch()
    (cluster.directory / "go").touch()
    assert producer.wait(PATIENCE) == 0
    acknowledged = set(producer.log_path.read_text().splitlines())
    assert len(acknowledged) >= 30
    wait_for(lambda: acknowledged <= {note.payload for note in cluster.ledger() if note.type == "echo"})
    assert cluster.wait(held, "completed")
    # A job that the frozen executor had claimed may run again, but nothing makes a second job.
    assert len({note.id for note in cluster.ledger() if note.type == "echo"}) == len(acknowledged)
    ticks = {(note.due, note.id) for note in cluster.ledger() if note.schedule}
    assert len(ticks) == len(dict(ticks)) > 5
    assert info()["data_loss"] is None and all(service.running for service in new)
