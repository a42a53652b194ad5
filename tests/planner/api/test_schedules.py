"""The schedule routes."""

import json
import os
import subprocess
from datetime import datetime
from urllib.parse import quote

import pytest

from tests.harness import wait_for
from tests.planner.api.team import QUEUE, YEARLY, in_seconds, ok, refused

CURL = """curl -X POST localhost:8080/api/v1/schedules -H "Authorization: Bearer $KEY" -H 'Content-Type: application/json' -d '{"name":"daily-sales-report","cron_expression":"0 0 9 * * *","timezone":"Asia/Tokyo","queue_name":"reports","payload_template":{"report_type":"daily_sales"}}'"""  # noqa: E501


def create(team, name="yearly", **fields):
    return ok(team.post("/schedules", json={"name": name, **YEARLY, **fields}), 201)


def test_the_documented_curl_request_works_as_typed(team, program):
    command = CURL.replace("localhost:8080", f"localhost:{team.base_url.port}")
    env = {"KEY": team.key, "PATH": f"{program('curl').parent}:{os.defpath}"}

    reply = json.loads(subprocess.run(command, shell=True, env=env, capture_output=True, check=True).stdout)

    assert (reply["name"], reply["cron_expression"]) == ("daily-sales-report", "0 0 9 * * *")
    assert reply["next_run_at"].endswith("T00:00:00Z")
    ok(team.post(f"/schedules/{reply['id']}/trigger"))
    assert team.claim_one(queue_name="reports")["payload"] == {"report_type": "daily_sales"}


def test_creating_again_is_200_and_other_content_is_409(team):
    first = create(team)

    assert ok(team.post("/schedules", json={"name": "yearly", **YEARLY, "timezone": "UTC"}))["id"] == first["id"]
    refused(
        team.post("/schedules", json={"name": "yearly", **YEARLY, "max_retries": 0}), 409, "already named", "edit it"
    )
    assert (first["key"], first["overlap"], first["misfire"], first["is_active"]) == ("yearly", "skip", "latest", True)
    ok(team.delete("/schedules/yearly"), 204)
    refused(team.delete(f"/schedules/{first['id']}"), 404)
    assert create(team)["id"] != first["id"]


def test_put_changes_only_the_fields_given(team):
    before = create(team, timezone="Asia/Tokyo", max_retries=9, payload_template={"a": 1})

    after = ok(team.put("/schedules/yearly", json={"description": "New", "max_retries": None}))

    changed = {name for name in after if after[name] != before[name]}
    assert changed - {"updated_at"} == {"description", "max_retries"} and after["max_retries"] == 3
    assert ok(team.put("/schedules/yearly", json={"every_seconds": 30}))["cron_expression"] == "@every 30s"
    assert ok(team.put("/schedules/yearly", json={"cron_expression": "0 9 * * *"}))["every_seconds"] is None
    refused(team.put("/schedules/yearly", json={"name": ".."}), 422, "name")
    refused(team.put("/schedules/yearly", json={"key": "other", "overlap": "wait"}), 409, "key")
    refused(team.put("/schedules/yearly", json={"timezon": "UTC"}), 422, "'timezone'")
    refused(team.put("/schedules/yearly", json={"timezon": None}), 422, "'timezone'")


def test_a_paused_schedule_runs_nothing_and_resuming_replays_nothing(team):
    id = create(team, "often", cron_expression="* * * * * *", overlap="allow")["id"]
    ok(team.report(team.claim_one(), "complete"))

    paused = ok(team.post("/schedules/often/pause"))

    assert (paused["is_active"], paused["next_run_at"]) == (False, None)
    assert (team.ids("/schedules", is_active=False), team.ids("/schedules", is_active=True)) == ([id], [])
    assert team.claim(wait_seconds=1.5) == []
    before_resuming = in_seconds(0)
    assert ok(team.post(f"/schedules/{id}/resume"))["is_active"]
    assert team.claim_one()["scheduled_at"][:19] > before_resuming[:19]
    assert team.read("/schedules/often/history")[-1]["status"] == "completed"
    ok(team.delete("/schedules/often"), 204)


def test_a_trigger_obeys_the_key_and_can_rerun_a_past_time(team):
    create(team, payload_template="{{local_date}}")
    rerun = ok(team.post("/schedules/yearly/trigger", json={"scheduled_at": "2020-01-01T00:00:00Z"}))
    job = team.claim_one()

    second, repeat = (ok(team.post("/schedules/yearly/trigger", headers={"Idempotency-Key": "k"})) for _ in "12")

    assert (job["id"], job["payload"], job["scheduled_at"]) == (rerun["job_id"], "2020-01-01", "2020-01-01T00:00:00Z")
    assert (second["status"], repeat["job_id"]) == ("skipped", second["job_id"]) and second["reason"]
    history = [(row["job_id"], row["status"]) for row in team.read("/schedules/yearly/history")]
    assert history == [(second["job_id"], "skipped"), (job["id"], "processing")]
    refused(team.post("/schedules/yearly/trigger", json={"scheduled_at": in_seconds(3600)}), 422, "future")


