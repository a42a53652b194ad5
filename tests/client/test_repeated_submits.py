"""Submitting again with one `idempotency_key`, and freeing that key."""

import json
import pickle
from dataclasses import dataclass

import pytest

from tests.harness import ADMIN_KEY, PATIENCE
from tickwheel import AsyncClient, Client, Conflict, InvalidInput, Workflow

HOUR = 3600


@pytest.fixture
def submit(client, name):
    return lambda type="noop", delay=HOUR, **fields: client.submit(type, delay=delay, idempotency_key=name, **fields)


def said(id):
    return id, id.created, id.status


def test_the_caller_sees_that_nothing_will_run_and_can_free_the_key(client, submit, caplog):
    first = submit()
    assert [said(first), said(submit())] == [(first, True, "scheduled"), (first, False, "scheduled")]
    client.cancel(first)
    assert "nothing will run" not in caplog.text

    assert said(submit()) == (first, False, "cancelled")
    assert f"nothing will run, because the idempotency_key belongs to job {first}" in caplog.text

    client.cancel(first, free_idempotency_key=True)
    second = submit()
    assert (second != first, second.created) == (True, True)
    client.cancel(first, free_idempotency_key=True)
    assert said(submit()) == (second, False, "scheduled")


def test_a_repeat_of_a_job_that_was_told_to_stop_is_warned_of(client, name, caplog):
    def submit():
        return client.submit("by-hand", queue_name=name, idempotency_key=name)

    first = submit()
    client.claim(name, "worker", wait_seconds=60)
    assert said(submit()) == (first, False, "processing") and "nothing will run" not in caplog.text
    client.cancel(first, force=True)

    assert said(submit()) == (first, False, "processing")
    assert f"belongs to job {first}, which is being cancelled; use another key, or free this one" in caplog.text
    assert f"jobs cancel {first} --force --free-idempotency-key" in caplog.text


@pytest.mark.parametrize(("type", "status", "is_warned"), [("noop", "completed", False), ("abort", "deadletter", True)])
def test_a_job_that_ended_in_another_way_keeps_its_key(client, submit, caplog, type, status, is_warned):
    id = client.wait(submit(type, delay=0), PATIENCE).id
    with pytest.raises(Conflict, match=status):
        client.cancel(id, free_idempotency_key=True)

    assert said(submit(type)) == (id, False, status)
    assert ("nothing will run" in caplog.text) == is_warned


async def test_a_bulk_says_it_of_each_job_and_many_keys_can_be_freed(cluster, name, caplog):
    jobs = [{"type": "noop", "idempotency_key": f"{name}{n}", "tags": [name], "delay": HOUR} for n in range(4)]
    async with AsyncClient(cluster.url, ADMIN_KEY) as client:
        first = await client.submit_many(jobs[:3])
        for id in first[:2]:
            await client.cancel(id)

        again = await client.submit_many(jobs)

        expected = [(False, "cancelled"), (False, "cancelled"), (False, "scheduled"), (True, "scheduled")]
        assert (again[:3], [said(id)[1:] for id in again]) == (first, expected)
        assert "likewise for 1 more" in caplog.text
        assert (await client.cancel_many(tag=name, free_idempotency_key=True)).cancelled_count == 2
        assert [id.created for id in await client.submit_many(jobs)] == [False, False, True, True]


def test_a_job_whose_first_reply_was_lost_counts_as_created(proxy, submit, name):
    earlier, proxy.lose_replies_to = submit(), range(1)
    jobs = [{"type": "noop", "idempotency_key": key, "delay": HOUR} for key in (name, f"{name}-new")]
    with Client(proxy.url, ADMIN_KEY) as client:
        ids = client.submit_many(jobs)

    assert (len(proxy.requests), ids[0], [id.created for id in ids]) == (2, earlier, [False, True])


def test_a_repeat_of_a_cancelled_workflow_is_warned_of(client, name, caplog):
    flow = Workflow(name)
    flow.add("only", "noop", delay=HOUR)
    id = client.submit_workflow(flow, idempotency_key=name)
    client.cancel_workflow(id)
    client.wait_workflow(id, PATIENCE)

    assert client.submit_workflow(flow, idempotency_key=name) == id
    assert f"belongs to workflow {id}, which has ended as cancelled" in caplog.text


def test_the_id_serves_as_a_string(client, submit):
    @dataclass
    class Batch:
        parts: dict

    id = [submit(), submit()][1]
    text = client.get(id).id

    assert (repr(id), json.dumps({id: id}), {id} == {text}) == (repr(text), json.dumps({text: text}), True)
    assert said(pickle.loads(pickle.dumps(id))) == (text, False, "scheduled")
    payload = client.get(client.submit("noop", [{id: (id,)}, Batch({id: 1})], delay=HOUR)).payload
    assert payload == [{text: [text]}, {"parts": {text: 1}}]
    with pytest.raises(InvalidInput, match="key must be str"):
        client.submit("noop", {id: 1, 2: 3})
