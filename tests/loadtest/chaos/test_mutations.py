"""The checker can fail: each test breaks one safeguard in a copy of the code, and sees the promise named."""

import shutil
import signal
from contextlib import ExitStack
from pathlib import Path

import pytest

import tickwheel
import tickwheel_executor
from loadtest.chaos.faults.kafka import replay
from loadtest.chaos.ledger import Ended, Started
from loadtest.chaos.result import judge
from loadtest.chaos.scene import staged
from loadtest.chaos.services import Setup
from loadtest.chaos.topologies import Servers
from loadtest.chaos.waiting import wait_for
from tests.harness import SHORT_LEASE
from tickwheel_cli.local import free_port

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
    """Stages services that run a copy of the code with some text replaced."""
    with ExitStack() as stack:

        def stage(*mutations, executors=1):
            code = tmp_path / "code"
            for package in (tickwheel, tickwheel_executor):
                shutil.copytree(Path(package.__file__).parent, code / package.__name__)
            for file, sound, broken in mutations:
                text = (code / file).read_text()
                assert text.count(sound) == 1, f"{file} no longer has {sound!r} exactly once; mend this mutation"
                (code / file).write_text(text.replace(sound, broken))
            setup = Setup((1, 1, executors), SHORT_LEASE, shards=2, code=[code])
            return stack.enter_context(staged(Servers(redis_server, kafka), setup, tmp_path))

        yield stage


def violations(scene):
    scene.settle(patience=1)
    return judge(scene.notes()).violations


def test_without_the_lease_fence_a_stale_attempt_records_for_its_successor(mutant):
    scene = mutant(NO_FENCE, FENCED_CLAIM, executors=2)
    scene.submit_to_each_shard(seconds=3600)
    wait_for(lambda: scene.notes().of(Started), "a job to start")
    first = scene.notes().of(Started)[0]
    [frozen] = [each.child for each in scene.services.of("executor") if each.child.pid == first.pid]

    def is_running_elsewhere():
        starts = [each for each in scene.notes().of(Started) if each.job_id == first.job_id]
        latest = max(starts, key=lambda each: each.attempt)  # the ledgers are read in no fixed order
        return latest.pid != first.pid and latest.attempt

    frozen.signal(signal.SIGSTOP)
    wait_for(is_running_elsewhere, "the other executor to take the job over")
    successor = is_running_elsewhere()
    frozen.signal(signal.SIGCONT)
    wait_for(lambda: scene.api.get(f"/jobs/{first.job_id}")["attempt"] > successor, "the stale outcome to count")

    assert any(first.job_id in each for each in violations(scene)["One owner"])


def test_without_the_claim_check_an_offset_reset_runs_finished_jobs_again(mutant):
    scene = mutant(NO_CLAIM_CHECK)
    scene.wait_until_kafka_delivers()
    scene.probe()
    before = len(scene.notes().of(Ended))

    replay(scene, "executor", scene.topics.jobs)
    wait_for(lambda: len(scene.notes().of(Ended)) > before, "a job to run again")

    assert "Done is done" in violations(scene)


def kill_a_dispatcher_before_it_has_sent(scene):
    """Returns the jobs that it had taken from the wheel."""
    [dispatcher] = scene.services.of("dispatcher")
    dispatcher.terminate()
    dispatcher.env["TICKWHEEL_KAFKA_BOOTSTRAP"] = f"127.0.0.1:{free_port()}"
    dispatcher.start()
    ids = scene.submit_to_each_shard()
    unsent = f"{scene.services.settings.namespace}:*:unsent"
    wait_for(lambda: len(scene.servers.redis.command("KEYS", unsent)) == len(ids), "the jobs to leave the wheel")
    dispatcher.kill()
    dispatcher.env["TICKWHEEL_KAFKA_BOOTSTRAP"] = scene.servers.kafka_bootstrap
    dispatcher.start()
    scene.probe()
    return ids


def test_without_the_resend_and_rescue_a_killed_dispatcher_loses_jobs(mutant):
    scene = mutant(NO_RESEND, NO_RESCUE)
    ids = kill_a_dispatcher_before_it_has_sent(scene)
    assert violations(scene) == {"Nothing accepted is lost": [f"job {id} never ran" for id in ids]}


def test_the_resend_alone_loses_none(mutant):
    scene = mutant(NO_RESCUE)
    kill_a_dispatcher_before_it_has_sent(scene)
    scene.settle()
    assert judge(scene.notes()).violations == {}
