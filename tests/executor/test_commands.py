"""Commands from a config file, in a real executor."""

import json
import sys

import pytest

from tests.executor.helpers import attempts, force_cancel, is_alive, noted, pids_of, running_tenant, write_config
from tests.harness import TIME_TO_START

REPORT = "import json, os, sys; print(json.dumps([sys.stdin.read(), sys.argv[1:], os.getcwd()]))"
ENVIRONMENT = "import json, os; json.dump(dict(os.environ), open('env-' + os.environ['TICKWHEEL_JOB_ID'], 'w'))"
HANDLERS = {
    "report": {"command": [sys.executable, "-c", REPORT, "$HOME; two words"], "cwd": "/"},
    "environment": {"command": [sys.executable, "-c", ENVIRONMENT], "env": {"MODE": "$fast", "java.home": "/jdk"}},
    "count": {"shell": "wc -c | tr -d ' '"},
    "fixed": {"command": ["cat"], "stdin": "one\ntwo"},
    "empty": {"command": ["cat"], "stdin": ""},
    "deaf": {"command": ["true"]},
    "bash": {"shell": "[[ -n $BASH_VERSION ]] && echo bash", "shell_program": "bash"},
    "fails": {"shell": "echo out; echo err >&2; exit 3"},
    "killed": {"shell": "kill -USR1 $$"},
    "missing": {"command": ["no-such-program"]},
    "homeless": {"command": ["true"], "cwd": "/no/such/folder"},
    "noisy": {"shell": r"head -c 50000000 /dev/zero; printf '\377the end'"},
    "leaves": {"shell": 'sleep 600 & echo $! > "pids-$TICKWHEEL_JOB_ID"'},
    "tidy": {"shell": 'trap "echo tidied; exit 0" TERM; sleep 600 & echo $$ $! > "pids-$TICKWHEEL_JOB_ID"; wait'},
    # Job control puts the child in a group of its own, as `timeout` does.
    "regroups": {"shell": 'set -m; sleep 600 & echo $$ $! > "pids-$TICKWHEEL_JOB_ID"; wait', "shell_program": "bash"},
    "hook": {"url": "http://127.0.0.1/unused", "secret_env": "HOOK_SECRET"},
}


@pytest.fixture(scope="module")
def cluster(cluster_without_executors, tmp_path_factory):
    directory = tmp_path_factory.mktemp("commands")
    env = {"HOOK_SECRET": "c2VjcmV0", "INHERITED": "yes", "TICKWHEEL_KAFKA_CONFIG": "{}"}
    config = write_config(directory, HANDLERS)
    with running_tenant(cluster_without_executors, directory, "--config", config, env=env) as running:
        yield running


def run(cluster, type, payload=None, **fields):
    return cluster.wait(cluster.submit(type, payload, max_retries=0, **fields))


def test_the_payload_arrives_on_stdin_and_no_shell_reads_it_or_the_arguments(cluster):
    payload = {"name": "$(touch expanded); 'é'\n"}

    result = run(cluster, "report", payload)["result"]

    stdin, arguments, cwd = json.loads(result["output"])
    assert (result["exit_code"], json.loads(stdin), arguments, cwd) == (0, payload, ["$HOME; two words"], "/")


def test_the_environment_describes_the_job_and_holds_no_secret_of_the_cluster(cluster):
    id = run(cluster, "environment", scheduled_at="2020-01-02T12:04:05+09:00", idempotency_key="order 7")["id"]

    env = json.loads((cluster.directory / f"env-{id}").read_text())

    told = [env[f"TICKWHEEL_{name}"] for name in ("JOB_ID", "ATTEMPT", "SCHEDULED_AT", "IDEMPOTENCY_KEY")]
    assert told == [id, "1", "2020-01-02T03:04:05Z", "order 7"]
    assert (env["MODE"], env["java.home"], env["INHERITED"]) == ("$fast", "/jdk", "yes")
    secrets = {f"TICKWHEEL_{name}" for name in ("ADMIN_KEY", "API_KEY", "REDIS_URL", "KAFKA_CONFIG")} | {"HOOK_SECRET"}
    assert not secrets & env.keys()


@pytest.mark.parametrize(
    ("type", "output"), [("count", "200003\n"), ("fixed", "one\ntwo"), ("empty", ""), ("deaf", ""), ("bash", "bash\n")]
)
def test_a_payload_larger_than_a_pipe_is_read_replaced_or_ignored(cluster, type, output):
    assert run(cluster, type, "x" * 200_000)["result"] == {"exit_code": 0, "output": output}


@pytest.mark.parametrize(
    ("type", "error", "output"),
    [
        ("fails", "the command exited with status 3", "out\nerr\n"),
        ("killed", "the command was killed by SIGUSR1", ""),
        ("missing", "the command exited with status 127 (which usually means 'not found')", "no-such-program"),
        ("homeless", "the command could not start: [Errno 2] No such file or directory: '/no/such/folder'", ""),
    ],
)
def test_a_failure_says_how_the_command_ended_and_keeps_its_output(cluster, type, error, output):
    job = run(cluster, type)

    assert (job["status"], job["last_error"]) == ("deadletter", error)
    assert output in (attempts(cluster, job["id"])[0]["output"] or "")


def test_only_the_tail_of_the_output_is_kept(cluster):
    output = run(cluster, "noisy")["result"]["output"]

    assert len(output) == 8192
    assert output.endswith("\0\N{REPLACEMENT CHARACTER}the end")


def test_what_a_command_leaves_running_is_stopped_before_its_attempt_ends(cluster):
    id = cluster.submit("leaves")

    assert cluster.wait(id)["status"] == "completed"
    [pid] = noted(cluster, f"pids-{id}")
    assert not is_alive(int(pid))


@pytest.mark.parametrize("type", ["tidy", "regroups"])
def test_a_cancel_sends_term_to_the_whole_group_and_a_clean_exit_does_not_undo_it(cluster, type):
    id = cluster.submit(type)
    pids = pids_of(cluster, id)

    force_cancel(cluster, id)

    assert cluster.wait(id)["status"] == "cancelled"
    assert not any(map(is_alive, pids))


def test_a_timeout_is_a_failure_that_keeps_what_the_command_said_after_term(cluster):
    job = run(cluster, "tidy", timeout_seconds=TIME_TO_START)

    assert (job["status"], job["last_error"]) == ("deadletter", f"timed out after {TIME_TO_START} s")
    assert attempts(cluster, job["id"])[0]["output"].endswith("tidied\n")
