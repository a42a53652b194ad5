"""Unit tests of handlers that submit jobs."""

from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal
from uuid import uuid4

import pytest

from tests.harness import ADMIN_KEY
from tickwheel import App, AsyncClient, BulkError, Client, Conflict, InvalidInput, KafkaPublisher, SetupError, TooLarge
from tickwheel.internal.runtime.discovery import RunningUp, announce
from tickwheel.testing import FakeAsyncClient, FakeClient, LocalJob, SubmittedJob


def run_as_handler(function, **options):
    app = App()
    app.handler("t")(function)
    return LocalJob(app, "t", **options).run()


@pytest.fixture
def up(cluster, tmp_path, monkeypatch):
    monkeypatch.setenv("TICKWHEEL_STATE_DIR", str(tmp_path))
    with announce(RunningUp(cluster.url, ADMIN_KEY, "redis://127.0.0.1:1", "127.0.0.1:1", "n", tmp_path, {}, 16)):
        yield cluster


def test_it_records_jobs_as_they_would_be_stored():
    client = FakeClient()

    id = run_as_handler(lambda job: job.state.submit("pay", {"sum": Decimal("1.10")}, key="k"), state=client)

    assert client.submitted == [SubmittedJob(id, "pay", "default", {"sum": "1.10"}, {"key": "k"})]


async def test_the_async_one_does_too_and_keeps_to_idempotency_keys():
    async with FakeAsyncClient() as client:
        ids = [await client.submit("pay", idempotency_key="once", key=key) for key in ("a", "a", "b")]

    assert ids[0] == ids[1]
    assert [job.id for job in client.submitted] == ids[1:]


def test_it_refuses_what_a_planner_would():
    client = FakeClient()

    with pytest.raises(InvalidInput, match="overlap: has no effect without a key"):
        client.submit("pay", overlap="skip")
    with pytest.raises(BulkError, match=r"\[1\] priority"):
        client.submit_many([{"type": "a"}, {"type": "b", "priority": 101}])
    with pytest.raises(InvalidInput, match="nobody"):
        client.submit_workflow({"name": "w", "jobs": [{"name": "a", "depends_on": ["nobody"]}]})
    with pytest.raises(SetupError, match="cannot GET /jobs/x"):
        client.get("x")
    assert ([job.type for job in client.submitted], client.workflows) == (["a"], [])


@pytest.fixture(params=["fake", "real"])
def client(request, cluster):
    with FakeClient() if request.param == "fake" else Client(cluster.url, ADMIN_KEY) as client:
        yield client


def test_it_answers_as_a_real_client_does(client):
    name = str(uuid4())
    first, repeat = (client.submit("echo", idempotency_key=name, delay=3600) for _ in range(2))
    assert (repeat, repeat.created, repeat.status) == (first, False, "scheduled")

    with pytest.raises(Conflict, match="already used by a job of another type or queue"):
        client.submit("fail", idempotency_key=name)
    with pytest.raises(BulkError, match="already used"):
        client.submit_many([{"type": "fail", "idempotency_key": name}])
    with pytest.raises(InvalidInput, match="Kafka topic"):
        client.submit("echo", queue_name="é" * 100)


def test_it_keeps_to_the_limits_in_the_environment(monkeypatch):
    monkeypatch.setenv("TICKWHEEL_MAX_PAYLOAD_BYTES", "2000")

    with pytest.raises(TooLarge):
        FakeClient().submit("pay", "x" * 3000)


def test_a_handler_under_test_cannot_reach_the_running_up(up):
    made_on_import, async_one, publisher = Client(), AsyncClient(), KafkaPublisher()

    def in_a_thread(job):
        with ThreadPoolExecutor() as pool:
            pool.submit(made_on_import.submit, "leak").result()

    for handler in (
        lambda job: Client().submit("leak"),
        lambda job: made_on_import.submit("leak"),
        lambda job: async_one.submit("leak"),
        lambda job: publisher.submit("leak"),
        in_a_thread,
    ):
        with pytest.raises(SetupError, match="FakeClient"):
            run_as_handler(handler)
    with made_on_import:
        assert made_on_import.list_jobs(type="leak") == []


def test_it_can_reach_an_up_that_is_named(up, monkeypatch):
    ids = [run_as_handler(lambda job: Client(up.url).submit("echo"))]
    monkeypatch.setenv("TICKWHEEL_URL", up.url)
    ids.append(run_as_handler(lambda job: Client().submit("echo")))

    with Client() as client:
        assert [client.get(id).type for id in ids] == ["echo", "echo"]
