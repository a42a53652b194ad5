"""Finding jobs by filters, and changing all that match."""

import random

import pytest

from tests.harness import wait_for
from tests.planner.api.team import FAR_OFF, QUEUE, YEARLY, Team, in_seconds, ok, refused
from tickwheel import Client, InvalidInput


@pytest.fixture
def client(team):
    with Client(team.cluster.url, team.key) as made:
        yield made


def test_a_tag_is_a_member_a_name_or_a_name_and_value(team):
    listed = team.submit(tags=["urgent", "customer:4711", 7])
    named = team.submit(tags={"urgent": True, "customer": 4711, "region": ["eu", "日本"]})
    many = team.submit(tags={f"n{number}": number for number in range(100)})
    large = team.submit(tags={"note": "x" * 5000, "customer": "4711"})
    team.submit(tags={"customer": 47110}, payload="urgent")
    with Team(team.cluster) as other:
        other.submit(tags=["urgent"])

    assert set(team.ids("/jobs", tag="urgent")) == {listed, named}
    assert set(team.ids("/jobs", tag="customer:4711")) == {listed, named, large}
    assert team.ids("/jobs", tag=["customer:4711", "region:日本"]) == team.ids("/jobs", tag="urgent:true") == [named]
    assert (team.ids("/jobs", tag="7"), team.ids("/jobs", tag="n99:99")) == ([listed], [many])
    assert team.ids("/jobs", tag="4711") == team.ids("/jobs", tag="Urgent") == []


def test_every_mix_of_filters_finds_what_a_look_at_each_job_would(team, client):
    chance = random.Random(1)
    choices = {"type": ["mail", "mailing"], "key": ["a", "b", None], "tags": [["x"], ["x", "y"], None]}
    choices |= {"queue_name": [QUEUE, "other"], "priority": [0, 1], "scheduled_at": [FAR_OFF, None]}
    for _ in range(4):
        ids = client.submit_many({name: chance.choice(each) for name, each in choices.items()} for _ in range(60))
        client.cancel(ids[0])
    wait_for(
        lambda: all(job.status != "scheduled" or job.scheduled_at.year == 2099 for job in client.list_jobs(limit=None))
    )
    jobs = client.list_jobs(limit=None)
    middle = sorted(job.created_at for job in jobs)[120]
    filters = {
        ("type", "mail"): lambda job: job.type == "mail",
        ("key", "a"): lambda job: job.key == "a",
        ("tag", "y"): lambda job: "y" in (job.tags or ()),
        ("queue_name", "other"): lambda job: job.queue_name == "other",
        ("status", "scheduled,cancelled"): lambda job: job.status != "pending",
        ("q", "ILING"): lambda job: job.type == "mailing",
        ("created_after", middle): lambda job: job.created_at > middle,
        ("created_before", jobs[0].created_at): lambda job: job.created_at < jobs[0].created_at,
    }
    for _ in range(16):
        chosen = chance.sample(list(filters), chance.randint(1, 3))
        found = [job.id for job in client.list_jobs(limit=None, **dict(chosen))]
        assert sorted(found) == sorted(job.id for job in jobs if all(filters[each](job) for each in chosen)), chosen
        assert [job.id for job in client.list_jobs(limit=None, order_dir="asc", **dict(chosen))] == found[::-1]


def test_text_is_found_in_an_id_a_key_an_idempotency_key_or_the_last_error(team):
    dead = team.dead_letter(tags=["t"])
    keyed, once = team.submit(key="Straße-7", scheduled_at=FAR_OFF), team.submit(idempotency_key="invoice:17")
    assert team.ids("/jobs", q="STRASSE") == team.ids("/jobs", key="Straße-7") == [keyed]
    assert team.ids("/jobs", q="voice:1") == team.ids("/jobs", q=once[-14:]) == [once]
    assert team.ids("/jobs", q="it BROKE") == team.ids("/jobs/dlq", q="broke", tag="t") == [dead]
    assert team.ids("/jobs/dlq", q="invoice") == []


def test_a_customer_is_deleted_in_two_calls_and_the_audit_log_remembers(team, client):
    tags = {"customer": 4711}
    schedule = client.create_schedule("billing", **YEARLY, tags=tags, overlap="allow")
    retried, running = client.trigger_schedule("billing").job_id, team.submit(queue_name="other", tags=tags)
    ok(team.report(team.claim_one(), "fail", error="declined"))
    team.claim_one(queue_name="other")
    later, bystander = team.submit(tags=tags, scheduled_at=FAR_OFF), team.submit(tags={"customer": 1})
    assert retried in team.ids("/jobs", schedule="billing") and team.ids("/jobs", schedule="other") == []

    client.delete_schedule("billing")
    with pytest.raises(InvalidInput, match="tag is None"):
        client.cancel_many(tag=None, queue_name=QUEUE)
    assert client.cancel_many(tag="customer:4711", dry_run=True).cancelled_count == 2
    assert client.get(retried).status == "scheduled"
    assert client.cancel_many(tag="customer:4711").cancelled_count == 2

    statuses = [client.get(id).status for id in (retried, later, running)]
    assert statuses == ["cancelled", "cancelled", "processing"] and client.get(bystander).status != "cancelled"
    assert team.ids("/jobs", schedule="billing") == team.ids("/jobs", schedule=schedule.id) == [retried]
    events = wait_for(lambda: len(found := client.audit(tag="customer:4711")) == 4 and found)
    assert {event["job_id"] for event in events} == {retried, later} and events[0]["tags"] == tags


