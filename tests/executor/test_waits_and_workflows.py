"""Waits and workflows, with a real executor and the client."""

import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from tests.executor.helpers import noted, running_tenant, write_config
from tests.harness import PATIENCE, wait_for
from tickwheel import Client, Workflow


class Mirror(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        self.send_response(200)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


@pytest.fixture(scope="module")
def cluster(cluster_without_executors, tmp_path_factory):
    directory = tmp_path_factory.mktemp("waits")
    with HTTPServer(("127.0.0.1", 0), Mirror) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        handlers = {
            "command": {"shell": 'cat "$TICKWHEEL_RESULTS_FILE"'},
            "webhook": {"url": f"http://127.0.0.1:{server.server_port}/"},
        }
        arguments = "--app", "tests.executor.waiting_app:app", "--config", write_config(directory, handlers)
        with running_tenant(cluster_without_executors, directory, *arguments, "--concurrency", "1") as running:
            yield running
        server.shutdown()


@pytest.fixture(scope="module")
def client(cluster):
    with Client(cluster.url, cluster.api.headers["Authorization"].removeprefix("Bearer ")) as client:
        yield client


def wait_until_it_says(client, id, reason):
    wait_for(lambda: client.get(id).reason == reason, what=reason)


@pytest.mark.parametrize("kind", ["async", "thread", "process"])
def test_each_kind_of_handler_can_wait_in_each_way_with_one_slot_and_no_retries(cluster, client, kind):
    parent = client.submit("double", 4)
    id = client.submit(f"all.{kind}", key=kind, max_retries=0, parent_job_id=parent)
    wait_until_it_says(client, id, "waiting for the signal 'paid'")
    assert client.get(id).status == "scheduled"
    assert {step.name: step.status for step in client.job_steps(id)} == {
        "first": "done",
        "nap": "done",
        "paid": "waiting",
    }
    assert client.explain_job(id).causes == ["signal"]

    assert client.signal_key(kind, "paid", {"cents": 900}).job_ids == [id]

    job = client.wait(id, PATIENCE)
    assert job.result == [{"cents": 900}, None, 42, [2, 4, 6], {parent: 8}], job.reason
    assert noted(cluster, f"notes-{id}") == ["step"]
    assert {attempt.status for attempt in client.job_attempts(id)} == {"suspended", "completed"}


def test_a_handler_can_catch_the_failure_of_its_children(client):
    message, ending, indexes = client.wait(client.submit("catches"), PATIENCE).result

    assert message.startswith("2 of the 3 children 'many' did not complete")
    assert message.endswith("ended as deadletter: aborted: it is bad")
    assert (ending, indexes) == ("deadletter", [1, 2])


def test_a_parent_goes_on_once_its_child_has_been_retried(cluster, client):
    id = client.submit("calls", {"type": "double", "payload": "bad"}, max_retries=0)
    assert client.wait(id, PATIENCE).last_error.startswith("ChildFailed: the child 'child' did not complete")
    [step] = client.job_steps(id)
    [child] = client.get_workflow(step.workflow_id).jobs
    assert (step.status, client.get(child.id).parent_job_id) == ("failed", id)
    (cluster.directory / f"mended-{child.id}").touch()

    client.retry(child.id)
    client.wait(child.id, PATIENCE)
    client.retry(id)

    assert client.wait(id, PATIENCE).result == "badbad"


def test_a_descendant_that_would_wait_for_an_ordered_key_of_its_ancestor_is_refused(client):
    grandchild = {"type": "double", "key": "held"}
    id = client.submit("calls", {"type": "calls", "payload": grandchild}, key="held", overlap="ordered", max_retries=0)

    assert "a child could never get 'held'" in client.wait(id, PATIENCE).last_error


def test_waits_that_run_together_all_begin(client):
    id = client.submit("together")
    wait_until_it_says(client, id, "waiting for the signal 'go'")
    wait_for(lambda: [step.result for step in client.job_steps(id) if step.name == "a"] == [2])

    assert [client.signal(id, "go").created, client.signal(id, "go", 2).created] == [True, False]

    assert client.wait(id, PATIENCE).result == [True, 2, []]


def test_commands_webhooks_and_http_workers_get_their_dependencies_results(client):
    flow = Workflow("mixed")
    first = flow.add("first", "double", 2, key="elsewhere")
    flow.add("command", "command", depends_on=first)
    flow.add("webhook", "webhook", "mine", depends_on=[first])
    flow.add("worker", "any", depends_on=[first], queue_name="by-hand")
    id = client.submit_workflow(flow)

    [claimed] = client.claim("by-hand", "tester", wait_seconds=30)
    client.complete(claimed.id, "tester", claimed.lease_id, claimed.results)

    ended = client.wait_workflow(id, PATIENCE)
    _, command, webhook, worker = (job.result for job in ended.jobs)
    assert ended.status == "completed"
    assert json.loads(command["output"]) == worker == {"first": 4}
    assert json.loads(webhook["body"]) == {"payload": "mine", "results": {"first": 4}}


def test_a_schedule_starts_a_workflow_and_its_run_ends_with_it(client):
    flow = Workflow("nightly")
    flow.add("b", "double", "{{schedule}}", depends_on=flow.add("a", "double", 1))
    assert client.create_schedule("night", cron_expression="0 0 1 1 *", workflow=flow).warnings == []

    run = client.wait(client.trigger_schedule("night").job_id, PATIENCE)

    assert [job.result for job in client.get_workflow(run.result["workflow_id"]).jobs] == [2, "nightnight"]


@pytest.mark.parametrize("kind", ["async", "thread", "process"])
def test_each_kind_of_handler_can_postpone_its_job_and_sees_its_tags_and_max_retries(client, kind):
    id = client.submit(f"polls.{kind}", 0, max_retries=0, tags={"customer": 7})

    job = client.wait(id, PATIENCE)

    assert (job.result, job.retry_count, job.last_error) == ([{"customer": 7}, 0], 0, None)
    assert [attempt.status for attempt in client.job_attempts(id)] == ["postponed", "postponed", "completed"]
    assert {event.event_type for event in client.job_history(id)} == {"created", "started", "postponed", "completed"}


def test_a_postponed_job_says_why_counts_as_no_failure_and_can_be_rescheduled(client):
    client.create_schedule("poll", type="polls.async", cron_expression="0 0 1 1 *", payload_template=3600, tags=["a"])
    id = client.trigger_schedule("poll").job_id
    for attempt in (1, 2):
        wait_for(lambda: (job := client.get(id)).attempt == attempt and job.reason == "postponed: not ready")  # noqa: B023
        causes = client.explain_job(id).causes
        assert "postponed" in causes and not {"failed", "retry_pending"}.intersection(causes)
        client.reschedule(id, delay=0)

    assert client.wait(id, PATIENCE).result == [["a"], 3]


def test_a_workflows_retry_runs_again_the_failed_children_but_not_those_that_were_caught(client):
    flow = Workflow("fallback")
    flow.add("member", "falls_back", max_retries=1, backoff={"kind": "fixed", "delay_seconds": 0})
    id = client.submit_workflow(flow, idempotency_key="fallback")
    assert "ChildFailed" in client.wait_workflow(id, PATIENCE).jobs[0].reason

    client.retry_workflow(id)

    [member] = client.wait_workflow(id, PATIENCE).jobs
    assert member.result == ["fallback", 2]
    steps = {step.name: step for step in client.job_steps(member.id)}
    assert (steps["fallback"].result, client.get_workflow(steps["fallback"].workflow_id).jobs[0].result) == (None, 2)


def test_one_retry_reaches_children_that_failed_together_and_their_children(client):
    id = client.submit("calls_two", max_retries=0)
    assert client.wait(id, PATIENCE).status == "deadletter"
    wait_for(lambda: [step.status for step in client.job_steps(id)] == ["failed"] * 2)

    client.retry(id)

    assert client.wait(id, PATIENCE).result == [2, 2]


def test_a_members_step_whose_result_could_not_be_stored_is_cleared(client):
    flow = Workflow("billing")
    flow.add("bill", "bills")
    [member] = client.wait_workflow(client.submit_workflow(flow), PATIENCE).jobs
    assert {step.name: step.status for step in client.job_steps(member.id)} == {"first": "done", "rate": "unstorable"}
    client.retry(member.id)
    assert "clear_steps=['rate']" in client.wait(member.id, PATIENCE).reason

    client.retry(member.id, clear_steps=["rate"])

    assert client.wait(member.id, PATIENCE).result == [1, 3]
    assert "cleared the step 'rate'" in " ".join(client.explain_job(member.id).details)
