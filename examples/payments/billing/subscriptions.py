"""What a sign-up view would call."""

from django.db import transaction

from billing.models import Account
from billing.tasks import Due, collect, outbox


def subscribe(email: str, month: str) -> None:
    """Open an account and collect its first month. Both happen or neither does, even while Tickwheel is away."""
    with transaction.atomic():
        account = Account.objects.create(email=email, monthly_cents=990, first_month=month)
        due = Due(account_id=account.id, month=month)
        outbox.submit(collect, due, key=due.key, idempotency_key=due.reference)
