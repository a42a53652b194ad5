"""examples/etl, with no servers and then on a cluster."""

import sqlite3
from contextlib import closing

from tests.examples.scaled import copy_example, load_example
from tests.harness import wait_for
from tickwheel.testing import LocalWorkflow


def totals(directory):
    with closing(sqlite3.connect(directory / "warehouse.sqlite3")) as database:
        return database.execute("SELECT day, COUNT(*), SUM(cents) FROM sales GROUP BY day").fetchall()


def test_every_shop_is_loaded_and_reported(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    etl = load_example("etl")

    assert LocalWorkflow(etl.app, etl.nightly_sales("2027-01-04")).run() == "completed"

    assert totals(tmp_path) == [("2027-01-04", 6, 4500)]
    assert (tmp_path / "reports.log").read_text() == "2027-01-04: loaded 6 rows\n"


def test_a_shop_that_is_down_holds_back_the_load_but_not_the_report(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "lyon.down").touch()
    etl = load_example("etl")
    flow = LocalWorkflow(etl.app, etl.nightly_sales("2027-01-04"))

    assert flow.run() == "failed"

    unfinished = {name: status for name, status in flow.statuses.items() if status != "completed"}
    assert unfinished == {"extract-lyon": "deadletter", "transform-lyon": "skipped", "load": "skipped"}
    assert (tmp_path / "reports.log").read_text() == "2027-01-04: nothing was loaded\n"


def test_the_schedule_starts_it_and_a_retry_runs_only_what_is_left(tenant_cluster):
    cluster, api = tenant_cluster, tenant_cluster.api
    copy_example("etl", cluster.directory)
    (cluster.directory / "lyon.down").touch()
    cluster.start(cluster.executor(app="etl:app"))

    api.post("/schedules/nightly-sales/trigger", json={"scheduled_at": "2020-01-04T02:00:00Z"}).raise_for_status()
    [failed] = wait_for(lambda: api.get("/workflows", params={"status": "failed"}).json())
    (cluster.directory / "lyon.down").unlink()
    wait_for(lambda: api.get(f"/jobs/{failed['parent_job_id']}").json()["status"] == "deadletter")
    api.post(f"/workflows/{failed['id']}/retry").raise_for_status()
    wait_for(lambda: api.get("/workflows", params={"status": "completed"}).json())

    jobs = api.get(f"/workflows/{failed['id']}").json()["jobs"]
    assert [job["name"] for job in jobs if job["attempt"] > 1] == ["extract-lyon"]
    assert totals(cluster.directory) == [("2020-01-04", 6, 4500)]
    assert (cluster.directory / "reports.log").read_text() == "2020-01-04: nothing was loaded\n"
