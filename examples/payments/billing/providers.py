"""Stand-ins for a card gateway, a ledger and a mail service. Each fails about a quarter of its first calls."""

import hashlib

from billing.models import Charge

_have_failed: set[str] = set()


def charge_card(cents: int, reference: str) -> int:
    """Takes the money every time that it is called. A real gateway should also be told to ignore a repeat."""
    _fail_sometimes("the gateway", reference)
    return int(Charge.objects.create(reference=reference, cents=cents).id)


def book_income(cents: int, reference: str) -> None:
    _fail_sometimes("the ledger", reference)


def send_mail(address: str, subject: str) -> None:
    _fail_sometimes("the mail service", f"{address} {subject}")


def _fail_sometimes(provider: str, reference: str) -> None:
    call = f"{provider} {reference}"
    if call not in _have_failed and hashlib.sha256(call.encode()).digest()[0] % 4 == 0:
        _have_failed.add(call)
        raise ConnectionError(f"{provider} is not answering")
