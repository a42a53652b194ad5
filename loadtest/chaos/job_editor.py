"""Rescheduling, reprioritising and cancelling by tag, each on jobs that are about to start or would never."""

import math
import random
from typing import Any

from loadtest.chaos.api import Api
from loadtest.chaos.ledger import Ledger, now
from loadtest.chaos.mix import as_text, submission
from loadtest.chaos.notes import Rescheduled, Trouble
from loadtest.chaos.producer import Producer

# No run lasts this long, so a job that an edit misses is reported as lost.
_NEVER_SECONDS = 86_400
_JOBS = 3


class JobEditor:
    def __init__(self, api: Api, producer: Producer, ledger: Ledger, rng: random.Random) -> None:
        self.has_format_2 = False
        self._api = api
        self._producer = producer
        self._ledger = ledger
        self._rng = rng

    def edit_some(self) -> None:
        if self.has_format_2:
            self._rng.choice([self._move_earlier, self._move_later, self._reprioritize, self._cancel_by_tag])()
        else:
            self.has_format_2 = self._api.get("/cluster").get("format") == 2

    def _move_earlier(self) -> None:
        jobs = [submission("moved", next(self._producer.numbers), due=now() + _NEVER_SECONDS) for _ in range(_JOBS)]
        for id in self._producer.submit([each._replace(note=each.note._replace(due=0)) for each in jobs]):
            self._reschedule(id, now() + self._rng.uniform(0, 1))

    def _move_later(self) -> None:
        # The jobs' records are on their way about when they are moved, so that the two race.
        for id in self._submit(due=now() + 0.15, priority=self._rng.choice([0, 0, 1])):
            self._reschedule(id, now() + self._rng.uniform(0.5, 2))

    def _reprioritize(self) -> None:
        for id in self._submit(due=now() + 0.15, priority=self._rng.randint(-1, 1)):
            self._call("PUT", f"/jobs/{id}/priority", {"priority": self._rng.randint(-1, 1)})

    def _cancel_by_tag(self) -> None:
        batch = next(self._producer.numbers)
        self._submit(due=now() + _NEVER_SECONDS, tags={"batch": batch}, ends="cancelled")
        body: dict[str, Any] = {"tag": f"batch:{batch}"}
        while (reply := self._call("POST", "/jobs/cancel", body)) and reply["has_more"]:
            body["cursor"] = reply["next_cursor"]

    def _submit(self, **details: Any) -> list[str]:
        return self._producer.submit(
            [submission("edited", next(self._producer.numbers), **details) for _ in range(_JOBS)]
        )

    def _reschedule(self, id: str, due: float) -> None:
        due = math.ceil(due * 1000) / 1000
        if self._call("POST", f"/jobs/{id}/reschedule", {"scheduled_at": as_text(due)}):
            self._ledger.note(Rescheduled(id, now(), due))

    def _call(self, method: str, path: str, body: dict[str, Any]) -> Any:
        """Return the reply, or None if the job had started, or had ended and been deleted to make room."""
        reply = self._api.call(method, path, body)
        if reply.status_code not in (200, 404, 409):
            self._ledger.note(Trouble(f"{method} {path} answered {reply.status_code}: {reply.text}", now()))
        return reply.json() if reply.is_success else None
