"""The background work. An executor imports each installed app's `tasks` module."""

import logging
from collections.abc import Iterator

from django.conf import settings
from django.db import transaction
from django_tasks import task
from pydantic import BaseModel

from billing import providers
from billing.models import Account, Payment
from tickwheel import Client, Job
from tickwheel.django import Outbox, app

log = logging.getLogger(__name__)
outbox = Outbox()

# Without on_short_month, the five months that have no 31st would never be billed.
app.schedule(
    "monthly-billing",
    type="bill_month",
    cron_expression="0 9 31 * *",
    timezone=settings.TIME_ZONE,
    on_short_month="last",
    payload_template={"month": "{{local_month}}"},
    # After any downtime every month is still billed, oldest first.
    misfire="all",
    overlap="ordered",
)


class Month(BaseModel):
    month: str


class Due(BaseModel):
    account_id: int
    month: str

    @property
    def key(self) -> str:
        return f"account-{self.account_id}"

    @property
    def reference(self) -> str:
        return f"{self.key}-{self.month}"


@app.lifespan
def connect() -> Iterator[Client]:
    with Client() as client:
        yield client


@app.handler("bill_month")
def bill_month(job: Job[Month]) -> int:
    """Start a job for each account. A retry starts none twice, because of their idempotency keys."""
    client: Client = job.state
    month = job.payload.month
    # An account's first month was collected when it subscribed.
    account_ids = Account.objects.filter(first_month__lt=month).order_by("id").values_list("id", flat=True)
    for done, account_id in enumerate(account_ids, start=1):
        due = Due(account_id=account_id, month=month)
        client.submit(collect, due, key=due.key, idempotency_key=due.reference)
        job.progress(done / len(account_ids), f"{done} of {len(account_ids)} accounts")
    log.info("billed %d accounts for %s", len(account_ids), month)
    return len(account_ids)


# `ordered` keeps the account's key through retries, so a later month never overtakes one that has failed.
# A real business would wait hours between retries.
@app.handler("collect", queue_name="payments", overlap="ordered", max_retries=10, backoff={"delay_seconds": 0.5})
def collect(job: Job[Due]) -> None:
    due = job.payload
    account = Account.objects.get(id=due.account_id)
    if account.payment_set.filter(month=due.month).exists():
        log.info("%s has already paid for %s", account.email, due.month)
        return
    # If anything below fails, the retry gets this charge's id back and takes no more money.
    charge_id = job.step("charge", providers.charge_card, account.monthly_cents, due.reference)
    log.info("charge %d is for %s", charge_id, due.month)
    job.step("book", providers.book_income, account.monthly_cents, due.reference)
    # There is a receipt if and only if there is a payment.
    with transaction.atomic():
        payment = Payment.objects.create(account=account, month=due.month, charge_id=charge_id)
        outbox.enqueue(send_receipt, [payment.id])


@task(queue_name="mail")
def send_receipt(payment_id: int) -> None:
    payment = Payment.objects.get(id=payment_id)
    providers.send_mail(payment.account.email, f"Your receipt for {payment.month}")
    payment.has_receipt = True
    payment.save()
