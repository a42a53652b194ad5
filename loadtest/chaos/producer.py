"""Submitting and cancelling jobs, and noting what is acknowledged."""

import itertools
import threading
from collections.abc import Sequence
from functools import partial
from typing import Any

import confluent_kafka
import orjson

from loadtest.chaos.api import Api
from loadtest.chaos.ledger import Ledger, now
from loadtest.chaos.mix import Submission
from loadtest.chaos.notes import Cancelled, Trouble
from loadtest.chaos.waiting import wait_for


class Producer:
    def __init__(self, api: Api, ledger: Ledger, bootstrap: str, intake_topic: str) -> None:
        self.accepted = 0
        self.numbers = itertools.count()
        self._counting = threading.Lock()
        self._api = api
        self._ledger = ledger
        self._intake_topic = intake_topic
        self._kafka = confluent_kafka.Producer(
            {"bootstrap.servers": bootstrap, "acks": "all", "reconnect.backoff.max.ms": 500, "log_level": 0}
        )

    def submit(self, submissions: Sequence[Submission]) -> list[str]:
        """Return the jobs' ids, once every one is acknowledged."""
        body = {"jobs": [each.fields for each in submissions]}
        reply = (
            self._api.call("POST", "/jobs/bulk", body, f"from-{submissions[0].note.number}").raise_for_status().json()
        )
        if reply["failed"]:
            raise RuntimeError(f"{len(reply['failed'])} jobs were refused, such as {reply['failed'][0]}")
        ids = [each["job_id"] for each in reply["succeeded"]]
        self.note_accepted(submissions, ids)
        return ids

    def note_accepted(self, submissions: Sequence[Submission], ids: Sequence[str]) -> None:
        at = now()
        self._ledger.note(*(each.note._replace(job_id=id, at=at) for each, id in zip(submissions, ids, strict=True)))
        self._count(len(ids))

    def publish(self, submissions: Sequence[Submission]) -> None:
        """Send jobs to the Kafka intake. Each is noted when Kafka acknowledges it."""
        for each in submissions:
            value = orjson.dumps({"job": each.fields})
            self._kafka.produce(self._intake_topic, value, on_delivery=partial(self._published, each))
        self._kafka.poll(0)

    def flush(self) -> None:
        wait_for(lambda: not self._kafka.flush(0.1), "Kafka to acknowledge the intake's records")

    def cancel(self, id: str, force: bool) -> None:
        reply = self._api.call("DELETE", f"/jobs/{id}?force={str(force).lower()}")
        if reply.status_code == 204 and not force:
            self._ledger.note(Cancelled(id, now()))
        # A job that has ended may also have been deleted, to make room.
        elif reply.status_code not in (204, 404, 409):
            self._ledger.note(Trouble(f"a cancel answered {reply.status_code}: {reply.text}", now()))

    def _published(self, sent: Submission, error: object, _: Any) -> None:
        if error is None:
            self._ledger.note(sent.note._replace(at=now()))
            self._count(1)

    def _count(self, jobs: int) -> None:
        with self._counting:
            self.accepted += jobs
