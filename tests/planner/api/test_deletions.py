"""Deleting queues and tenants, renaming schedules and their quota, from the outside."""

from tests.harness import wait_for
from tests.planner.api.team import FAR_OFF, QUEUE, YEARLY, Team, ok, refused


def test_a_queue_is_deleted_only_when_idle_or_when_told_to(team):
    dead, later = team.dead_letter(), team.submit(scheduled_at=FAR_OFF)

    error = refused(team.delete(f"/queues/{QUEUE}"), 409, "1 unfinished job", "delete_jobs")
    assert error["details"] == {"unfinished_jobs": 1, "schedules": 0, "queues": [QUEUE]}
    refused(team.delete(f"/queues/{QUEUE}?delete_jobs=perhaps"), 422, "delete_jobs")
    assert sorted(team.ids("/jobs")) == sorted([dead, later])

    ok(team.delete(f"/queues/{QUEUE}?delete_jobs=true"), 204)

    assert team.read("/queues") == []
    for path in (f"/jobs/{dead}", f"/jobs/{later}", f"/queues/{QUEUE}"):
        refused(team.get(path), 404)
    again = team.submit()
    assert team.ids("/jobs") == [again]


def test_a_tenant_made_again_sees_nothing_of_the_old_one(cluster, team):
    admin, request = cluster.api, {"json": {"type": "noop"}, "headers": {"Idempotency-Key": "same"}}
    old = ok(team.post("/jobs", **request), 201)["id"]
    team.wait(old, "completed")
    ok(team.post("/schedules", json=YEARLY | {"name": "s"}), 201)
    refused(admin.delete(f"/tenants/{team.name}"), 409, "1 schedule")
    refused(admin.delete("/tenants/default?delete_jobs=true"), 409, "cannot be deleted")

    ok(admin.delete(f"/tenants/{team.name}?delete_jobs=true"), 204)

    refused(admin.delete(f"/tenants/{team.name}"), 404)
    wait_for(lambda: admin.post("/tenants", json={"name": team.name}).status_code == 201)
    refused(team.get("/jobs"), 401)
    team.headers["Authorization"] = f"Bearer {team.new_key('write')['key']}"
    assert team.read("/jobs") == team.read("/schedules") == team.read("/queues") == []
    events = wait_for(lambda: team.read(f"{cluster.url}/api/v1/audit")["events"])
    assert events[0]["event"] == "tenant_created" and {each["event"] for each in events[1:]} <= {"api_key_created"}
    new = ok(team.post("/jobs", **request), 201)["id"]
    assert new != old and team.wait(new, "completed")


def test_a_schedule_is_renamed_and_declared_under_its_new_name(team):
    before = ok(team.post("/schedules", json=YEARLY | {"name": "old", "jitter_seconds": 3600}), 201)
    ok(team.post("/schedules", json=YEARLY | {"name": "taken"}), 201)
    refused(team.put("/schedules/old", json={"name": "taken", "max_retries": 9}), 409, "name", "'taken'")
    for bad in ("", 7, ["a"]):
        refused(team.put("/schedules/old", json={"name": bad}), 422, "name")

    after = ok(team.put("/schedules/old", json={"name": "new", "key": "old"}))

    assert {name for name in after if after[name] != before[name]} - {"updated_at"} == {"name", "warnings"}
    assert "keeps the key 'old'" in after["warnings"][0]
    refused(team.get("/schedules/old"), 404)
    declared = YEARLY | {"name": "new", "jitter_seconds": 3600}
    refused(team.post("/schedules", json=declared), 409, "give the key 'old'")
    assert ok(team.post("/schedules", json=declared | {"key": "old", "overlap": "skip"}))["id"] == before["id"]


def test_the_quota_of_schedules_holds_over_http_and_the_intake(cluster):
    def named(names, **fields):
        return [YEARLY | {"name": name, "owner": "app", **fields} for name in names]

    refused(cluster.api.post("/tenants", json={"name": "never", "max_schedules": 0}), 422, "max_schedules")
    with Team(cluster, max_schedules=2) as team:
        refused(team.post("/schedules/apply", json={"schedules": named("abc")}), 422, "max_schedules of 2")
        assert team.read("/schedules") == []
        bulk = team.post("/schedules/bulk", json={"schedules": named("abc")}).json()
        assert [each["index"] for each in bulk["failed"]] == [2]
        refused(team.post("/schedules", json=named("c")[0]), 422, "max_schedules")
        ok(team.post("/schedules/apply", json={"schedules": named("ad"), "owner": "app", "prune": True}))
        ok(team.put("/schedules/d", json={"name": "e"}))

        records = [{"tenant": team.name, "schedule": each} for each in named("fa", description="by intake")]
        cluster.produce(cluster.topic("intake"), records, partition=0)

        wait_for(lambda: team.read("/schedules/a")["description"] == "by intake")
        assert sorted(each["name"] for each in team.read("/schedules")) == ["a", "e"]