def test_the_history_says_why_a_run_awaits_a_retry(team):
    create(team, backoff={"kind": "fixed", "delay_seconds": 600})
    ok(team.post("/schedules/yearly/trigger"))
    ok(team.report(team.claim_one(), "fail", error="no funds"))

    [run] = team.read("/schedules/yearly/history")
    assert (run["status"], run["reason"]) == ("scheduled", "waiting to be retried after: no funds")


def test_a_backfill_runs_past_times_in_turn_and_leaves_out_those_done(team):
    create(team, payload_template="{{local_date}}")
    path, years = "/schedules/yearly/backfill", {"from": "2020-01-01T00:00:00Z", "to": "2022-01-01T00:00:00Z"}

    assert ok(team.post(path, json=years))["created_count"] == 3

    for year in (2020, 2021, 2022):
        job = team.claim_one(limit=3)
        assert job["payload"] == f"{year}-01-01"
        ok(team.report(job, "complete"))
    again = ok(team.post(path, json=years))
    assert (again["created_count"], len(again["left_out"])) == (0, 3)
    page = team.get("/schedules/yearly/history", params={"limit": 1, "offset": 1})
    assert (ok(page)[0]["scheduled_at"], page.headers["X-Has-More"]) == ("2021-01-01T00:00:00Z", "true")
    assert ok(team.post(path, json=years | {"force": True}))["created_count"] == 3
    refused(team.post(path, json={"from": years["to"], "to": years["from"]}), 422, "before")


def test_a_preview_stores_nothing(team):
    timing = {"cron_expression": "30 2 * * *", "timezone": "America/New_York"}

    reply = ok(team.post("/schedules/preview", json=timing | {"after": "2027-03-13T12:00:00Z", "count": 2}))

    assert reply["next"] == ["2027-03-14T07:00:00Z", "2027-03-15T06:30:00Z"] and reply["description"]
    assert team.read("/schedules") == []


def test_a_bulk_creates_or_replaces_each_and_resumes_none(team):
    id = create(team, "old")["id"]
    ok(team.post("/schedules/old/pause"))
    entries = [{"name": "old", **YEARLY, "max_retries": 0}, {"name": "new", **YEARLY}, {"name": "new", **YEARLY}, 7]

    reply = ok(team.post("/schedules/bulk", json={"schedules": entries}))

    assert [(each["index"], each["created"]) for each in reply["succeeded"]] == [(0, False), (1, True)]
    assert [each["index"] for each in reply["failed"]] == [2, 3]
    old = team.read("/schedules/old")
    assert (old["id"], old["max_retries"], old["is_active"]) == (id, 0, False)
    assert [each["name"] for each in team.read("/schedules", queue_name=QUEUE)] == ["new", "old"]


def test_apply_prunes_only_its_owners_schedules(team):
    def apply(*names, **options):
        return team.post("/schedules/apply", json={"schedules": [{"name": n, **YEARLY} for n in names], **options})

    def actions(reply):
        return {each["name"]: each["action"] for each in ok(reply)["schedules"]}

    def stored():
        return {each["name"] for each in team.read("/schedules")}

    create(team, "by-hand")
    ok(apply("theirs", owner="billing"))
    assert actions(apply("kept", "dropped", owner="sales")) == {"kept": "create", "dropped": "create"}
    expected, before = {"kept": "unchanged", "added": "create", "dropped": "delete"}, stored()

    assert actions(apply("kept", "added", owner="sales", prune=True, dry_run=True)) == expected
    refused(apply("added", "theirs", owner="sales"), 409, "billing")
    refused(apply("added", "", owner="sales"), 422, "schedules[1]")
    refused(apply(prune=True), 422, "owner")
    assert stored() == before
    assert actions(apply("kept", "added", owner="sales", prune=True)) == expected
    assert stored() == {"by-hand", "theirs", "kept", "added"}


