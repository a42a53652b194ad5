"""examples/dunning, with no servers and then on a cluster."""

import pytest

from tests.examples.scaled import copy_example, load_example
from tests.harness import wait_for
from tickwheel.testing import LocalJob

REMINDER, RECEIPT, NOTICE = "Please pay invoice 17.", "Thank you for paying 900 cents.", "Invoice 17 is overdue."
DAY = 86_400


@pytest.mark.parametrize(
    ("card_works", "signals", "result", "mails", "waited"),
    [
        (True, {}, "charged", [], {"grace": DAY}),
        (False, {"paid": {"cents": 900}}, "paid", [REMINDER, RECEIPT], {"grace": DAY}),
        (False, {}, "overdue", [REMINDER, NOTICE], {"grace": DAY, "paid": 7 * DAY}),
    ],
)
def test_each_ending(tmp_path, monkeypatch, card_works, signals, result, mails, waited):
    monkeypatch.chdir(tmp_path)
    job = LocalJob(load_example("dunning").app, "dunning", {"id": 17, "card_works": card_works}, signals=signals)

    assert job.run() == result

    assert [child.payload for [child] in job.children.values()] == mails
    assert job.skipped == waited


def test_a_payment_wakes_the_job_and_no_mail_is_sent_twice(tenant_cluster):
    cluster, api = tenant_cluster, tenant_cluster.api
    copy_example("dunning", cluster.directory)
    # A day is short, so that the test sits out the grace, and a week is long, so that the signal comes in time.
    source = cluster.directory / "dunning.py"
    source.write_text(source.read_text().replace("7 * DAY", "7000 * DAY"))
    cluster.start(cluster.executor(app="dunning:app", env={"SECONDS_PER_DAY": "0.1"}))

    id = api.post("/jobs", json={"type": "dunning", "payload": {"id": 17}, "key": "invoice:17"}).json()["id"]
    wait_for(lambda: api.get(f"/jobs/{id}").json()["reason"] == "waiting for the signal 'paid'")
    api.post("/keys/invoice:17/signals/paid", json={"value": {"cents": 900}}).raise_for_status()

    assert cluster.wait(id)["result"] == "paid"
    assert (cluster.directory / "mail.log").read_text().splitlines() == [REMINDER, RECEIPT]
