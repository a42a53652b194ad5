"""Small random workflows, some of which are cancelled, and jobs with a `parent_job_id`."""

import random
import time
from typing import Any

from loadtest.chaos.api import Api
from loadtest.chaos.ledger import Ledger, now
from loadtest.chaos.mix import Submission, submission, waiting_handler
from loadtest.chaos.notes import Depends, Trouble
from loadtest.chaos.producer import Producer

_MODES = ("all", "all", "any", "ended")
_KEYS = 12


class WorkflowSubmitter:
    def __init__(self, api: Api, producer: Producer, ledger: Ledger, rng: random.Random) -> None:
        self._api = api
        self._producer = producer
        self._ledger = ledger
        self._rng = rng

    def submit_one(self) -> None:
        if self._rng.random() < 0.7:
            self._submit_workflow(is_to_be_cancelled=self._rng.random() < 0.2)
        else:
            self._submit_parent_and_dependant()

    def _submit_workflow(self, is_to_be_cancelled: bool) -> None:
        rng = self._rng
        needs = [
            rng.sample(range(place), rng.randint(min(place, 1), min(place, 3))) for place in range(rng.randint(2, 6))
        ]
        members = [self._job(bool(others), is_to_be_cancelled) for others in needs]
        modes = rng.choices(_MODES, k=len(members))
        jobs = [
            member.fields | {"name": str(place), "depends_on": list(map(str, others)), "dependency_mode": mode}
            for place, (member, others, mode) in enumerate(zip(members, needs, modes, strict=True))
        ]
        request = f"workflow-{members[0].note.number}"
        reply = (
            self._api.call("POST", "/workflows", {"name": "random", "jobs": jobs}, request).raise_for_status().json()
        )
        # A repeat has no ids if the workflow has ended meanwhile, and been deleted to make room.
        if not (ids := [each["job_id"] for each in reply["job_ids"]]):
            return
        self._producer.note_accepted(members, ids)
        for id, others, mode in zip(ids, needs, modes, strict=True):
            if others:
                self._ledger.note(Depends(id, [ids[other] for other in others], mode))
        if is_to_be_cancelled:
            time.sleep(rng.uniform(0, 0.2))
            cancel = self._api.call("POST", f"/workflows/{reply['workflow_id']}/cancel")
            if cancel.status_code not in (200, 404, 409):
                self._ledger.note(Trouble(f"a workflow's cancel answered {cancel.status_code}: {cancel.text}", now()))

    def _submit_parent_and_dependant(self) -> None:
        """The parent ends about when its dependant arrives, so that the two race."""
        [parent_id] = self._producer.submit([self._job(is_held=False)])
        dependant = self._job(is_held=True)
        body = dependant.fields | {"parent_job_id": parent_id}
        reply = self._api.call("POST", "/jobs", body, f"dependant-{dependant.note.number}")
        # The parent may have ended, and been deleted to make room.
        if reply.is_success or "there is no job" not in reply.text:
            id = reply.raise_for_status().json()["id"]
            self._producer.note_accepted([dependant], [id])
            self._ledger.note(Depends(id, [parent_id]))

    def _job(self, is_held: bool, may_be_cancelled: bool = False) -> Submission:
        rng = self._rng
        details: dict[str, Any] = {"seconds": rng.uniform(0, 0.05), "answers": True, "is_held": is_held}
        ends, luck = "completed", rng.random()
        if luck < 0.15:
            ends, details = "deadlettered", details | {"failures": 1000, "max_retries": 0}
        elif luck < 0.25:
            details["failures"] = 1
        elif luck < 0.35:
            details["wait"] = {"kind": "sleep", "seconds": rng.uniform(0, 0.3)}
        if rng.random() < 0.5:
            # A key puts a member on a shard of its own, so that messages must cross.
            details |= {"key": f"member-{rng.randrange(_KEYS)}", "overlap": "wait"}
        ends += " skipped" * is_held + " cancelled" * may_be_cancelled
        return submission("member", next(self._producer.numbers), handler=waiting_handler(rng), ends=ends, **details)
