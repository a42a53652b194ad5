"""What the Python peers' workflow adapters share; bullmq_flows.js mirrors it. They talk as adapter.py describes."""

import json
import sys
from collections.abc import Iterator
from typing import Any

from loadtest.harness.recorder import PAD

Member = dict[str, Any]


def plans() -> Iterator[tuple[str, list[list[Member]]]]:
    """Yield each plan's shape, and the members of each of its workflows."""
    print("ready", flush=True)
    for line in sys.stdin:
        plan = json.loads(line)
        members = [{"n": plan["first"] + index, "pad": PAD} for index in range(plan["count"] * plan["size"])]
        yield plan["shape"], [members[low : low + plan["size"]] for low in range(0, len(members), plan["size"])]
        print("stored", flush=True)
