"""`queues`, `tenants` and `status`."""

from tests.harness import wait_for


def test_a_queue_is_configured_paused_and_resumed(cli, name):
    queue = cli.json("queues", "config", name, "--rate-limit", "2.5", "--require-idempotency-key")
    assert (queue["rate_limit"], queue["require_idempotency_key"]) == (2.5, True)
    queue = cli.json("queues", "config", name, "--unset", "rate-limit")
    assert (queue["rate_limit"], queue["require_idempotency_key"]) == (None, True)

    cli("queues", "pause", name, "--reason", "moving house")
    assert f"{name} paused - moving house" in " ".join(cli("queues").split())
    cli("queues", "resume", name)
    assert cli.json("queues", "get", name)["paused"] is False
    assert cli.json("queues", "stats", name)["pending_jobs"] == 0


def test_a_new_tenant_sees_hints_and_a_smaller_status_until_its_key_is_revoked(cli, cli_for, cluster, name):
    cli("tenants", "create", name, "--max-submit-rate", "50")
    tenant = cli.json("tenants", "edit", name, "--max-stored-jobs", "9", "--unset", "max-submit-rate")
    assert (tenant["max_submit_rate"], tenant["max_stored_jobs"]) == (None, 9)
    assert name in cli("tenants")
    key = cli.run("tenants", "create-key", name, "--role", "read").stdout.strip()
    assert key not in cli("tenants", "keys", name)

    theirs = cli_for(cluster.url, key)
    assert "tickwheel submit" in theirs("jobs")
    assert "tickwheel schedules create" in theirs("schedules")
    assert [theirs.json(group) for group in ("jobs", "schedules", "dlq", "keys")] == [[]] * 4
    assert "only to the admin key" in theirs("status")
    theirs("submit", "noop", exits=1)

    cli("tenants", "revoke-key", name, cli.json("tenants", "keys", name)[0]["id"])
    assert "API key" in theirs("jobs", exits=1)


def test_status_shows_the_services_and_their_shards(cli):
    wait_for(lambda: not cli.json("status")["warnings"])
    output = cli("status")

    assert "Format 2 " in " ".join(output.split()).replace(":", "")
    assert "4 of 4 have a planner and a dispatcher" in output
    assert {"planner", "dispatcher", "WORKER"} <= {line.partition(" ")[0] for line in output.splitlines()}
