"""Stands in for hours of heavy work, and notes its start and end in runs.log. It knows nothing of locks."""

import json
import os
import sys
import time
from datetime import UTC, datetime

SECONDS_PER_HOUR = float(os.environ.get("SECONDS_PER_HOUR", "3600"))


def note(what: str, name: str) -> None:
    with open("runs.log", "a") as log:
        log.write(f"{datetime.now(UTC).isoformat()} {what} {name} {os.getpid()}\n")


if __name__ == "__main__":
    payload = json.load(sys.stdin)
    note("start", payload["name"])
    time.sleep(payload["hours"] * SECONDS_PER_HOUR)
    note("end", payload["name"])
