"""Tenants, API keys and quotas."""

import hashlib

import pytest

from tests.harness import ADMIN_KEY, wait_for
from tests.planner.api.team import FAR_OFF, QUEUE, YEARLY, Team, ok, refused


@pytest.mark.parametrize("name", ["Sales", "a.b", "a/b", "", "x" * 64, "sales\n"])
def test_a_tenant_name_must_fit_in_a_topic_name(cluster, name):
    refused(cluster.api.post("/tenants", json={"name": name}), 422, "name")


def test_a_tenant_is_made_once_and_only_it_can_have_keys(cluster, team):
    refused(cluster.api.post("/tenants", json={"name": team.name}), 409, team.name)
    refused(cluster.api.post("/tenants/nobody/api-keys", json={"role": "read"}), 404, "nobody")
    refused(cluster.api.post(f"/tenants/{team.name}/api-keys", json={"role": "admin"}), 422, "role")
    assert team.name in [each["name"] for each in ok(cluster.api.get("/tenants"))]


def test_a_key_is_shown_once_stored_hashed_and_revoked_on_every_planner(new_cluster, own_redis):
    cluster = new_cluster(own_redis.url)
    _, second = cluster.start(cluster.planner(), cluster.planner())
    with Team(cluster) as team:
        made = team.new_key("read")
        listed = cluster.api.get(f"/tenants/{team.name}/api-keys")
        assert made["id"] in listed.text and made["key"] not in listed.text

        def on_disk():
            return b"".join(file.read_bytes() for file in own_redis.data_dir.rglob("*.aof"))

        wait_for(lambda: hashlib.sha256(made["key"].encode()).hexdigest().encode() in on_disk())
        assert made["key"].encode() not in on_disk() and ADMIN_KEY.encode() not in on_disk()

        with cluster.http(made["key"]) as here, cluster.http(made["key"], second) as there:
            assert ok(here.get("/jobs")) == ok(there.get("/jobs")) == []
            ok(cluster.api.delete(f"/tenants/{team.name}/api-keys/{made['id']}"), 204)
            refused(here.get("/jobs"), 401, "revoked")
            wait_for(lambda: there.get("/jobs").status_code == 401)
        assert team.read("/jobs") == []


def test_the_submit_rate_answers_429_and_spares_other_tenants(cluster, team):
    with Team(cluster, max_submit_rate=1) as limited:
        bulk = {"queue_name": QUEUE, "jobs": [{"scheduled_at": FAR_OFF}] * 100}
        ok(limited.post("/jobs/bulk", json=bulk))

        reply = limited.post("/jobs", json={"queue_name": QUEUE})

        assert refused(reply, 429, "max_submit_rate")["code"] == "RATE_LIMIT_EXCEEDED"
        assert 40 <= int(reply.headers["Retry-After"]) <= 100
        assert limited.read("/jobs/stats")["total"] == 100
        ok(team.post("/jobs/bulk", json=bulk))
        ok(cluster.api.put(f"/tenants/{limited.name}", json={"max_submit_rate": None}))
        limited.submit(scheduled_at=FAR_OFF)


def test_the_cap_on_queues_refuses_only_a_new_one_of_that_tenant(cluster, team):
    team.submit(queue_name="c")
    with Team(cluster, max_queues=2) as limited:
        for name in "aba":
            limited.submit(queue_name=name)

        refused(limited.post("/jobs", json={"queue_name": "c"}), 422, "max_queues of 2")
        refused(limited.post("/schedules", json=YEARLY | {"name": "s"}), 422, "max_queues")
        refused(limited.put("/queues/c/config", json={}), 422, "max_queues")
        team.submit(queue_name="d")
        assert ok(cluster.api.put(f"/tenants/{limited.name}", json={"max_queues": 3}))["max_queues"] == 3
        limited.submit(queue_name="c")


def test_the_cap_on_stored_jobs_answers_429_until_one_ends(cluster):
    with Team(cluster, max_stored_jobs=2) as limited:
        job = {"queue_name": QUEUE, "scheduled_at": FAR_OFF}
        first, _ = limited.submit(**job), limited.submit(**job)

        reply = limited.post("/jobs", json=job)

        assert refused(reply, 429, "max_stored_jobs")["code"] == "QUOTA_EXCEEDED"
        assert int(reply.headers["Retry-After"]) >= 1
        ok(limited.delete(f"/jobs/{first}"), 204)
        wait_for(lambda: limited.post("/jobs", json=job).status_code == 201)


@pytest.mark.parametrize("quota", [{"max_stored_jobs": 100}, {"max_submit_rate": 1}])
def test_repeating_the_request_that_used_up_a_quota_still_returns_its_ids(cluster, quota):
    with Team(cluster, **quota) as limited:
        bulk = {"queue_name": QUEUE, "jobs": [{"scheduled_at": FAR_OFF}] * 100}

        first, again = (ok(limited.post("/jobs/bulk", json=bulk, headers={"Idempotency-Key": "k"})) for _ in "12")

        assert [each["job_id"] for each in again["succeeded"]] == [each["job_id"] for each in first["succeeded"]]
        refused(limited.post("/jobs/bulk", json=bulk, headers={"Idempotency-Key": "new"}), 429)


def test_a_backfill_counts_as_the_jobs_it_makes_and_a_repeat_as_none(cluster):
    with Team(cluster, max_stored_jobs=4) as limited:
        ok(limited.post("/schedules", json=YEARLY | {"name": "s", "overlap": "allow"}), 201)

        def backfill(since, key):
            years = {"from": f"{since}-01-01T00:00:00Z", "to": "2020-01-01T00:00:00Z"}
            return limited.post("/schedules/s/backfill", json=years, headers={"Idempotency-Key": key})

        def trigger(key):
            return limited.post("/schedules/s/trigger", headers={"Idempotency-Key": key})

        refused(backfill(2016, "a"), 429, "5 more")
        assert ok(backfill(2019, "b"))["created_count"] == 2
        filled, triggered = ok(backfill(2018, "c")), ok(trigger("d"))

        assert filled["created_count"] == 1
        assert ok(backfill(2018, "c")) == filled
        assert ok(trigger("d"))["job_id"] == triggered["job_id"]
        refused(trigger("e"), 429, "max_stored_jobs")
