"""What becomes of a job's database connections, as PostgreSQL itself sees it. A connection is known by its pid."""

import psycopg
import pytest

from tests.harness import PATIENCE, wait_for

KINDS = ["connect", "connect_process", "tests.django_app.shop.tasks.connect_task"]


@pytest.fixture
def database(shop):
    with psycopg.connect(shop.database_url, autocommit=True) as connection:
        yield connection


def connect(shop, type, alias):
    payload = {"args": [alias]} if "." in type else {"alias": alias} if "async" in type else alias
    return shop.client.wait(shop.client.submit(type, payload, max_retries=0), PATIENCE)


def wait_until_closed(database, pid):
    assert isinstance(pid, int)
    wait_for(lambda: not database.execute("SELECT 1 FROM pg_stat_activity WHERE pid = %s", [pid]).fetchone())


def break_connection(database, pid):
    assert database.execute("SELECT pg_terminate_backend(%s)", [pid]).fetchone() == (True,)
    wait_until_closed(database, pid)


@pytest.mark.parametrize("type", KINDS)
def test_a_connection_is_closed_after_the_job_unless_conn_max_age_keeps_it(shop, database, type):
    wait_until_closed(database, connect(shop, type, "default").result)

    assert connect(shop, type, "kept").result == connect(shop, type, "kept").result > 0


@pytest.mark.parametrize("type", KINDS)
def test_a_broken_connection_fails_one_job_and_with_health_checks_none(shop, database, type):
    break_connection(database, connect(shop, type, "kept").result)
    assert "OperationalError" in connect(shop, type, "kept").last_error
    assert connect(shop, type, "kept").status == "completed"

    break_connection(database, connect(shop, type, "checked").result)
    assert connect(shop, type, "checked").status == "completed"


def test_each_async_job_has_its_own_connection_which_ends_with_it_even_if_it_is_cancelled(shop, database):
    before = len(shop.ledger("connected"))
    staying = shop.client.submit("connect_async", {"alias": "kept", "stay": True})
    [note] = wait_for(lambda: shop.ledger("connected")[before:])

    other = connect(shop, "connect_async", "kept").result

    assert other != note.pid
    wait_until_closed(database, other)
    shop.client.cancel(staying, force=True)
    wait_until_closed(database, note.pid)


def test_a_transaction_that_was_left_open_does_not_reach_the_next_job(shop, database):
    wait_until_closed(database, connect(shop, "leave_transaction_open", None).result)

    assert connect(shop, "connect", "kept").status == "completed"


def test_the_queries_that_debug_records_do_not_pile_up(shop):
    assert [connect(shop, "count_queries", None).result for _ in range(2)] == [1, 1]
