"""examples/payments, by the commands of its README."""

import sqlite3
import subprocess
import sys
from collections import defaultdict
from contextlib import closing

from tests.examples.scaled import copy_example
from tests.harness import wait_for
from tickwheel import Client
from tickwheel_cli.local import Child

ACCOUNTS, MONTHS = 6, ["2025-01", "2025-02", "2025-03", "2025-04"]


def manage(directory, *arguments, env=None):
    done = subprocess.run(
        [sys.executable, "manage.py", *arguments], cwd=directory, env=env, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return done.stderr


def query(cluster, statement):
    with closing(sqlite3.connect(cluster.directory / "billing.sqlite3", timeout=60)) as database:
        return database.execute(statement).fetchall()


def test_its_unit_tests_pass_with_no_servers(tmp_path):
    copy_example("payments", tmp_path)

    assert "Ran 3 tests" in manage(tmp_path, "test")


def test_every_month_is_billed_in_order_through_failures_and_charged_once(tenant_cluster):
    cluster, folder = tenant_cluster, tenant_cluster.directory
    copy_example("payments", folder)
    api_key = cluster.api.headers["Authorization"].removeprefix("Bearer ")
    env = cluster.env | {"DJANGO_SETTINGS_MODULE": "settings", "TICKWHEEL_API_KEY": api_key}
    executor = cluster.executor("--threads", 4, app="tickwheel.django:app", env=env)
    executor.start()
    manage(folder, "migrate")
    relay = Child(
        "relay", [sys.executable, "manage.py", "tickwheel_relay"], env=env, cwd=folder, log_path=folder / "log"
    )
    relay.start()
    try:
        manage(folder, "subscribe", "--count", str(ACCOUNTS), "--month", MONTHS[0])
        executor.wait_until_ready()
        with Client(cluster.url, api_key) as client:
            wait_for(lambda: len(client.list_jobs(type="collect")) >= ACCOUNTS)
            span = {"from": "2025-02-01T00:00:00Z", "to": "2025-05-01T00:00:00Z"}
            cluster.api.post("/schedules/monthly-billing/backfill", json=span).raise_for_status()
            receipts = "SELECT COUNT(*) FROM billing_payment WHERE has_receipt AND month < '2025-05'"
            wait_for(lambda: query(cluster, receipts) == [(ACCOUNTS * len(MONTHS),)])

            check_payments(cluster)
            check_monthly_runs(client)
            check_failures(client)
    finally:
        relay.kill()


def check_payments(cluster):
    months = defaultdict(list)
    for account, month in query(cluster, "SELECT account_id, month FROM billing_payment ORDER BY id"):
        months[account].append(month)
    assert [paid[: len(MONTHS)] for paid in months.values()] == [MONTHS] * ACCOUNTS
    assert query(cluster, "SELECT reference FROM billing_charge GROUP BY reference HAVING COUNT(*) > 1") == []


def check_monthly_runs(client):
    runs = sorted(client.list_jobs(type="bill_month"), key=lambda job: job.scheduled_at)[:3]
    assert [f"{job.scheduled_at:%m-%d %H}" for job in runs] == ["02-28 08", "03-31 07", "04-30 07"]
    april = client.wait(runs[-1].id)
    assert (april.progress.fraction, april.progress.message) == (1, "6 of 6 accounts")
    assert [line.message for line in client.job_logs(april.id)] == ["billed 6 accounts for 2025-04"]


def check_failures(client):
    """The ledger fails after the charge, so those retries had a recorded step to leave out."""
    retried = [job for job in client.list_jobs() if job.attempt > 1]
    errors = {each.error for job in retried for each in client.job_attempts(job.id)}
    assert {f"ConnectionError: the {name} is not answering" for name in ("gateway", "ledger", "mail service")} <= errors
