"""The command handler. Like most programs, it stops only when a signal ends it."""

import os
import sys

import orjson

from loadtest.chaos.work import Work, open_ledger

if __name__ == "__main__":
    id, attempt = os.environ["TICKWHEEL_JOB_ID"], int(os.environ["TICKWHEEL_ATTEMPT"])
    payload = orjson.loads(sys.stdin.readline())
    Work.starting(open_ledger(), id, attempt, payload, handler="command", owner=os.getppid()).run_blocking(
        lambda: False
    )
