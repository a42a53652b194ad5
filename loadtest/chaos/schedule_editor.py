"""Schedules that fire every few seconds, and are edited, paused and resumed meanwhile."""

import itertools
import random
from typing import Any

from loadtest.chaos.api import Api
from loadtest.chaos.ledger import Ledger, now
from loadtest.chaos.notes import ScheduleSet

# Each divides a minute, so that `*/n` fires on the multiples of n.
_PERIODS = (1, 2, 3, 5)
_STYLES: list[dict[str, Any]] = [
    {"overlap": "allow"},
    {"overlap": "skip"},
    {"overlap": "wait", "misfire": "latest", "misfire_grace_seconds": 1},
    {"overlap": "allow", "misfire": "skip", "misfire_grace_seconds": 1},
    {"overlap": "ordered", "misfire": "all", "misfire_grace_seconds": 1},
]
_SCHEDULES = 20


class ScheduleEditor:
    def __init__(self, api: Api, ledger: Ledger, rng: random.Random) -> None:
        self._api = api
        self._ledger = ledger
        self._rng = rng
        self._periods = {f"schedule-{number}": rng.choice(_PERIODS) for number in range(_SCHEDULES)}
        self._styles = dict(zip(self._periods, itertools.cycle(_STYLES)))
        self._paused: set[str] = set()
        # Schedules are edited in turn, so that a request that lost its planner is long over before the next one for its
        # schedule.
        self._turns = itertools.cycle(self._periods)

    def create_all(self) -> None:
        for name, period in self._periods.items():
            fields = {"name": name, "type": "async", "payload_template": {}, "max_lost_leases": 100}
            self._send(name, "POST", "/schedules", fields | _timing(period) | self._styles[name])

    def edit_one(self) -> None:
        name, choice = next(self._turns), self._rng.random()
        if name in self._paused:
            self._paused.remove(name)
            self._send(name, "POST", f"/schedules/{name}/resume")
        elif choice < 0.2:
            self._pause(name)
        elif choice < 0.5:
            self._send(name, "PUT", f"/schedules/{name}", {"payload_template": {"seconds": choice}})
        else:
            self._periods[name] = self._rng.choice(_PERIODS)
            self._send(name, "PUT", f"/schedules/{name}", _timing(self._periods[name]))

    def pause_all(self) -> None:
        for name in self._periods:
            self._pause(name)

    def _pause(self, name: str) -> None:
        self._paused.add(name)
        self._send(name, "POST", f"/schedules/{name}/pause")

    def _send(self, name: str, method: str, path: str, body: object = None) -> None:
        sent_at = now()
        self._api.call(method, path, body).raise_for_status()
        period = 0 if name in self._paused else self._periods[name]
        self._ledger.note(ScheduleSet(name, period, sent_at, now(), self._styles[name]["overlap"]))


def _timing(period: int) -> dict[str, Any]:
    return {"cron_expression": f"*/{period} * * * * *"}
