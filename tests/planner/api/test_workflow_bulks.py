"""Submitting many workflows at once."""

import pytest

from tests.planner.api.team import FAR_OFF, QUEUE, Team, ok, refused
from tickwheel import BulkError, Client, Workflow
from tickwheel.testing import FakeClient


def chain(name, length=2, payload=None, **options):
    flow, last = Workflow(name, **options), ()
    for place in range(length):
        last = flow.add(f"m{place}", "noop", payload, queue_name=QUEUE, scheduled_at=FAR_OFF, depends_on=last)
    return flow


def as_json(name):
    return {"name": name, "jobs": [{"name": "a", "queue_name": QUEUE, "scheduled_at": FAR_OFF}]}


@pytest.fixture
def client(team):
    with Client(team.cluster.url, team.key) as client:
        yield client


def test_each_is_stored_whole_and_the_ids_keep_their_order(client):
    flows = [chain(f"w{number}") for number in range(300)]
    # The first has more members than one script stores, and the second is too large for an entry of a bulk.
    flows += [chain("long", 1200), chain("large", 20, list(range(30_000))), chain("last")]

    ids = client.submit_workflows(flows)

    assert len(set(ids)) == len(flows) and client.job_stats().scheduled == 600 + 1200 + 20 + 2
    for place in (0, 150, -3, -2, -1):
        assert client.get_workflow(ids[place]).name == flows[place].name


@pytest.mark.parametrize("is_fake", [False, True])
def test_a_bad_one_is_named_and_a_key_makes_one_workflow(client, is_fake):
    client = FakeClient() if is_fake else client
    cycle = {"name": "cycle", "jobs": [{"name": "a", "depends_on": "a"}]}

    with pytest.raises(BulkError, match="2 of 5 workflows were refused") as failure:
        client.submit_workflows(
            [chain("a", idempotency_key="k"), cycle, chain("a", idempotency_key="k"), 7, chain("b")]
        )

    first, _, repeat, _, other = failure.value.ids
    assert (list(failure.value.errors), first == repeat != other) == ([1, 3], True)
    assert (len(client.workflows) if is_fake else len(client.list_workflows())) == 2


def test_a_key_of_another_or_a_cancelled_workflow_is_told_of(client, caplog):
    [id] = client.submit_workflows([chain("a", idempotency_key="k")])
    client.cancel_workflow(id)
    client.wait_workflow(id, 60)

    with pytest.raises(BulkError, match="another name") as failure:
        client.submit_workflows([chain("b", idempotency_key="k"), chain("a", idempotency_key="k")])

    assert failure.value.ids == [None, id] and f"belongs to workflow {id}" in caplog.text


def test_a_repeated_request_makes_nothing_more_even_over_the_quota(cluster):
    body, headers = {"workflows": [as_json(f"w{number}") for number in range(40)]}, {"Idempotency-Key": "once"}
    with Team(cluster, max_stored_jobs=40) as team:
        first = ok(team.post("/workflows/bulk", json=body, headers=headers))["succeeded"]
        refused(team.post("/workflows/bulk", json=body), 429, "max_stored_jobs")

        again = ok(team.post("/workflows/bulk", json=body, headers=headers))["succeeded"]

        assert again == [each | {"created": False} for each in first] and team.read("/jobs/stats")["total"] == 40
