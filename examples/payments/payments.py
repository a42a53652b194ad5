"""Collects one account's payment for one month."""

from collections.abc import Iterator

from billing.models import Account, Payment
from billing.providers import charge_card, send_receipt
from django.db import close_old_connections
from pydantic import BaseModel

from tickwheel import App, Job

app = App(name="payments-example")


class Due(BaseModel):
    account_id: int


@app.around
def database_connection() -> Iterator[None]:
    """What Django does around each request."""
    close_old_connections()
    try:
        yield
    finally:
        close_old_connections()


@app.handler("collect")
def collect(job: Job[Due]) -> dict[str, int]:
    account = Account.objects.get(id=job.payload.account_id)
    # If anything below fails, the retry gets this charge's id back and takes no more money.
    charge_id = job.step("charge", charge_card, account.monthly_cents, reference=job.idempotency_key)
    job.step("receipt", send_receipt, job.idempotency_key)
    if not account.payment_set.filter(due=job.scheduled_at).exists():
        Payment.objects.create(account=account, due=job.scheduled_at, charge_id=charge_id)
    return {"charge_id": charge_id}
