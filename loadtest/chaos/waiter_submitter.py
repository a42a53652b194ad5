"""Jobs that sleep, wait for a signal, or call children."""

import random
import time
from typing import Any

from loadtest.chaos.api import Api
from loadtest.chaos.handler_waits import LINGER_SECONDS
from loadtest.chaos.ledger import Ledger, now
from loadtest.chaos.mix import submission, waiting_handler
from loadtest.chaos.notes import Calls, Signalled, Trouble
from loadtest.chaos.producer import Producer

_POLL_SECONDS, _POLLS = 0.02, 50


class WaiterSubmitter:
    def __init__(self, api: Api, producer: Producer, ledger: Ledger, rng: random.Random) -> None:
        self._api = api
        self._producer = producer
        self._ledger = ledger
        self._rng = rng

    def submit_one(self) -> None:
        self._rng.choice([self._sleep, self._wait_for_signal, self._wait_for_signal, self._call_children])()

    def _sleep(self) -> None:
        self._submit({"kind": "sleep", "seconds": self._rng.uniform(0, 1)})

    def _wait_for_signal(self) -> None:
        """Half have no timeout, since a timeout would wake a job that its signal had failed to wake."""
        timeout = self._rng.choice([None, None, 0.02, 1])
        id = self._submit({"kind": "signal", "seconds": timeout})
        # Most signals arrive about when the attempt suspends, so that the two race. The rest come early.
        if self._rng.random() < 0.8:
            self._wait_for_start(id)
            time.sleep(self._rng.uniform(0, 2 * LINGER_SECONDS))
        value = f"for {id}"
        reply = self._api.call("POST", f"/jobs/{id}/signals/signal", {"value": value})
        if reply.is_success:
            self._ledger.note(Signalled(id, now(), value))
        elif reply.status_code not in (404, 409):
            self._ledger.note(Trouble(f"a signal answered {reply.status_code}: {reply.text}", now()))

    def _wait_for_start(self, id: str) -> None:
        """It gives up soon, since a fault may hold the job back for long."""
        for _ in range(_POLLS):
            reply = self._api.call("GET", f"/jobs/{id}")
            if not reply.is_success or reply.json()["started_at"]:
                return
            time.sleep(_POLL_SECONDS)

    def _call_children(self) -> None:
        rng, children = self._rng, []
        shared: dict[str, Any] = {"max_retries": 0}
        if rng.random() < 0.5:
            shared |= {"key": f"child-{rng.randrange(8)}", "overlap": "wait"}
        for _ in range(rng.choice([1, 1, 2, 4])):
            fate: dict[str, Any] = {"failures": 1000, "ends": "deadlettered"} if rng.random() < 0.1 else {}
            number = next(self._producer.numbers)
            children.append(submission("child", number, answers=True, is_held=True, **shared, **fate))
        id = self._submit(
            {"kind": "children", "payloads": [each.fields["payload"] for each in children], "fields": shared}
        )
        # As for a job from the intake, only its handler can tell a child's id.
        self._producer.note_accepted(children, [""] * len(children))
        self._ledger.note(Calls(id, [each.note.number for each in children]))

    def _submit(self, wait: dict[str, Any]) -> str:
        details: dict[str, Any] = {"wait": wait}
        if overlap := self._rng.choice([None, None, "wait", "ordered"]):
            details |= {"key": f"waiter-{overlap}-{self._rng.randrange(4)}", "overlap": overlap}
        handler = waiting_handler(self._rng)
        return self._producer.submit([submission("waiter", next(self._producer.numbers), handler=handler, **details)])[
            0
        ]