@pytest.mark.parametrize("filters", [{"tag": "all"}, {"type": "bulk"}])
def test_the_client_follows_a_change_to_its_end(client, filters):
    job = {"type": "bulk", "queue_name": QUEUE, "tags": ["all"]}
    client.submit_many([job] * 300 + [job | {"priority": 1}] * 300 + [job | {"scheduled_at": FAR_OFF}] * 10_000)
    client.submit("other", queue_name=QUEUE)
    counts = []

    reply = client.cancel_many(on_progress=counts.append, **filters)

    assert (reply.cancelled_count, reply.has_more, client.job_stats().cancelled) == (10_600, False, 10_600)
    assert len(counts) > 1 and counts == sorted(counts)


def test_matching_jobs_are_reprioritised_and_retried(team, client):
    dead = [team.dead_letter(type=type) for type in ("mail", "mail", "report")]
    first, second = team.submit(type="report"), team.submit(type="mail")
    assert client.set_priority_many(5, type="mail").reprioritized_count == 1
    assert client.retry_many(q="broke", type="mail").retried_count == 2

    wait_for(lambda: client.job_stats().pending == 4)
    assert team.claim_one()["id"] == second
    assert {job["id"] for job in team.claim(limit=9)} == {first, *dead[:2]}


def test_one_job_is_reprioritised_and_rescheduled(team, client):
    id = client.submit("mail", queue_name=QUEUE, scheduled_at=FAR_OFF, priority=-3)
    assert dict(client.set_priority(id, 4)) == {"job_id": id, "old_priority": -3, "new_priority": 4}
    assert client.reschedule(id, in_seconds(3600)).scheduled_at.year != 2099
    client.reschedule(id, delay=0)
    assert team.claim_one()["id"] == id

    refused(team.put(f"/jobs/{id}/priority", json={"priority": 1}), 409, "has started")
    refused(team.post(f"/jobs/{id}/reschedule", json={"scheduled_at": FAR_OFF}), 409, "has started")
    refused(team.post(f"/jobs/{id}/reschedule", json={"scheduled_at": "2099-01-01T00:00"}), 422, "scheduled_at")
    refused(team.put("/jobs/nothing/priority", json={"priority": 1}), 404)


@pytest.mark.parametrize(
    ("body", "words"),
    [
        ({}, ["at least one filter"]),
        ({"dry_run": True, "tag": [], "status": "", "key": None}, ["at least one filter"]),
        ({"tag": ""}, ["tag: must be a text of 1 to"]),
        ({"tags": "a"}, ["tags", "tag"]),
        ({"status": "waiting"}, ["status"]),
        ({"tag": "a", "dry_run": "yes"}, ["dry_run"]),
        ({"tag": "a", "cursor": "abc"}, ["cursor"]),
        ({"created_after": FAR_OFF, "created_before": "2020-01-01T00:00:00Z"}, ["created_before"]),
    ],
)
def test_a_bad_filter_is_refused_by_name_and_cancels_nothing(team, body, words):
    id = team.submit(tags=["a"], scheduled_at=FAR_OFF)
    refused(team.post("/jobs/cancel", json=body), 422, *words)
    assert team.read(f"/jobs/{id}")["status"] == "scheduled"


def test_a_repeated_filter_is_refused_and_not_cut_to_its_last_value(team):
    refused(team.get("/jobs?status=scheduled&status=pending"), 422, "status: is given more than once")
    refused(team.get("/jobs?key=a&key=b"), 422, "key: is given more than once")


def test_a_field_with_several_forms_is_refused_in_one_sentence(team):
    error = refused(team.post("/jobs", json={"tags": "customer:4711"}), 422)
    assert error["message"] == "tags: must be a JSON object or a list"
    workflow = {"name": "nightly", "jobs": [{"name": "load", "depends_on": 7}]}
    refused(team.post("/workflows", json=workflow), 422, "depends_on: must be a job's name, or a list of names")


def test_another_scheduler_s_word_for_debounce_or_a_rate_leads_to_ours(team):
    refused(team.post("/jobs", json={"debounce": 30}), 422, "did you mean 'overlap'")
    refused(team.post("/jobs", json={"rate_limit": 2}), 422, "did you mean 'key_rate'")
