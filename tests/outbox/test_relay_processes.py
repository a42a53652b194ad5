"""`tickwheel relay` and `manage.py tickwheel_relay` as real processes: signals, kills and outages."""

import signal
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from tests.harness import ADMIN_KEY, PATIENCE, wait_for
from tests.harness.postgres import PASSWORD
from tests.outbox.databases import WithSqlAlchemy
from tests.outbox.helpers import drain, held_keys, payloads
from tickwheel import Client


@contextmanager
def proxy_to(api, intercept):
    """A planner's stand-in. `intercept(path, forward)` returns the reply, or None to hang up."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            path, body = self.path.removeprefix("/api/v1"), self.rfile.read(int(self.headers["Content-Length"]))
            if reply := intercept(path, lambda: api.post(path, content=body)):
                self.send_response(reply.status_code)
                self.end_headers()
                self.wfile.write(reply.content)

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


def kill_relay(api, start, path, after_planner):
    """Kill a relay as its rows' request to `path` arrives, or once the planner has carried that out."""
    has_rows = False

    def intercept(asked, forward):
        nonlocal has_rows
        has_rows |= asked == "/jobs/bulk"
        if asked != path or not has_rows:
            return forward()
        if after_planner:
            forward().raise_for_status()
        wait_for(lambda: started)[0].signal(signal.SIGKILL)

    started = []
    with proxy_to(api, intercept) as url:
        started.append(start(url))
        assert started[0].wait(PATIENCE) == -signal.SIGKILL


# test_relaying.py tries every point on every kind of database, without the cost of a process.
@pytest.mark.parametrize(
    ("database", "path", "after_planner", "jobs", "accepted"),
    [
        ("django-sqlite", "/jobs/bulk", False, [], False),
        ("django-postgresql", "/idempotency-keys/release", False, [1, 2], True),
        ("sqlalchemy-sqlite", "/idempotency-keys/release", True, [1, 2], True),
    ],
    indirect=["database"],
)
def test_a_killed_relay_leaves_one_job_for_each_row(database, client, start_relay, path, after_planner, jobs, accepted):
    keys = database.commit(1, 2)
    kill_relay(client.team, lambda url: start_relay(database, url, "unused"), path, after_planner)
    assert (payloads(client), [row.accepted for row in database.left()]) == (jobs, [accepted] * 2)
    drain(database, client)
    assert (payloads(client), database.left(), held_keys(client, keys)) == ([1, 2], [], 0)


@pytest.mark.parametrize("database", ["sqlalchemy-postgresql"], indirect=True)
def test_a_relay_that_stays_dead_for_longer_than_keys_last_makes_no_second_job(database, new_cluster, start_relay):
    cluster = new_cluster(keep_idempotency_keys_seconds=1)
    cluster.start(cluster.planner())
    database.commit("once")
    kill_relay(cluster.api, lambda url: start_relay(database, url, "unused"), "/jobs/bulk", after_planner=True)
    with Client(cluster.url, ADMIN_KEY) as client:
        [job] = client.list_jobs()
        client.cancel(job.id)
        client.cancel(control := client.submit("control", idempotency_key="not held"))
        wait_for(lambda: client.submit("control", idempotency_key="not held") != control)

        assert [row.accepted for row in database.left()] == [False]
        drain(database, client)
        assert (payloads(client, type="echo"), database.left()) == (["once"], [])


def test_two_relays_share_a_table_through_outages_and_stop_when_told(new_database, postgres, client, start_relay):
    by_django = new_database("django-postgresql")
    by_url = WithSqlAlchemy(by_django.url)
    is_planner_away = False

    def count_of(text):
        return [relay.log_path.read_text().count(text) for relay in relays]

    with proxy_to(client.team, lambda _, forward: None if is_planner_away else forward()) as url:
        relays = [start_relay(database, url, "unused") for database in (by_django, by_url)]
        for relay in relays:
            relay.wait_for_log("ready")  # Django's has waited for the other to make the table
        for first in range(0, 200, 10):
            by_django.commit(*range(first, first + 10))
        wait_for(lambda: not by_django.left())

        is_planner_away = True
        by_django.commit(200)
        for relay in relays:
            relay.wait_for_log("no reply from Tickwheel")
        before = count_of("the database failed")
        postgres.stop()
        try:
            wait_for(lambda: all(now > was for now, was in zip(count_of("the database failed"), before, strict=True)))
        finally:
            postgres.start()
        by_django.engine.dispose()
        before, is_planner_away = count_of("caught up"), False
        wait_for(lambda: all(now > was for now, was in zip(count_of("caught up"), before, strict=True)))

        for relay in relays:
            relay.signal(signal.SIGTERM)
        assert [relay.wait(PATIENCE) for relay in relays] == [0, 0]
    assert (payloads(client), by_django.left()) == (list(range(201)), [])
    assert (count_of("stopped"), count_of(PASSWORD), count_of("Traceback")) == ([1, 1], [0, 0], [0, 0])


@pytest.mark.parametrize("database", ["sqlalchemy-sqlite"], indirect=True)
def test_a_relay_whose_key_may_not_write_exits_at_once(database, client, start_relay):
    relay = start_relay(database, client.url, client.team.new_key("read")["key"])
    assert relay.wait(PATIENCE) == 1
    assert "role" in relay.log_tail(1)
