"""Deleting queues and tenants, and renaming schedules."""


def test_a_schedule_is_renamed_and_then_its_queue_and_its_tenant_are_deleted(cli, cli_for, cluster, name):
    assert cli.json("tenants", "create", name, "--max-schedules", "1")["max_schedules"] == 1
    theirs = cli_for(cluster.url, cli.run("tenants", "create-key", name).stdout.strip())
    theirs("schedules", "create", "old", "--cron", "0 0 1 1 *", "--queue", "reports")

    assert "Renamed to new" in theirs("schedules", "rename", "old", "new")
    assert "--delete-jobs" in theirs("queues", "delete", "reports", exits=1)
    assert "Deleted reports" in theirs("queues", "delete", "reports", "--delete-jobs")
    cli("tenants", "delete", name)

    assert name not in cli("tenants")
