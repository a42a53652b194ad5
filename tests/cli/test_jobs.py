"""`submit`, `jobs`, `dlq` and `keys`."""

import json

from tests.harness import wait_for

HOSTILE = "\x1b]0;title\x07\x9b2J\u202e"


def test_submit_wait_prints_the_result_and_exits_by_the_outcome(cli):
    id, ending = cli("submit", "echo", "-", "--wait", stdin='{"day": 4}').splitlines()
    assert ending == 'completed: {"day": 4}'
    assert "completed" in cli("jobs", "history", id)
    assert cli.json("jobs", "stats")["completed"] >= 1

    assert cli.json("submit", "abort", "--wait", exits=1)["status"] == "deadletter"


def test_a_delayed_job_is_listed_shown_and_cancelled(cli, name):
    options = "--at", "2090-01-04T09:00:00+09:00", "--timeout", "2m", "--max-retries", "0"
    id = cli.run("submit", name, *options).stdout.strip()
    cli("submit", name, "--in", "1h")

    assert f"{id} {name} default scheduled 2090-01-04T00:00:00Z" in " ".join(cli("jobs", "--type", name).split())
    page = cli.run("jobs", "--status", "scheduled", "--type", name, "--limit", "1", "--json")
    assert (len(json.loads(page.stdout)), "--offset 1" in page.stderr) == (1, True)
    job = cli.json("jobs", "get", id)
    assert (job["timeout_seconds"], job["max_retries"]) == (120, 0)
    assert cli("jobs", "attempts", id) == "It has not started.\n"
    assert cli("jobs", "cancel", id) == f"Cancelled {id}.\n"
    assert "only a dead letter" in cli("jobs", "retry", id, exits=1)


def test_a_warning_goes_to_stderr_so_that_stdout_is_just_the_id(cli, name):
    result = cli.run("submit", "noop", "--queue", name, "--in", "1h")
    assert cli.json("jobs", "get", result.stdout.strip())["queue_name"] == name
    assert result.stderr.startswith("warning: nothing serves")


def test_dead_letters_are_shown_retried_and_purged(cli, cluster):
    id = cli.json("submit", "fail", "--max-retries", "0", "--wait", exits=1)["id"]
    assert "attempt 1 went wrong" in cli("dlq", "--type", "fail", "--limit", "10000")
    assert "Traceback" in cli("dlq", "get", id)

    assert cli("dlq", "retry", id) == "1 job will run again.\n"
    wait_for(lambda: cluster.job(id)["attempt"] == 2)
    cluster.wait(id, "deadletter")
    assert cli.json("dlq", "purge", "--older-than", "30d", "--yes") == {"purged_count": 0}
    assert cli("dlq", "purge", id) == "Purged 1 dead letter.\n"
    assert "did not name a dead letter" in cli("dlq", "retry", id, exits=1)


def test_keys_shows_the_holder_and_who_waits(cli, cluster, name):
    key = f"{name}/a b"
    assert "is free" in cli("keys", key)
    holder, waiter = (cli("submit", "hold", f'"{name}"', "--key", key).strip() for _ in range(2))
    cluster.wait(holder, "processing")
    wait_for(lambda: cli.json("keys", key)["waiters"])

    assert [line.split()[:2] for line in cli("keys", key).splitlines()[1:]] == [["holds", holder], ["waits", waiter]]
    assert holder in cli("keys", "--limit", "10000")
    (cluster.directory / name).touch()


