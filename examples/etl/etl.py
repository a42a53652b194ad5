"""Each night, fetches every shop's orders, totals them, and loads the totals together."""

import sqlite3
from collections import Counter
from contextlib import closing
from pathlib import Path
from typing import Any

from tickwheel import App, Job, Workflow

SHOPS = ("berlin", "lyon", "osaka")

app = App(name="etl-example")


def nightly_sales(day: str) -> Workflow:
    flow, totals = Workflow("nightly-sales"), []
    for shop in SHOPS:
        orders = flow.add(f"extract-{shop}", "extract", {"shop": shop, "day": day}, max_retries=0)
        totals.append(flow.add(f"transform-{shop}", "transform", depends_on=orders))
    flow.add("load", "load", {"day": day}, depends_on=totals)
    flow.add("report", "report", {"day": day}, depends_on="load", dependency_mode="ended")
    return flow


app.schedule("nightly-sales", cron_expression="0 2 * * *", workflow=nightly_sales("{{local_date}}"))


@app.handler("extract")
def extract(job: Job) -> list[dict[str, Any]]:
    """This stands in for a call to the shop's API."""
    shop = job.payload["shop"]
    if Path(f"{shop}.down").exists():
        raise ConnectionError(f"{shop} is not answering")
    return [{"product": "tea", "cents": 450}, {"product": "cake", "cents": 600}, {"product": "tea", "cents": 450}]


@app.handler("transform")
def transform(job: Job) -> dict[str, int]:
    [orders] = job.results.values()
    cents: Counter[str] = Counter()
    for order in orders:
        cents[order["product"]] += order["cents"]
    return dict(cents)


@app.handler("load")
def load(job: Job) -> int:
    rows = [
        (job.payload["day"], name.removeprefix("transform-"), product, cents)
        for name, totals in job.results.items()
        for product, cents in totals.items()
    ]
    with closing(sqlite3.connect("warehouse.sqlite3")) as database, database:
        database.execute("CREATE TABLE IF NOT EXISTS sales (day, shop, product, cents, UNIQUE (day, shop, product))")
        # A job can run twice, so a second load replaces the first.
        database.executemany("INSERT OR REPLACE INTO sales VALUES (?, ?, ?, ?)", rows)
    return len(rows)


@app.handler("report")
def report(job: Job) -> None:
    # Only a dependency that completed has a result.
    outcome = f"loaded {job.results['load']} rows" if "load" in job.results else "nothing was loaded"
    with Path("reports.log").open("a") as log:
        print(f"{job.payload['day']}: {outcome}", file=log)
