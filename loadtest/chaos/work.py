"""What a job does, in whichever kind of handler: it takes its time, and notes that it did.

A payload gives `seconds` to take, or for a long job the time `until` which it works, so that a rerun does only what is
left. The first `failures` attempts fail. A job that `ignores_stop` does so on its first attempt, and skips any rerun.
A job that `answers` returns its id, and notes the results of its dependencies. handler_waits.py does its `wait`.
"""

import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from loadtest.chaos.ledger import Ledger, now
from loadtest.chaos.notes import Alive, Ended, Stalled, Started

TICK_SECONDS = 0.05
# Once the ledgers' folder has this file, the load has ended, and long jobs finish early.
FINISH_FILE = "finish"
_STALL_SECONDS = 0.25


class Failed(Exception):
    pass


def open_ledger() -> Ledger:
    return Ledger(Path(os.environ["CHAOS_LEDGERS"]))


class Heartbeat:
    """Notes that this process still runs, since one that is killed can note no end, and whether it had stood still."""

    def __init__(self, ledger: Ledger, since: float) -> None:
        self._ledger = ledger
        self._since = self._latest = since

    def beat(self) -> None:
        pid, before, self._latest = os.getpid(), self._latest, now()
        stalls = [Stalled(pid, before, self._latest)] if self._latest - before > _STALL_SECONDS else []
        self._ledger.note(*stalls, Alive(pid, self._since, self._latest))


class Work:
    def __init__(self, ledger: Ledger, start: Started, payload: dict[str, Any]) -> None:
        self._ledger = ledger
        self._start = start
        self._payload = payload

    @classmethod
    def starting(cls, ledger: Ledger, id: str, attempt: int, payload: dict[str, Any], **details: Any) -> "Work":
        """`details` are further fields of `Started`."""
        return cls(ledger, Started(id, attempt, os.getpid(), now(), payload.get("number"), **details), payload)

    def seconds_left(self) -> float:
        if self._payload.get("ignores_stop") and self._start.attempt > 1:
            return 0
        if "until" in self._payload:
            return 0 if (self._ledger.directory / FINISH_FILE).exists() else float(self._payload["until"]) - now()
        return self._start.at + float(self._payload.get("seconds", 0)) - now()

    @contextmanager
    def noted(self) -> Iterator[None]:
        """Note the start and the end. The work counts as stopped or suspended if the block raises."""
        how = "stopped"
        self._ledger.note(self._start)
        try:
            yield
            how = "failed" if self._start.attempt <= self._payload.get("failures", 0) else "done"
        except BaseException as error:
            # The class is known by its name, because the last release runs this code too.
            if type(error).__name__ == "Suspended":
                how = "suspended"
            raise
        finally:
            self._ledger.note(Ended(*self._start[:3], now(), how))
        if how == "failed":
            raise Failed("failing as its payload asks")

    def run_blocking(self, is_stopping: Callable[[], bool], wait: Callable[[], None] | None = None) -> None:
        """Raises `InterruptedError` if it is told to stop first. `wait` is called before the work."""
        heartbeat = Heartbeat(self._ledger, self._start.at)
        with self.noted():
            if wait:
                wait()
            while (left := self.seconds_left()) > 0:
                if is_stopping() and not self._payload.get("ignores_stop"):
                    raise InterruptedError("told to stop")
                time.sleep(min(left, TICK_SECONDS))
                heartbeat.beat()
