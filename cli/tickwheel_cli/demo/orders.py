"""The demo's producer: a stream of delayed jobs, and the counts that show them being done."""

import itertools
import random
import shutil
import sys
import time
from typing import Any, NoReturn

from tickwheel import Client, TickwheelError
from tickwheel_cli.output import escape

_TICK_SECONDS = 0.5
_ORDERS_PER_TICK = 10
_CUSTOMERS = 200
_SECONDS_BETWEEN_LOGGED_LINES = 3
_ERASE_LINE = "\x1b[2K"


def stream_orders(client: Client) -> NoReturn:
    numbers, log_at = itertools.count(1), 0.0
    while True:
        line = run_once(client, [next(numbers) for _ in range(_ORDERS_PER_TICK)])
        if sys.stdout.isatty():
            # The cursor goes back to the start, so that a service's log line takes this one's place.
            print(_ERASE_LINE + line[: shutil.get_terminal_size().columns - 1], end="\r", flush=True)
        elif time.monotonic() >= log_at:
            print(line, flush=True)
            log_at = time.monotonic() + _SECONDS_BETWEEN_LOGGED_LINES
        time.sleep(_TICK_SECONDS)


def run_once(client: Client, numbers: list[int]) -> str:
    """Submit an order for each number, and return a line of counts, or of why there are none."""
    try:
        client.submit_many(map(_order, numbers))
        jobs = client.job_stats()
    except TickwheelError as error:
        return escape(f"demo: will try again: {error}")
    return (
        f"demo: {jobs.scheduled:,} scheduled, {jobs.pending:,} pending, {jobs.processing:,} processing, "
        f"{jobs.completed:,} completed, {jobs.deadletter:,} dead"
    )


def _order(number: int) -> dict[str, Any]:
    customer = f"customer-{random.randrange(_CUSTOMERS)}"
    return {
        "type": "charge",
        "payload": {"number": number, "customer": customer, "cents": random.randrange(500, 20_000)},
        "key": customer,
        "delay": random.uniform(0.5, 5),
    }
