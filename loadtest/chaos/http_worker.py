"""An HTTP worker, as docs/api.md describes one: `python -m loadtest.chaos.http_worker PLANNER_PORT...`."""

import os
import sys
import threading
import time
from contextlib import suppress
from typing import Any

from loadtest.chaos.api import Api
from loadtest.chaos.ledger import now
from loadtest.chaos.notes import Trouble
from loadtest.chaos.work import Failed, Work, open_ledger

QUEUE = "http"
# This is the API's default.
LEASE_SECONDS = 30
_STOPPING_SECONDS = 3


class Worker:
    def __init__(self, ports: list[int]) -> None:
        self._ledger = open_ledger()
        self._api = Api(ports, os.environ["TICKWHEEL_ADMIN_KEY"], self._ledger, timeout=3)

    def serve(self) -> None:
        claim = {"queue_name": QUEUE, "worker_id": f"worker-{os.getpid()}", "limit": 20, "wait_seconds": 1}
        while True:
            reply = self._api.call("POST", "/jobs/claim", claim).raise_for_status()
            sent = time.monotonic() - reply.elapsed.total_seconds()
            for job in reply.json()["jobs"]:
                threading.Thread(target=self._run, args=(job, sent)).start()

    def _run(self, job: dict[str, Any], claimed: float) -> None:
        lease = _Lease(self._api, job, claimed)
        threading.Thread(target=lease.keep).start()
        work = Work.starting(self._ledger, job["id"], job["attempt"], job["payload"], handler="http", owner=os.getpid())
        # Work that was stopped is not reported, so its lease runs out.
        with suppress(InterruptedError):
            try:
                work.run_blocking(lease.is_ending)
                self._report(job, "complete")
            except Failed as error:
                self._report(job, "fail", error=str(error))
        lease.unneeded.set()

    def _report(self, job: dict[str, Any], outcome: str, **fields: str) -> None:
        reply = self._api.call("POST", f"/jobs/{job['id']}/{outcome}", {"lease_id": job["lease_id"], **fields})
        # A repeat may find that the job has ended and been deleted, to make room.
        if reply.status_code not in (200, 404, 409):
            self._ledger.note(Trouble(f"a worker's {outcome} answered {reply.status_code}: {reply.text}", now()))


class _Lease:
    def __init__(self, api: Api, job: dict[str, Any], claimed: float) -> None:
        self.unneeded = threading.Event()
        self._api = api
        self._job = job
        self._ends = claimed + LEASE_SECONDS

    def is_ending(self) -> bool:
        return time.monotonic() > self._ends - _STOPPING_SECONDS

    def keep(self) -> None:
        while not self.unneeded.wait(LEASE_SECONDS / 3):
            reply = self._api.call("POST", f"/jobs/{self._job['id']}/heartbeat", {"lease_id": self._job["lease_id"]})
            if not reply.is_success:
                self._ends = 0
                return
            self._ends = time.monotonic() - reply.elapsed.total_seconds() + LEASE_SECONDS


if __name__ == "__main__":
    Worker([int(port) for port in sys.argv[1:]]).serve()
