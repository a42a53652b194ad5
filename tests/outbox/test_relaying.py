"""The relay's passes, one at a time, against a real database and a real planner."""

import random
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import count

import pytest

from tests.harness import wait_for
from tests.outbox.helpers import drain, held_keys, payloads, run_in_turn
from tickwheel import RateLimited
from tickwheel.internal.outbox.relay import RETRY_SECONDS, Relay

ONE_KIND = pytest.mark.parametrize("database", ["sqlalchemy-sqlite"], indirect=True)
# To get a row through, a relay reads it, submits, marks, releases and deletes.
CALLS = 5


class Died(BaseException):
    pass


class Interrupted(Relay):
    """A relay that runs `between` before each of its calls to the database or the planner."""

    def __init__(self, rows, client, between):
        self.real_rows, self.between = rows, between
        super().__init__(self, client)

    def __getattr__(self, name):
        self.between()
        return getattr(self.real_rows, name)

    def _post(self, path, body):
        self.between()
        return super()._post(path, body)


def before_call(number, action):
    calls = count()
    return lambda: next(calls) == number and action()


def die():
    raise Died


def test_a_relay_that_dies_at_any_point_leaves_one_job_for_each_row(database, client):
    keys = []
    for point in range(CALLS):
        keys += database.commit(point)
        with pytest.raises(Died):
            Interrupted(database.rows(), client, before_call(point, die)).run_once()
        assert len(database.left()) == 1
        drain(database, client)
    assert payloads(client) == list(range(CALLS))
    assert (database.left(), held_keys(client, keys)) == ([], 0)


def test_a_relay_that_is_overtaken_at_any_point_repeats_no_job_and_loses_no_new_row(database, client):
    keys = []

    def overtake():
        drain(database, client)
        keys.extend(database.commit(len(keys)))

    for point in range(CALLS):
        keys += database.commit(len(keys))
        Interrupted(database.rows(), client, before_call(point, overtake)).run_once()
        drain(database, client)
    assert payloads(client) == list(range(2 * CALLS))
    assert (database.left(), held_keys(client, keys)) == ([], 0)


@ONE_KIND
def test_an_ordered_key_keeps_its_order_whatever_two_relays_suffer(database, client):
    chance, numbers = random.Random(19), count()

    def mischief():
        roll = chance.random()
        if roll < 0.4:
            database.commit(next(numbers), next(numbers), key="account", overlap="ordered")
        if roll < 0.15:
            relay_once()
        if roll > 0.85:
            die()

    def relay_once():
        with suppress(Died):
            Interrupted(database.rows(), client, mischief).run_once()

    for _ in range(10):
        relay_once()
    drain(database, client)
    assert (total := next(numbers)) > 10
    assert payloads(client) == run_in_turn(client.team, total) == list(range(total))


@pytest.mark.parametrize("database", ["sqlalchemy-postgresql", "django-postgresql"], indirect=True)
def test_a_long_transaction_that_commits_after_later_ones_is_not_passed_over(database, client):
    relay = Relay(database.rows(), client)

    def commit_and_relay():
        database.commit("later")
        assert relay.run_once()
        assert not relay.run_once()
        database.commit()  # this closes the thread's Django connection

    with database.transaction() as (submit, _), ThreadPoolExecutor() as other_connection:
        submit("echo", "early")
        other_connection.submit(commit_and_relay).result()
        assert payloads(client) == ["later"]
    assert relay.run_once()
    assert payloads(client) == ["early", "later"]


def test_a_refused_row_is_kept_and_reported_and_blocks_no_other(database, client, caplog):
    client.submit("another type", "first", idempotency_key="taken", key="account")
    ordered = {"key": "account", "overlap": "ordered"}
    database.commit("conflict", idempotency_key="taken", **ordered)
    database.commit("broken")
    database.run("UPDATE tickwheel_outbox SET job = '{oops' WHERE job LIKE '%broken%'")
    database.commit("good", **ordered)

    drain(database, client)

    assert payloads(client) == ["first", "good"]
    conflict, broken = database.left()
    assert "already used" in conflict.error and "JSON object" in broken.error
    assert f"row {conflict.id} of tickwheel_outbox was refused, and is kept: {conflict.error}" in caplog.messages
    assert database.rows().count_refused() == 2

    database.run("UPDATE tickwheel_outbox SET error = NULL, job = replace(job, 'taken', 'free')")
    drain(database, client)
    assert payloads(client) == ["conflict", "first", "good"]
    assert [row.id for row in database.left()] == [broken.id]


def test_a_row_with_no_room_for_its_queue_is_tried_later_and_only_its_ordered_key_waits(database, new_client):
    client, now = new_client(max_queues=1), time.time()
    client.submit("echo", "first", queue_name="manual")
    database.commit("new queue", queue_name="new", key="account", overlap="ordered")
    database.commit("in its bulk", key="account", overlap="ordered")
    drain(database, client, clock=lambda: now)
    database.commit("behind it", key="account", overlap="ordered")
    database.commit("another key", key="other", overlap="ordered")
    database.commit("no key")
    # A retry that is refused again lets none of them past either.
    now += RETRY_SECONDS
    drain(database, client, clock=lambda: now)
    client.team.cluster.api.put(f"/tenants/{client.team.name}", json={"max_queues": 2}).raise_for_status()

    drain(database, client, clock=lambda: now + RETRY_SECONDS - 1)
    assert payloads(client) == ["another key", "first", "no key"]
    assert ["max_queues" in row.error for row in database.left()] == [True] * 3

    drain(database, client, clock=lambda: now + RETRY_SECONDS)
    assert database.left() == []
    key = wait_for(lambda: (key := client.get_key("account")).waiters and key)
    assert client.get(key.holders[0].job_id).payload == "new queue"


@ONE_KIND
def test_rows_past_the_quota_of_stored_jobs_wait_for_room(database, new_client):
    client = new_client(max_stored_jobs=3)
    database.commit(*range(5))
    with pytest.raises(RateLimited, match="max_stored_jobs"):
        drain(database, client)
    assert payloads(client) == [0, 1, 2]
    assert [row.error for row in database.left()] == [None, None]

    def has_drained():
        with suppress(RateLimited):
            drain(database, client)
        return not database.left()

    client.cancel_many(status="pending,scheduled")
    wait_for(has_drained)
    assert payloads(client) == list(range(5))


@ONE_KIND
def test_rows_past_the_submit_rate_wait(database, new_client):
    client = new_client(max_submit_rate=1)
    database.commit(*range(200))
    drain(database, client)
    database.commit(200)
    with pytest.raises(RateLimited, match="max_submit_rate"):
        drain(database, client)
    assert [row.error for row in database.left()] == [None]


@ONE_KIND
def test_rows_that_the_planner_finds_too_large_block_no_other(database, client, monkeypatch):
    monkeypatch.setenv("TICKWHEEL_MAX_PAYLOAD_BYTES", "20000000")
    database.commit(1, "x" * 300_000, 2, "x" * 17_000_000, 3, *["x" * 250_000] * 5)
    drain(database, client)
    assert client.job_stats().total == 8
    assert ["TICKWHEEL_MAX_" in row.error for row in database.left()] == [True, True]
