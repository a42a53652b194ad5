"""Warnings about short months, early backfills and edits that a deploy undoes, each checked against what happens."""

import json

import pytest

from tests.harness import wait_for
from tests.planner.api.team import QUEUE, YEARLY, ok, refused

DECLARED = {"name": "請求", **YEARLY}
PATH = "/schedules/請求"


def about(word, reply):
    return [warning for warning in reply["warnings"] if word in warning]


def deploy(team):
    return team.post("/schedules/apply", json={"owner": "billing", "schedules": [DECLARED]})


@pytest.fixture
def deployed(team):
    ok(deploy(team))
    return team


def test_monthly_billing_from_the_warning_to_the_payloads(team):
    monthly = {"cron_expression": "0 9 31 * *"}
    assert about("February, April, June", ok(team.post("/schedules/preview", json=monthly)))
    schedule = {"name": "bill", "queue_name": QUEUE, "payload_template": "{{local_month}}", **monthly}
    assert about("on_short_month", ok(team.post("/schedules", json=schedule), 201))

    edited = ok(team.put("/schedules/bill", json={"on_short_month": "last"}))
    assert (edited["on_short_month"], about("on_short_month", edited)) == ("last", [])
    times = {"from": "2024-01-01T00:00:00Z", "to": "2024-03-01T00:00:00Z"}
    made = ok(team.post("/schedules/bill/backfill", json=times))
    assert [team.read(f"/jobs/{id}")["payload"] for id in made["job_ids"]] == ["2024-01", "2024-02"]
    assert about("2 runs, 2024-01-31T09:00:00Z to 2024-02-29T09:00:00Z, are from before 'bill' existed", made)
    assert ok(team.put("/schedules/bill", json={"on_short_month": None}))["on_short_month"] == "skip"


def test_a_backfill_within_the_schedules_life_gets_no_warning(team):
    created = ok(team.post("/schedules", json={"name": "often", "every_seconds": 1, "queue_name": QUEUE}), 201)
    wait_for(lambda: team.read("/schedules/often/history"))
    times = {"from": created["next_run_at"], "to": created["next_run_at"], "force": True}
    made = wait_for(lambda: (made := ok(team.post("/schedules/often/backfill", json=times)))["job_ids"] and made)
    assert made["warnings"] == []
    ok(team.delete("/schedules/often"), 204)


def test_an_edit_is_undone_and_a_pause_is_not(deployed):
    [warning] = about("deploy", ok(deployed.put(PATH, json={"description": "by hand"})))
    assert "declared by 'billing'" in warning and "undoes this edit" in warning
    assert not about("deploy", ok(deployed.put(PATH, json={"description": "by hand"})))
    assert not about("deploy", ok(deployed.post(f"{PATH}/pause")))

    assert not about("deploy", ok(deploy(deployed)))
    after = deployed.read(PATH)
    assert (after["description"], after["is_active"]) == (None, False)


def test_a_renamed_schedule_gets_a_twin(deployed):
    assert about("creates it again beside 'new'", ok(deployed.put(PATH, json={"name": "new"})))
    ok(deploy(deployed))
    assert {each["name"] for each in deployed.read("/schedules")} == {"new", "請求"}


def test_a_deleted_schedule_comes_back(deployed):
    ok(reply := deployed.delete(PATH), 204)
    [warning] = json.loads(reply.headers["X-Warnings"])
    assert warning.startswith("'請求' is declared by 'billing'") and "creates it again" in warning
    ok(deploy(deployed))
    assert deployed.read(PATH)["is_active"]


def test_a_new_owner_makes_the_deploy_fail(deployed):
    assert about("will be refused", ok(deployed.put(PATH, json={"owner": "sales"})))
    refused(deploy(deployed), 409, "belongs to 'sales'")


def test_an_app_with_no_name_is_known_by_its_running_executor(tenant_cluster, tmp_path):
    source = "import tickwheel\napp = tickwheel.App()\napp.handler('noop')(lambda job: None)\n"
    (tmp_path / "nameless.py").write_text(source + "app.schedule('declared', cron_expression='@yearly')")
    tenant_cluster.start(tenant_cluster.executor(app="nameless:app"))
    api = tenant_cluster.api
    ok(api.post("/schedules", json={"name": "by-hand", **YEARLY}), 201)

    for name, expected in (("declared", 1), ("by-hand", 0)):
        assert len(about("undoes", ok(api.put(f"/schedules/{name}", json={"priority": 1})))) == expected
        replaced = ok(api.post("/schedules/bulk", json={"schedules": [{"name": name, **YEARLY}]}))
        assert len(about("undoes", replaced)) == expected
        assert ("X-Warnings" in api.delete(f"/schedules/{name}").headers) == expected