@pytest.mark.parametrize("name", ["a/b/history", "100%", "a%2Fb", "日次 レポート 🎉", "why?#&+", "preview", " "])
def test_an_odd_name_works_in_every_route(team, name):
    id, path = create(team, name)["id"], f"/schedules/{quote(name, safe='')}"

    assert team.read(path)["name"] == name
    for reply in (team.put(path, json={"max_retries": 1}), team.post(f"{path}/pause"), team.post(f"{path}/resume")):
        assert ok(reply)["id"] == id
    job_id = ok(team.post(f"{path}/trigger"))["job_id"]
    wait_for(lambda: team.ids(f"{path}/history") == [job_id])
    ok(team.delete(path), 204)
    assert team.read("/schedules") == []


@pytest.mark.parametrize(
    "timing",
    [
        {"cron_expression": "59 23 * * *", "timezone": "Pacific/Kiritimati", "jitter_seconds": 3600},
        {"cron_expression": "0 0 31 12 *", "timezone": "Pacific/Pago_Pago"},
        {"cron_expression": "@daily", "calendar": {"holidays": "JP", "weekends": True, "on_closed": "next"}},
        {"every_seconds": 86_400 * 3650},
    ],
)
def test_the_ends_of_the_calendar_are_answered_or_refused(team, timing):
    first, last = "1970-01-01T00:00:00.001Z", "9999-12-31T00:00:00Z"
    create(team, **{"cron_expression": None, "payload_template": "{{local_date}}", **timing})
    replies = [
        *(team.post("/schedules/preview", json=timing | {"after": at}) for at in (first, "9999-12-28T00:00:00Z", last)),
        team.post("/schedules/yearly/trigger", json={"scheduled_at": first}),
        team.post("/schedules/yearly/backfill", json={"from": first, "to": "1970-01-03T00:00:00Z"}),
        team.post("/schedules/yearly/backfill", json={"from": last, "to": last}),
        team.put("/schedules/yearly", json={"starts_at": "9999-12-30T00:00:00Z", "ends_at": last}),
        team.put("/schedules/yearly", json={"starts_at": last, "ends_at": None}),
        team.put("/schedules/yearly", json={"starts_at": first, "ends_at": first}),
    ]

    assert [reply.request.content for reply in replies if reply.status_code not in (200, 422)] == []
    assert team.read("/schedules")[0]["error"] is None
    assert team.read("/schedules/yearly/history")


def test_an_edit_gives_a_waiting_run_its_new_payload(team):
    create(team, payload_template="old")
    id = ok(team.post("/schedules/yearly/trigger"))["job_id"]

    assert ok(team.put("/schedules/yearly", json={"payload_template": "new"}))["dropped_runs"] == []

    job = team.claim_one()
    assert (job["id"], job["payload"]) == (id, "new")


def create_one_that_runs_soon_and_once(team, name):
    """A schedule that reaches the planner after its start has no run for an hour, so that one is made again."""
    for lead in (1, 5, 25):
        made = create(team, name, cron_expression="@every 1h", starts_at=in_seconds(lead))
        if datetime.fromisoformat(made["created_at"]) < datetime.fromisoformat(made["starts_at"]):
            return
        ok(team.delete(f"/schedules/{name}"), 204)


@pytest.mark.parametrize("door", ["put", "pause", "bulk", "apply"])
def test_every_reply_lists_the_run_that_its_change_drops(team, door):
    create_one_that_runs_soon_and_once(team, "once")
    [run] = wait_for(lambda: ok(team.get("/schedules/once/history")))
    fields = {**YEARLY, "name": "once", "payload_template": "new"}

    if door == "put":
        reply = entry = ok(team.put("/schedules/once", json=fields))
    elif door == "pause":
        reply = entry = ok(team.post("/schedules/once/pause"))
    elif door == "bulk":
        reply = ok(team.post("/schedules/bulk", json={"schedules": [fields]}))
        [entry] = reply["succeeded"]
    else:
        foreseen = ok(team.post("/schedules/apply", json={"schedules": [fields], "dry_run": True}))
        reply = ok(team.post("/schedules/apply", json={"schedules": [fields]}))
        [entry] = reply["schedules"]
        assert foreseen["schedules"] == [entry]

    assert entry["dropped_runs"] == [{"scheduled_at": run["scheduled_at"], "job_id": run["job_id"]}]
    assert "'once' will not run for" in reply["warnings"][0]


def test_an_edit_of_a_version_that_has_been_replaced_can_be_refused(team):
    seen = {"if_updated_at": create(team)["updated_at"]}
    ok(team.put("/schedules/yearly", params=seen, json={"max_retries": 1}))

    refused(team.put("/schedules/yearly", params=seen, json={"max_retries": 2}), 409, "has been changed")
    refused(team.put("/schedules/yearly", params={"if_updated_at": "soon"}, json={}), 422, "if_updated_at")
    assert ok(team.get("/schedules/yearly"))["max_retries"] == 1