def test_what_users_wrote_cannot_steer_the_terminal(cli, cluster, name):
    queue = f"{name}\x9b\u202e"
    id = cluster.submit(queue, {HOSTILE: HOSTILE}, queue_name=queue, max_retries=0)
    claim = {"queue_name": queue, "worker_id": queue, "wait_seconds": 1}
    [job] = wait_for(lambda: cluster.api.post("/jobs/claim", json=claim).json()["jobs"])
    cluster.api.post(f"/jobs/{id}/fail", json={"lease_id": job["lease_id"], "error": HOSTILE}).raise_for_status()

    for arguments in (["dlq", "get", id], ["jobs", "--queue", queue], ["jobs", "history", id], ["queues"], ["status"]):
        for output in (cli(*arguments), cli(*arguments, "--json")):
            assert name in output
            assert output.replace("\n", "").isprintable()
    assert cli("jobs", "get", HOSTILE, exits=1).strip().isprintable()
    assert cli.json("jobs", "get", id)["payload"] == {HOSTILE: HOSTILE}


def test_jobs_are_found_moved_and_changed_by_filter(cli, name):
    tagged = "--queue", name, "--in", "1h", "--tags", json.dumps({name: 4711})
    first, second = (cli.run("submit", "noop", *tagged, "--priority", each).stdout.strip() for each in ("-5", "0"))
    by_tag = "--tag", f"{name}:4711"
    assert [job["id"] for job in cli.json("jobs", *by_tag, "--oldest-first", "--created-after", "1h")] == [
        first,
        second,
    ]

    assert cli("jobs", "priority", first, "--to", "-1") == f"{first} has the priority -1; it had -5.\n"
    assert "2090-01-04T00:00:00Z" in cli("jobs", "reschedule", first, "--at", "2090-01-04T00:00:00Z")
    assert cli("jobs", "priority", *by_tag, "--to", "9") == "Reprioritised 2 jobs.\n"
    assert cli("jobs", "cancel", *by_tag, "--dry-run") == "Would cancel 2 jobs.\n"
    assert cli("jobs", "retry", *by_tag) == "There is no matching job to retry.\n"
    assert cli("jobs", "cancel", *by_tag) == "Cancelled 2 jobs.\n"
    assert [(job["status"], job["priority"]) for job in cli.json("jobs", *by_tag)] == [("cancelled", 9)] * 2
    wait_for(lambda: cli("audit", *by_tag, "--since", "7d").count("cancelled  ") == 2)
    assert cli("audit", *by_tag).count("  to 9") == 2

    assert "say which" in cli("jobs", "cancel", exits=2)
    assert "takes no filter" in cli("jobs", "cancel", first, *by_tag, exits=2)


def test_a_retry_clears_the_steps_that_it_names(cli, cluster):
    first, second = (cli.json("submit", "convert", "--wait", exits=1)["id"] for _ in range(2))
    assert "'rat': unknown step; did you mean 'rate'?" in cli("jobs", "retry", first, "--clear-step", "rat", exits=1)
    assert "not both" in cli("jobs", "retry", first, "--clear-step", "rate", "--clear-all-steps", exits=2)
    assert "needs one id" in cli("jobs", "retry", "--type", "convert", "--clear-all-steps", exits=2)
    assert "needs one id" in cli("dlq", "retry", first, second, "--clear-all-steps", exits=2)

    assert cli("jobs", "retry", first, "--clear-step", "rate") == f"{first} will run again.\n"
    assert cli("dlq", "retry", second, "--clear-all-steps") == "1 job will run again.\n"

    assert [cluster.wait(id)["result"] for id in (first, second)] == [[1, 1], [2, 1]]


def test_a_submit_says_when_it_made_no_job_and_a_cancel_frees_the_key(cli, name):
    submit = "submit", "noop", "--in", "1h", "--idempotency-key", name, "--key", name
    id = cli.run(*submit).stdout.strip()
    cli("jobs", "cancel", id)

    again = cli.run(*submit)
    assert (again.stdout, "No job was made" in again.stderr, "nothing will run" in again.stderr) == (
        f"{id}\n",
        True,
        True,
    )
    assert cli.json(*submit) == {"id": id, "created": False, "status": "cancelled"}

    for which in ([id], ["--key", name]):
        cli("jobs", "cancel", *which, "--free-idempotency-key")
        assert cli.json(*submit)["created"]
