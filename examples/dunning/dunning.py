"""Chases one unpaid invoice, for up to eight days."""

import os
from pathlib import Path

from pydantic import BaseModel

from tickwheel import App, Job

DAY = float(os.environ.get("SECONDS_PER_DAY", "86400"))

app = App(name="dunning-example")


class Invoice(BaseModel):
    id: int
    card_works: bool = False


async def charge_card(invoice: Invoice) -> bool:
    """This stands in for a gateway, which would take only what is still owed."""
    return invoice.card_works


@app.handler("dunning")
async def dunning(job: Job[Invoice]) -> str:
    # The handler runs from the top after each wait, so all that it does is in a step or a child job.
    invoice = job.payload
    await job.sleep("grace", DAY)
    if await job.step("charge", charge_card, invoice):
        return "charged"

    await job.call("reminder", "mail", f"Please pay invoice {invoice.id}.")
    payment = await job.wait_for("paid", timeout=7 * DAY)
    if payment is None:
        await job.call("notice", "mail", f"Invoice {invoice.id} is overdue.")
        return "overdue"

    await job.call("receipt", "mail", f"Thank you for paying {payment['cents']} cents.")
    return "paid"


@app.handler("mail")
def mail(job: Job[str]) -> None:
    with Path("mail.log").open("a") as log:
        print(job.payload, file=log)
