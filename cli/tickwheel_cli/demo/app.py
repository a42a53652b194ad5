"""The background work of a small shop. Copy this file to myapp.py, and run: tickwheel up --app myapp:app"""

import asyncio
import logging
import random
import time

from pydantic import BaseModel

from tickwheel import App, Job, Retry

app = App(name="demo")
log = logging.getLogger(__name__)

app.schedule("check-stock", type="check-stock", every_seconds=2)
app.schedule("refresh-rates", type="refresh-rates", cron_expression="*/10 * * * * *")  # six fields: seconds first
app.schedule(
    "daily-sales",
    type="report",
    cron_expression="0 9 * * *",
    timezone="Asia/Tokyo",
    calendar={"holidays": "JP", "weekends": True},  # business days only
    payload_template={"day": "{{local_date}}"},
    key="warehouse",  # jobs that share a key never run together
    overlap="wait",
)
app.schedule("weekly-backup", type="backup", cron_expression="0 3 * * SUN", key="warehouse", overlap="wait")


class Order(BaseModel):
    number: int
    customer: str
    cents: int


@app.handler("charge")
async def charge(job: Job[Order]) -> dict[str, str]:
    """The payload arrives as an Order. A retry reuses the recorded step, so the card is not charged again."""
    receipt = await job.step("charge-card", charge_card, job.payload)
    if random.random() < 0.005:
        raise Retry("the mail server is busy", after=2)
    return {"receipt": receipt}


async def charge_card(order: Order) -> str:
    await asyncio.sleep(0.05)
    return f"receipt-{order.number}"


@app.handler("check-stock")
async def check_stock(job: Job) -> dict[str, int]:
    return {"items_low": random.randrange(5)}


@app.handler("refresh-rates")
async def refresh_rates(job: Job) -> dict[str, float]:
    return {"EUR": round(random.uniform(0.9, 0.95), 4)}


@app.handler("report")
def report(job: Job) -> str:
    """A plain function runs in a thread, so it may block."""
    time.sleep(1)
    return f"sales-{job.scheduled_at:%Y-%m-%d}.csv"


@app.handler("backup")
def backup(job: Job) -> None:
    for table in range(20):
        if job.stopping:  # it was cancelled, or timed out
            return
        time.sleep(0.5)
        log.info("copied table %d", table + 1)  # the job's page shows both of these as they come
        job.progress((table + 1) / 20, "copying tables")
