"""examples/download, sped up, against a server on loopback that misbehaves in a different way each day."""

import hashlib
import math
import threading
import time
from collections import defaultdict
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import pytest

from tests.examples.scaled import copy_example, edit_config
from tests.executor.helpers import attempts, seconds_between
from tests.harness import TIME_TO_START, Cluster, wait_for

RETRY_SECONDS = 1
PRICES = b"rice,420\n" * 1000
WORKS, NEVER_WORKS, RETRY_WORKS, CORRUPT = "2020-01-01", "2020-01-02", "2020-01-03", "2020-01-04"
REPLIES = {
    WORKS: ["whole"],
    NEVER_WORKS: ["error", "stall"],
    RETRY_WORKS: ["stall", "whole"],
    CORRUPT: ["error", "corrupt"],
}


class Source(BaseHTTPRequestHandler):
    def do_GET(self):
        if self.path.endswith(".sha256"):
            return self.send(hashlib.sha256(PRICES).hexdigest().encode() + b"  prices.csv\n")
        day = self.path.removeprefix("/prices-").removesuffix(".csv")
        self.server.downloads[day].append(download := SimpleNamespace(began=time.time(), ended=None))
        reply = REPLIES[day][len(self.server.downloads[day]) - 1]
        if reply == "error":
            self.send_error(500)
        elif reply == "stall":
            self.send(PRICES[:100])
            with suppress(OSError):
                self.rfile.read(1)  # returns when the script has died
        else:
            self.send(PRICES if reply == "whole" else PRICES.upper())
        download.ended = time.time()

    def send(self, body):
        self.send_response(200)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


@pytest.fixture(scope="module")
def source():
    with ThreadingHTTPServer(("127.0.0.1", 0), Source) as server:
        server.downloads = defaultdict(list)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture(scope="module")
def cluster(redis_server, kafka, tmp_path_factory, source):
    def scale(config):
        config["handlers"]["fetch-prices"]["env"] |= {"SOURCE": f"http://127.0.0.1:{source.server_port}"}
        [schedule] = config["schedules"]
        assert (schedule["timeout_seconds"], schedule["backoff"]["delay_seconds"]) == (180, 360)
        schedule["backoff"]["delay_seconds"] = RETRY_SECONDS
        # A copy for each day lets the days run side by side.
        config["schedules"] = [schedule | {"name": day} for day in REPLIES]

    directory = tmp_path_factory.mktemp("download")
    copy_example("download", directory)
    edit_config(directory, scale)
    with Cluster(redis_server.url, kafka.bootstrap, directory, shards=1, partitions=1) as running:
        executor = running.executor("--config", "jobs.yaml", app=None, env={"no_proxy": "127.0.0.1"})
        running.start(running.planner(), running.dispatcher(), executor)
        yield running


def trigger(cluster, day):
    reply = cluster.api.post(f"/schedules/{day}/trigger", json={"scheduled_at": f"{day}T06:00:00+09:00"})
    return reply.raise_for_status().json()["job_id"]


@pytest.fixture(scope="module")
def time_limit(cluster):
    """Far longer than a good run takes on this machine just now, so that only a stalled one reaches it."""
    job = cluster.wait(trigger(cluster, WORKS), "completed")
    return max(TIME_TO_START, math.ceil(10 * seconds_between(job["started_at"], job["completed_at"])))


@pytest.fixture(scope="module")
def jobs(cluster, time_limit):
    ids = {}
    for day in (NEVER_WORKS, RETRY_WORKS, CORRUPT):
        cluster.api.put(f"/schedules/{day}", json={"timeout_seconds": time_limit}).raise_for_status()
        ids[day] = trigger(cluster, day)
    return {day: cluster.wait(id) for day, id in ids.items()}


def downloaded(cluster, day):
    return cluster.directory / "downloads" / f"prices-{day}.csv"


def test_a_failure_is_retried_once_after_its_delay_stopped_at_its_limit_and_dead_lettered(
    cluster, source, jobs, time_limit
):
    job = jobs[NEVER_WORKS]
    first, second = attempts(cluster, job["id"])

    assert first["error"] == "the command exited with status 1" and "HTTP Error 500" in first["output"]
    assert seconds_between(first["finished_at"], second["started_at"]) >= RETRY_SECONDS
    assert second["error"] == f"timed out after {time_limit} s"
    assert (job["status"], job["attempt"], len(source.downloads[NEVER_WORKS])) == ("deadletter", 2, 2)
    wait_for(lambda: source.downloads[NEVER_WORKS][1].ended, what="the script to hang up")
    assert not downloaded(cluster, NEVER_WORKS).exists()


def test_a_retry_starts_only_after_the_original_has_died_and_puts_the_file_in_place(cluster, source, jobs):
    original, retry = source.downloads[RETRY_WORKS]

    assert original.ended < retry.began
    assert (jobs[RETRY_WORKS]["status"], jobs[RETRY_WORKS]["attempt"]) == ("completed", 2)
    assert downloaded(cluster, RETRY_WORKS).read_bytes() == PRICES


def test_a_file_with_the_wrong_hash_is_never_renamed_into_place(cluster, jobs):
    assert jobs[CORRUPT]["status"] == "deadletter"
    assert "has the SHA-256" in attempts(cluster, jobs[CORRUPT]["id"])[1]["output"]
    assert not downloaded(cluster, CORRUPT).exists()


def test_failure_retry_scheduled_and_retry_succeeded_are_distinct_events(cluster, jobs):
    def events():
        return [each["event"] for each in cluster.events() if each["job_id"] == jobs[RETRY_WORKS]["id"]]

    found = wait_for(lambda: "retry_succeeded" in (found := events()) and found)

    assert found == ["failed", "retry_scheduled", "completed", "retry_succeeded"]
