"""The checker can fail: each test breaks one safeguard in a copy of the code, and sees the promise named."""

import asyncio
import shutil
import signal
from contextlib import ExitStack, closing
from dataclasses import replace
from pathlib import Path

import httpx
import pytest
from click.testing import CliRunner

import tickwheel
import tickwheel_executor
from loadtest.chaos.checker import JOURNAL_CHECKS
from loadtest.chaos.deployment import deployed
from loadtest.chaos.faults.kafka import replay
from loadtest.chaos.notes import Ended, Started
from loadtest.chaos.result import judge
from loadtest.chaos.services import Setup
from loadtest.chaos.timers import QUICK
from loadtest.chaos.topologies import Servers
from loadtest.chaos.waiting import wait_for
from tests.harness import SHORT_LEASE
from tickwheel.internal.kafka.journal_topic import JournalTopic
from tickwheel.internal.model.settings import Settings
from tickwheel.internal.store.ids import shard_of
from tickwheel_cli.local import free_port
from tickwheel_cli.main import tickwheel as command_line

TIMERS = replace(QUICK, lease_seconds=SHORT_LEASE)
NO_FENCE = "tickwheel/internal/store/lua_lib/jobs.lua", " and job.lease == lease", ""
# Or the record of a rescued job would start it again, which is another fault.
FENCED_CLAIM = (
    "tickwheel/internal/store/jobs/claim_delivered.lua",
    "not jobs.holds_lease(job, args.lease)",
    "not jobs.holds_lease(job, args.lease) or job.lease ~= args.lease",
)
NO_CLAIM_CHECK = (
    "tickwheel/internal/store/jobs/claim_delivered.lua",
    "if job.status == statuses.PENDING then",
    "if true then",
)
NO_RESEND = (
    "tickwheel/internal/store/jobs/dispatch.lua",
    "in ipairs(entries or {}) do",
    'in ipairs(entries or {}) do redis.call("XDEL", redis_keys.UNSENT, entry[1])',
)
NO_RESCUE = "tickwheel_executor/rescuer.py", "\n_OVERDUE_MS = ", "\n_OVERDUE_MS = 10**9 + "


@pytest.fixture
def mutant(redis_server, kafka, tmp_path):
    """Deploys services that run a copy of the code with some text replaced."""
    with ExitStack() as stack:

        def deploy(*mutations, executors=1):
            code = tmp_path / "code"
            for package in (tickwheel, tickwheel_executor):
                shutil.copytree(Path(package.__file__).parent, code / package.__name__)
            for file, sound, broken in mutations:
                text = (code / file).read_text()
                assert text.count(sound) == 1, f"{file} no longer has {sound!r} exactly once; mend this mutation"
                (code / file).write_text(text.replace(sound, broken))
            setup = Setup((1, 1, executors), TIMERS, shards=2, code=[code])
            return stack.enter_context(deployed(Servers(redis_server, kafka), setup, tmp_path))

        yield deploy


def violations(deployment):
    deployment.settle(patience=1)
    return judge(deployment.notes()).violations


def test_without_the_lease_fence_a_stale_attempt_records_for_its_successor(mutant):
    deployment = mutant(NO_FENCE, FENCED_CLAIM, executors=2)
    deployment.submit_to_each_shard(seconds=3600)
    wait_for(lambda: deployment.notes().of(Started), "a job to start")
    first = deployment.notes().of(Started)[0]
    [frozen] = [each.child for each in deployment.services.of("executor") if each.child.pid == first.pid]

    def is_running_elsewhere():
        starts = [each for each in deployment.notes().of(Started) if each.job_id == first.job_id]
        latest = max(starts, key=lambda each: each.attempt)  # the ledgers are read in no fixed order
        return latest.pid != first.pid and latest.attempt

    frozen.signal(signal.SIGSTOP)
    wait_for(is_running_elsewhere, "the other executor to take the job over")
    successor = is_running_elsewhere()
    frozen.signal(signal.SIGCONT)
    wait_for(lambda: deployment.api.get(f"/jobs/{first.job_id}")["attempt"] > successor, "the stale outcome to count")

    assert any(first.job_id in each for each in violations(deployment)["One owner"])


