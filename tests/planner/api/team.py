"""A tenant's view of the API, and checks that the API tests share."""

from datetime import UTC, datetime, timedelta

import httpx

from tests.harness import PATIENCE, wait_for
from tests.harness.cluster import NO_CERTIFICATES

# Nothing but a test's own HTTP claims serves this queue.
QUEUE = "manual"
NO_WAIT = {"kind": "fixed", "delay_seconds": 0}
FAR_OFF = "2099-01-01T00:00:00Z"
YEARLY = {"cron_expression": "0 0 1 1 *", "queue_name": QUEUE}


def in_seconds(seconds):
    return (datetime.now(UTC) + timedelta(seconds=seconds)).isoformat()


def ok(reply, status=200):
    assert reply.status_code == status, f"{reply.request.method} {reply.request.url}: {reply.text[:500]}"
    return reply.json() if reply.content else None


def refused(reply, status, *words):
    """The error of a reply, whose message must hold each of the words."""
    error = ok(reply, status)
    assert set(error) == {"code", "message", "details"}
    assert all(word in error["message"] for word in words), error["message"]
    return error


def nested(levels):
    """As text, since Python's encoder gives up before the planner must."""
    return "[" * levels + "]" * levels


class Team(httpx.Client):
    """A fresh tenant, with a key that may write."""

    def __init__(self, cluster, **quotas):
        self.cluster = cluster
        self.name, self.key = cluster.new_tenant(**quotas)
        headers = {"Authorization": f"Bearer {self.key}"}
        super().__init__(
            base_url=f"{cluster.url}/api/v1", headers=headers, timeout=PATIENCE, trust_env=False, verify=NO_CERTIFICATES
        )

    def new_key(self, role):
        return ok(self.cluster.api.post(f"/tenants/{self.name}/api-keys", json={"role": role}), 201)

    def submit(self, **fields):
        return ok(self.post("/jobs", json={"queue_name": QUEUE, **fields}), 201)["id"]

    def read(self, path, **params):
        return ok(self.get(path, params=params))

    def ids(self, path, **params):
        return [each["id"] for each in self.read(path, **params)]

    def wait(self, id, status):
        return wait_for(lambda: (job := self.read(f"/jobs/{id}"))["status"] == status and job, what=f"{id} {status}")

    def claim(self, **fields):
        return ok(self.post("/jobs/claim", json={"queue_name": QUEUE, "worker_id": "tester", **fields}))["jobs"]

    def claim_one(self, **fields):
        [job] = self.claim(**{"wait_seconds": 30, "lease_duration_secs": 300, **fields})
        return job

    def report(self, job, verb, **fields):
        return self.post(f"/jobs/{job['id']}/{verb}", json={"lease_id": job["lease_id"], **fields})

    def dead_letter(self, queue_name=QUEUE, **fields):
        id = self.submit(queue_name=queue_name, max_retries=0, **fields)
        ok(self.report(self.claim_one(queue_name=queue_name), "fail", error="it broke"))
        return id
