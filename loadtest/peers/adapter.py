"""What the Python peers' adapters share; bullmq_peer.js mirrors it.

An adapter is run with the argument `worker` or `submit`. A submitter reads one plan from each line of its input, and
answers with a line once the plan's jobs are stored.
"""

import json
import os
import sys
import time
from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Any

from loadtest.harness.recorder import PAD, note_start

Job = dict[str, Any]

REDIS_URL = os.environ["BENCH_REDIS_URL"]
TUNING: dict[str, Any] = json.loads(os.environ["BENCH_TUNING"])
_BATCH = 1000


def is_worker() -> bool:
    return sys.argv[1] == "worker"


def handle(job: Job) -> None:
    note_start(job["n"], job["due"])


async def handle_async(job: Job) -> None:
    note_start(job["n"], job["due"])


def due_time(job: Job) -> datetime:
    return datetime.fromtimestamp(job["due"], UTC)


def batches() -> Iterator[tuple[list[Job], bool]]:
    """Yield the jobs to submit, each batch with whether it is delayed."""
    print("ready", flush=True)
    for line in sys.stdin:
        plan = json.loads(line)
        first, count, gap_ms, first_ms = plan["first"], plan["count"], plan["gap_ms"], plan["first_ms"]
        if first_ms is None:
            began = time.time()
            for index in range(count):
                time.sleep(max(0, began + index * gap_ms / 1000 - time.time()))
                yield [{"n": first + index, "due": time.time(), "pad": PAD}], False
        else:
            for low in range(0, count, _BATCH):
                indexes = range(low, min(low + _BATCH, count))
                yield [{"n": first + i, "due": (first_ms + int(i * gap_ms)) / 1000, "pad": PAD} for i in indexes], True
        print("stored", flush=True)