def test_without_the_claim_check_an_offset_reset_runs_finished_jobs_again(mutant):
    deployment = mutant(NO_CLAIM_CHECK)
    deployment.wait_until_kafka_delivers()
    deployment.probe()
    before = len(deployment.notes().of(Ended))

    replay(deployment, "executor", deployment.topics.jobs)
    wait_for(lambda: len(deployment.notes().of(Ended)) > before, "a job to run again")

    assert "Done is done" in violations(deployment)


def kill_a_dispatcher_before_it_has_sent(deployment):
    """Returns the jobs that it had taken from the wheel."""
    [dispatcher] = deployment.services.of("dispatcher")
    dispatcher.terminate()
    dispatcher.env["TICKWHEEL_KAFKA_BOOTSTRAP"] = f"127.0.0.1:{free_port()}"
    dispatcher.start()
    ids = deployment.submit_to_each_shard()
    unsent = f"{deployment.services.namespace}:*:unsent"
    wait_for(lambda: len(deployment.servers.redis.command("KEYS", unsent)) == len(ids), "the jobs to leave the wheel")
    dispatcher.kill()
    dispatcher.env["TICKWHEEL_KAFKA_BOOTSTRAP"] = deployment.servers.kafka_bootstrap
    dispatcher.start()
    deployment.probe()
    return ids


def test_without_the_resend_and_rescue_a_killed_dispatcher_loses_jobs(mutant):
    deployment = mutant(NO_RESEND, NO_RESCUE)
    ids = kill_a_dispatcher_before_it_has_sent(deployment)
    assert violations(deployment) == {"Nothing accepted is lost": [f"job {id} never ran" for id in ids]}


def test_the_resend_alone_loses_none(mutant):
    deployment = mutant(NO_RESCUE)
    kill_a_dispatcher_before_it_has_sent(deployment)
    deployment.settle()
    assert judge(deployment.notes()).violations == {}


def test_a_journal_with_one_record_removed_loses_that_job_and_no_other(own_redis, kafka, tmp_path):
    setup = Setup((1, 1, 1), TIMERS, shards=2, has_journal=True)
    with deployed(Servers(own_redis, kafka), setup, tmp_path) as deployment:
        [dispatcher] = deployment.services.of("dispatcher")
        deployment.api.call("POST", "/queues/default/pause").raise_for_status()
        removed, *_ = [id for _ in range(2) for id in deployment.submit_to_each_shard(max_lost_leases=9)]
        dispatcher.terminate()
        asyncio.run(remove_from_journal(Settings.from_env(dispatcher.env), removed))

        own_redis.command("FLUSHALL")
        dispatcher.start()
        wait_for(lambda: "tickwheel rebuild" in dispatcher.child.log_tail(5), "the dispatcher to name the command")
        assert "tickwheel rebuild" in httpx.get(f"http://127.0.0.1:{dispatcher.port}/health/ready").text
        rebuilt = CliRunner().invoke(command_line, ["rebuild"], env=dispatcher.env)
        assert "Rebuilt 2 of 2 shards" in rebuilt.stdout and "3 unfinished jobs" in rebuilt.stdout, rebuilt.output
        deployment.api.call("POST", "/queues/default/resume").raise_for_status()

        deployment.settle()
        found = judge(deployment.notes(), JOURNAL_CHECKS).violations
    assert found == {"No acknowledged job is lost": [f"job {removed} never ran"]}


async def remove_from_journal(settings, id):
    """Writes the job's shard afresh, with every other record."""
    with closing(JournalTopic(settings)) as topic:
        frames, end = list(topic.frames(shard := shard_of(id))), topic.offsets()[shard].stop
        for frame, lines in frames:
            kept = [line for line in lines.splitlines(keepends=True) if id.encode() not in line]
            await topic.append(shard, frame, b"".join(kept))
        topic.delete_before({shard: end})
