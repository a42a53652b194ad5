"""Stand-ins for a card gateway and a mail service. Each fails the first call for about a quarter of the payments."""

import zlib

from billing.models import Charge

_have_failed: set[str] = set()


def charge_card(cents: int, reference: str) -> int:
    """Takes the money every time that it is called. A real gateway should also be told to ignore a repeat."""
    _fail_sometimes("the gateway", reference)
    return int(Charge.objects.create(reference=reference, cents=cents).id)


def send_receipt(reference: str) -> None:
    _fail_sometimes("the mail service", reference)


def _fail_sometimes(provider: str, reference: str) -> None:
    call = f"{provider} {reference}"
    if call not in _have_failed and zlib.crc32(call.encode()) % 4 == 0:
        _have_failed.add(call)
        raise ConnectionError(f"{provider} is not answering")
