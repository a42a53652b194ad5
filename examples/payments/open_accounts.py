"""Makes the tables and the accounts, and gives each account a schedule."""

import argparse

from billing.models import Account
from django.core.management import call_command

from tickwheel import Client


def open_accounts(count: int, cron: str, retry_seconds: float) -> None:
    call_command("migrate", run_syncdb=True, verbosity=0)
    accounts = Account.objects.bulk_create(Account(monthly_cents=990) for _ in range(count))
    with Client() as client:
        client.put_schedules(
            {
                "name": f"collect-{account.id}",
                "type": "collect",
                "cron_expression": cron,
                "payload_template": {"account_id": account.id},
                # `ordered` keeps the key through retries, so a later payment never overtakes one that has failed.
                "key": f"account-{account.id}",
                "overlap": "ordered",
                "misfire": "all",
                "max_retries": 10,
                "backoff": {"kind": "fixed", "delay_seconds": retry_seconds},
            }
            for account in accounts
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--count", type=int, default=1000)
    parser.add_argument("--cron", default="0 9 1 * *")
    parser.add_argument("--retry-seconds", type=float, default=3600)
    open_accounts(**vars(parser.parse_args()))
