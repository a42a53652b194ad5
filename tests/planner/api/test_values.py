"""A handler gets exactly the values that were sent, however the job reaches it."""

import json
import secrets

import pytest

from tests.harness import wait_for
from tests.planner.api.team import NO_WAIT, in_seconds, nested, ok, refused

VALUES = {
    "integers": [0, -1, 2**53 + 1, 2**63 - 1, -(2**63), 2**64 - 1],
    "floats": [1.0, 0.1, -0.0, 1e300, 5e-324, 1.2345678901234567],
    "empty": [[], {}, "", None, [[]], {"": {}}],
    "booleans": [True, False],
    "text": [
        "日本語 🎉 e\u0301",
        "\x00\t\r\n\x7f\u2028\ufeff\U0010ffff",
        '"\\/',
        "12345678901234567890123",
        "{{x}} %s",
    ],
    "\x00 🎉": json.loads(nested(63)),
}


def same(value):
    """Compared as text, since in Python 1 == 1.0 == True."""
    return json.dumps(value, sort_keys=True)


def test_values_arrive_unchanged_now_delayed_retried_and_replayed(cluster):
    now = cluster.submit("echo", VALUES)
    delayed = cluster.submit("echo", VALUES, scheduled_at=in_seconds(1))
    retried = cluster.submit("fail", VALUES | {"times": 1}, backoff=NO_WAIT)
    replayed = cluster.submit("fail", VALUES | {"times": 1}, max_retries=0)
    cluster.wait(replayed, "deadletter")
    ok(cluster.api.post(f"/jobs/{replayed}/retry"))

    for id, runs, sent in [(now, 1, {}), (delayed, 1, {}), (retried, 2, {"times": 1}), (replayed, 2, {"times": 1})]:
        job = cluster.wait(id, "completed")
        assert same(job["payload"]) == same(job["result"]) == same(VALUES | sent)
        assert [same(note.payload) for note in cluster.ledger() if note.id == id] == [same(VALUES | sent)] * runs


def test_values_arrive_unchanged_by_cron(cluster):
    name = f"values-{secrets.token_hex(3)}"
    schedule = {"name": name, "type": "echo", "cron_expression": "* * * * * *", "payload_template": VALUES}
    stored = ok(cluster.api.post("/schedules", json=schedule), 201)

    runs = wait_for(lambda: [note for note in cluster.ledger() if note.schedule == name])

    ok(cluster.api.delete(f"/schedules/{name}"), 204)
    assert same(runs[0].payload) == same(stored["payload_template"]) == same(VALUES)


def test_values_reach_an_http_worker_unchanged(team):
    team.submit(payload=VALUES)
    assert same(team.claim_one()["payload"]) == same(VALUES)


@pytest.mark.parametrize("value", [str(2**64), str(-(2**63) - 1), "9" * 400, "1e400", '"\\udc00"'])
def test_a_value_that_could_not_arrive_unchanged_is_refused(cluster, value):
    refused(cluster.api.post("/jobs", content=f'{{"payload": [{value}]}}'), 422)
    schedule = f'{{"name": "unsendable", "every_seconds": 60, "payload_template": [{value}]}}'
    refused(cluster.api.post("/schedules", content=schedule), 422)
