"""The client's own retries, against a real planner whose replies get lost."""

import pytest

from tests.harness import ADMIN_KEY
from tickwheel import AsyncClient, BulkError, Client, Forbidden, NotFound, RateLimited, Unavailable
from tickwheel.client import bulk
from tickwheel_cli.local import free_port

HOUR = 3600


@pytest.fixture
def proxied(proxy):
    with Client(proxy.url, ADMIN_KEY) as client:
        yield client


def test_a_submit_whose_replies_are_lost_makes_one_job(proxy, proxied, client, name):
    proxy.lose_replies_to = range(2)
    id = proxied.submit(name, delay=HOUR)

    assert len(proxy.requests) == 3
    assert [job.id for job in client.list_jobs(type=name)] == [id]
    assert proxied.submit(name, delay=HOUR) != id


async def test_a_bulk_whose_reply_is_lost_makes_each_job_once(proxy, client, name):
    proxy.lose_replies_to = range(1)
    async with AsyncClient(proxy.url, ADMIN_KEY) as proxied:
        ids = await proxied.submit_many({"type": name, "key": f"{name}{n}", "delay": HOUR} for n in range(20))

    assert len(proxy.requests) == 2
    assert sorted(job.id for job in client.list_jobs(type=name)) == sorted(ids)


def test_a_trigger_and_a_delete_whose_replies_are_lost_happen_once(proxy, proxied, client, name):
    client.put_schedule(name, type="noop", every_seconds=HOUR)
    proxy.lose_replies_to = range(0, 4, 2)

    run = proxied.trigger_schedule(name)
    assert [each.job_id for each in client.schedule_history(name)] == [run.job_id]
    proxied.delete_schedule(name)
    assert len(proxy.requests) == 4
    with pytest.raises(NotFound):
        proxied.delete_schedule(name)


def test_a_request_that_is_not_safe_to_repeat_is_not_repeated(proxy, proxied, client, name):
    client.create_tenant(name)
    proxy.lose_replies_to = range(1)
    with pytest.raises(Unavailable) as caught:
        proxied.create_api_key(name, "read")

    assert "may have been carried out" in caught.value.__notes__[0]
    assert len(client.list_api_keys(name)) == 1


def test_an_outage_in_the_middle_of_a_bulk_keeps_the_ids_so_far(proxy, client, monkeypatch):
    monkeypatch.setattr(bulk, "_MOST_ITEMS", 2)
    proxy.lose_replies_to = range(1, 1000)
    with (
        pytest.raises(BulkError, match="stopped after 2") as caught,
        Client(proxy.url, ADMIN_KEY, retry_seconds=0) as cut,
    ):
        cut.submit_many({"type": "noop", "payload": number} for number in range(6))

    assert [id and client.get(id).payload for id in caught.value.ids] == [0, 1, None, None]
    assert {index: type(error) for index, error in caught.value.errors.items()} == {2: Unavailable, 3: Unavailable}


def test_a_planner_that_stays_away_is_unavailable_and_the_key_stays_secret():
    url = f"http://127.0.0.1:{free_port()}"
    with pytest.raises(Unavailable, match=url) as caught, Client(url, "hush", retry_seconds=0.1) as client:
        client.submit_many([{"type": "noop"}])
    assert "hush" not in repr(caught.value)


def test_a_rate_limit_is_waited_out_only_within_retry_seconds(cluster):
    _, key = cluster.new_tenant(max_submit_rate=1)
    with Client(cluster.url, key, retry_seconds=0) as hasty, Client(cluster.url, key) as patient:
        with pytest.raises(RateLimited) as caught:
            for _ in range(100):
                hasty.submit("noop", delay=HOUR)
        assert caught.value.retry_after >= 1

        assert patient.get(patient.submit("noop", delay=HOUR)).status == "scheduled"
        with pytest.raises(Forbidden):
            patient.cluster()


def test_a_full_quota_is_not_retried(proxy, cluster):
    with Client(proxy.url, cluster.new_tenant(max_stored_jobs=1)[1]) as limited:
        limited.submit("noop", delay=HOUR)
        with pytest.raises(RateLimited, match="max_stored_jobs"):
            limited.submit("noop", delay=HOUR)

    assert len(proxy.requests) == 2


def test_loopback_requests_pass_by_a_proxy_in_the_environment(proxy, cluster, monkeypatch):
    for variable in ("http_proxy", "all_proxy"):
        monkeypatch.setenv(variable, proxy.url)
    monkeypatch.setenv("no_proxy", "")
    with Client(cluster.url, ADMIN_KEY, retry_seconds=0) as client:
        assert client.cluster().namespace == cluster.namespace
    assert proxy.requests == []
