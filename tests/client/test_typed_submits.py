"""Giving a handler in place of a job's type."""

import functools
from datetime import UTC, datetime, timedelta

import pytest
from pydantic import BaseModel

from tickwheel import App, InvalidInput, Job, JobFailed, WaitTimeout, Workflow
from tickwheel.testing import FakeClient, LocalJob, LocalWorkflow


class Mail(BaseModel):
    to: str


app = App()


@app.handler("mail", queue_name="post", max_retries=8, priority=5, aliases=["email"])
async def mail(job: Job[Mail]) -> str:
    return f"{job.type} to {job.payload.to}"


@app.handler("digest", delay=timedelta(hours=1), overlap="debounce")
def digest(job: Job) -> None: ...


@app.handler("campaign")
def campaign(job: Job[list[str]]) -> list[str]:
    return job.map("mails", mail, [Mail(to=name) for name in job.payload])


def submitted(*arguments, **fields):
    client = FakeClient()
    client.submit(*arguments, **fields)
    return client.submitted[0]


def test_a_typed_submit_takes_the_queue_and_defaults_of_its_handler(client):
    job = client.get(client.submit(mail, Mail(to="a"), priority=0, max_retries=None, delay=3600))

    assert (job.type, job.queue_name, job.payload) == ("mail", "post", {"to": "a"})
    assert (job.max_retries, job.priority) == (8, 0)


@pytest.mark.parametrize(("payload", "cause"), [({"too": "a"}, "to: Field required"), (None, "must be a JSON object")])
def test_a_payload_that_the_handler_would_refuse_is_refused_at_the_submit(payload, cause):
    with pytest.raises(InvalidInput, match=f"invalid payload for the handler 'mail': {cause}"):
        submitted(mail, payload)
    with pytest.raises(InvalidInput, match=cause):
        Workflow("w").add("first", mail, payload)
    assert submitted("mail", payload).payload == payload


@pytest.mark.parametrize(("field", "wanted"), [("expires_at", "a time"), ("timeout_seconds", "a number")])
def test_a_timedelta_in_the_wrong_field_is_named(field, wanted):
    with pytest.raises(InvalidInput, match=f"{field}: give {wanted}, not a timedelta"):
        submitted("mail", **{field: timedelta(seconds=60)})


def test_a_submit_by_name_takes_none():
    job = submitted("mail", Mail(to="a"))

    assert (job.queue_name, job.fields) == ("default", {})


@pytest.mark.parametrize(
    ("fields", "seconds"), [({}, 3600), ({"delay": 0}, 0), ({"scheduled_at": "2000-01-01T00:00:00Z"}, None)]
)
def test_the_time_of_a_submit_comes_before_the_delay_of_its_handler(fields, seconds):
    before = datetime.now(UTC)
    due = datetime.fromisoformat(submitted(digest, key="k", **fields).fields["scheduled_at"])

    if seconds is None:
        assert due.year == 2000
    else:
        assert before <= due - timedelta(seconds=seconds) <= datetime.now(UTC) + timedelta(milliseconds=1)


def test_bulks_workflows_and_children_take_handlers_too():
    client, flow = FakeClient(), Workflow("w")
    flow.add("first", mail, Mail(to="b"))
    client.submit_many([{"type": mail, "payload": Mail(to="a")}])
    client.submit_workflow(flow)

    assert [(job.queue_name, job.fields["max_retries"]) for job in client.submitted] == [("post", 8)]
    assert client.workflows[0]["jobs"][0]["queue_name"] == "post"
    assert LocalWorkflow(app, client.workflows[0]).run() == "completed"
    assert LocalJob(app, campaign, ["a", "b"]).run() == ["mail to a", "mail to b"]


def test_a_schedule_takes_the_defaults_that_schedules_have(client, name):
    other = App()
    later = other.handler("later", queue_name="post", delay=5, max_retries=1, priority=2)(lambda job: None)
    other.schedule("s", type=later, cron_expression="0 0 1 1 *", priority=3)
    stored = client.create_schedule(name, type=later, cron_expression="0 0 1 1 *", priority=3)

    for spec in (other._schedules["s"], stored):
        assert (spec.type, spec.queue_name, spec.max_retries, spec.priority) == ("later", "post", 1, 3)


def test_a_schedule_leaves_out_a_debounce_which_only_a_job_can_have():
    (other := App()).schedule("s", type=digest, every_seconds=60)

    assert (other._schedules["s"].type, other._schedules["s"].overlap) == ("digest", "skip")


def test_a_method_and_a_handler_under_a_later_decorator_are_known():
    class Reports:
        def run(self, job): ...

    reports = Reports()
    (other := App()).handler("report")(reports.run)

    assert submitted(reports.run).type == "report"
    assert submitted(functools.wraps(mail)(lambda job: None), {"to": "a"}).type == "mail"
    assert list(other._handlers) == ["report"]


def test_a_function_that_names_no_single_type_is_refused():
    def both(job): ...

    with pytest.raises(InvalidInput, match=r"both was not registered with @app\.handler"):
        submitted(both)
    App().handler("a")(App().handler("b")(both))
    with pytest.raises(InvalidInput, match="both handles 'b' and 'a'; give the type's name"):
        submitted(both)


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"max_retrys": 1}, "the handler for 'x': max_retrys"),
        ({"time_limit": 60}, "did you mean 'timeout_seconds'"),
        ({"default_retry_delay": 60}, "did you mean 'backoff'"),
        ({"priority": 101}, "the handler for 'x': priority"),
        ({"delay": "soon"}, "the handler for 'x': delay"),
        ({"aliases": [""]}, "type"),
        ({"aliases": "email"}, "two handlers are registered for the type 'email'"),
    ],
)
def test_a_bad_default_or_alias_is_refused_as_it_is_declared(fields, message):
    with pytest.raises(InvalidInput, match=message):
        app.handler("x", **fields)(lambda job: None)
    assert "x" not in app._handlers


def test_a_handler_runs_the_jobs_of_its_earlier_names(tenant_cluster):
    assert LocalJob(app, "email", {"to": "a"}).run() == "email to a"
    tenant_cluster.start(tenant_cluster.executor(app="tests.client.test_typed_submits:app"))
    job_id = tenant_cluster.submit("email", {"to": "b"}, queue_name="post")
    assert tenant_cluster.wait(job_id)["result"] == "email to b"


def test_result_raises_with_the_cause_unless_the_job_completed(client):
    cancelled = client.submit("echo", delay=3600)
    with pytest.raises(WaitTimeout):
        client.result(cancelled, timeout=0)
    client.cancel(cancelled)

    with pytest.raises(JobFailed, match=f"job {cancelled} of type 'echo' ended as cancelled") as failure:
        client.result(cancelled)
    assert failure.value.job.status == "cancelled"
    with pytest.raises(JobFailed, match=r"ended as deadletter: \w+Error"):
        client.result(client.submit("fail", max_retries=0), timeout=60)
