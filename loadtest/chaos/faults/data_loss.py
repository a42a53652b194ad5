"""Faults in which Redis loses its data, and which only `tickwheel rebuild` undoes."""

import sys
from collections.abc import Iterator, Sequence
from datetime import datetime
from itertools import count
from typing import Any

import redis

from loadtest.chaos.api import Api
from loadtest.chaos.deployment import Deployment
from loadtest.chaos.ledger import now
from loadtest.chaos.notes import DataLost, Kept
from loadtest.chaos.waiting import PATIENCE_SECONDS
from tickwheel_cli.local import Child, RedisServer

# Each is one script, so that the copy is of one instant, as a snapshot is.
_COPY = """
local copy = {}
for _, key in ipairs(redis.call("KEYS", "*")) do
  local left_ms, dump = redis.call("PTTL", key), redis.call("DUMP", key)
  if dump then copy[#copy + 1] = { key, math.max(0, left_ms), dump } end
end
return cmsgpack.pack(copy)
"""
_PUT_BACK = """
redis.call("FLUSHALL")
for _, each in ipairs(cmsgpack.unpack(ARGV[1])) do redis.call("RESTORE", unpack(each)) end
"""


def erase(deployment: Deployment) -> None:
    _erase(deployment, deployment.servers.redis_primaries())


def erase_one_primary(deployment: Deployment) -> None:
    _erase(deployment, [deployment.rng.choice(deployment.servers.redis_primaries())])


def put_back_older_copy(deployment: Deployment) -> None:
    copies = [(server, _run(server, _COPY)) for server in deployment.servers.redis_primaries()]
    deployment.sleep(deployment.rng.uniform(3, 6))
    deployment.begin_fault()
    for server, copy in copies:
        _run(server, _PUT_BACK, copy)
    rebuild(deployment, now())


def rebuild(deployment: Deployment, lost_at: float) -> None:
    """Run the command as an operator would, after a while. One run in three is killed, and run again."""
    deployment.pause()
    env, log = deployment.services.all[0].env, deployment.ledger.directory.parent / "logs" / "rebuild.log"
    command = Child("rebuild", [sys.executable, "-m", "tickwheel_cli", "rebuild"], env=env, log_path=log)
    try:
        if deployment.rng.random() < 1 / 3:
            command.start()
            deployment.sleep(deployment.rng.uniform(1, 2.5))
            command.kill()
        command.start()
        if command.wait(PATIENCE_SECONDS):
            raise RuntimeError(command.with_log(f"the rebuild {command.ending}"))
    finally:
        command.kill()
        deployment.ledger.note(DataLost(deployment.fault_began_at, lost_at, now()))
    # What fell due meanwhile is run or recorded before the next fault.
    deployment.sleep(4)
    deployment.ledger.note(*_kept_endings(deployment.api))


def _kept_endings(api: Api) -> Iterator[Kept]:
    """The loss took the audit events that were still in Redis, however old. The journal must have kept these."""
    yield from (Kept(job["id"], now()) for job in _rows(api, "/jobs/dlq"))
    # A member that failed just before the loss may be known only to its workflow, which is on another shard.
    for workflow in _rows(api, "/workflows"):
        members = api.get(f"/workflows/{workflow['id']}")["jobs"] if workflow["failed_jobs"] else ()
        yield from (Kept(member["id"], now()) for member in members if member["status"] == "deadletter")
    for schedule in _rows(api, "/schedules"):
        for run in api.get(f"/schedules/{schedule['id']}/history?limit=100"):
            if run["status"] in ("skipped", "missed", "cancelled"):
                due = datetime.fromisoformat(run["scheduled_at"]).timestamp()
                yield Kept(run["job_id"], now(), schedule["name"], due)


def _rows(api: Api, path: str) -> Iterator[dict[str, Any]]:
    for offset in count(0, 100):
        if not (page := api.get(f"{path}?limit=100&offset={offset}")):
            return
        yield from page


def _erase(deployment: Deployment, servers: Sequence[RedisServer]) -> None:
    for server in servers:
        server.command("FLUSHALL")
    rebuild(deployment, now())


def _run(server: RedisServer, script: str, *arguments: object) -> object:
    with redis.Redis.from_url(server.url, protocol=2) as client:
        return client.execute_command("EVAL", script, 0, *arguments)
