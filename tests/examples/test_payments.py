"""examples/payments, with a month lasting a second and a retry coming later than the next payment."""

import sqlite3
import subprocess
import sys
from collections import defaultdict
from contextlib import closing
from datetime import datetime, timedelta
from itertools import pairwise

from tests.examples.scaled import copy_example
from tests.harness import PATIENCE, wait_for

ACCOUNTS, MONTHS = 40, 2


def query(cluster, statement):
    with closing(sqlite3.connect(cluster.directory / "billing.sqlite3", timeout=60)) as database:
        return database.execute(statement).fetchall()


def payments_by_account(cluster):
    """Each account's due times and charges, in the order in which they were written."""
    payments = defaultdict(list)
    for account, due, charge in query(cluster, "SELECT account_id, due, charge_id FROM billing_payment ORDER BY id"):
        payments[account].append((datetime.fromisoformat(due), charge))
    return payments


def test_each_accounts_payments_run_in_order_through_failures_and_are_charged_once(new_cluster):
    cluster = new_cluster(shards=2, partitions=2)
    copy_example("payments", cluster.directory)
    executor = cluster.executor("--threads", 2, app="payments:app")
    cluster.start(cluster.planner(), cluster.dispatcher(), executor)
    scaled = ["--count", str(ACCOUNTS), "--cron", "* * * * * *", "--retry-seconds", "1.1"]
    subprocess.run([sys.executable, "open_accounts.py", *scaled], cwd=cluster.directory, env=cluster.env, check=True)

    wait_for(lambda: sum(len(paid) >= MONTHS for paid in payments_by_account(cluster).values()) == ACCOUNTS)
    executor.stop(PATIENCE)

    payments = payments_by_account(cluster)
    for paid in payments.values():
        for (due, charge), (next_due, next_charge) in pairwise(paid):
            assert next_due - due == timedelta(seconds=1) and charge < next_charge
    assert query(cluster, "SELECT reference FROM billing_charge GROUP BY reference HAVING COUNT(*) > 1") == []

    completed = cluster.api.get("/jobs", params={"status": "completed", "limit": 100}).json()
    retried = [job for job in completed if job["attempt"] > 1]
    errors = {each["error"] for job in retried for each in cluster.api.get(f"/jobs/{job['id']}/attempts").json()}
    # The mail service fails after the charge, so these retries had a recorded step to leave out.
    assert {f"ConnectionError: the {name} is not answering" for name in ("gateway", "mail service")} <= errors
    for job in retried:
        assert job["result"]["charge_id"] in [charge for _, charge in payments[job["payload"]["account_id"]]]
