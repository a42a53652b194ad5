"""`tickwheel up` as a process, with stand-ins for the services that it supervises."""

import json
import os
import shutil
import signal
import socket
import stat
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import psutil
import pytest
import redis
from click.testing import CliRunner

from tests.cli.local.helpers import create_topic, eventually, first_value, is_gone, send
from tests.harness import PATIENCE
from tickwheel.internal.runtime.discovery import RunningUp, running_up
from tickwheel_cli.commands.up import up
from tickwheel_cli.local import Child, free_port
from tickwheel_cli.local.ports import is_listening
from tickwheel_cli.local.up.app_check import check_app

RUN_UP = """
import sys
from tickwheel.errors import TickwheelError
from tickwheel_cli.commands.up import up
try:
    up()
except TickwheelError as error:
    sys.exit(str(error))
"""

# The stand-ins connect to nothing, so naming servers spares most tests the start of real ones.
GIVEN_SERVERS = {"TICKWHEEL_REDIS_URL": "redis://127.0.0.1:1", "TICKWHEEL_KAFKA_BOOTSTRAP": "127.0.0.1:2"}
EMBEDDED_SERVERS = dict.fromkeys(GIVEN_SERVERS, "")


class Project:
    """A working directory in which `python -m tickwheel_cli` finds the stand-in."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.runs: list[Child] = []
        package = path / "tickwheel_cli"
        package.mkdir()
        for module in ("__main__.py", "demo.py"):
            shutil.copy(Path(__file__).with_name("stand_in.py"), package / module)
        (package / "__init__.py").touch()

    def launch(self, *arguments: str, **settings: str) -> Child:
        command = [sys.executable, "-P", "-c", RUN_UP, "--port", str(free_port()), *arguments]
        environment = {**os.environ, **GIVEN_SERVERS, **settings}
        run = Child("up", command, env=environment, cwd=self.path, log_path=self.path / f"up-{len(self.runs)}.log")
        self.runs.append(run)
        run.start()
        return run

    def start(self, *arguments: str, **settings: str) -> tuple[Child, RunningUp]:
        run = self.launch(*arguments, **settings)
        run.wait_until(lambda: "Tickwheel is ready" in run.log_tail(), timeout=170)
        return run, eventually(running_up)

    def events(self, event: str, name: str | None = None) -> list[dict[str, Any]]:
        noted = map(json.loads, (self.path / "events.jsonl").read_text().splitlines())
        return [each for each in noted if each["event"] == event and name in (None, each["name"])]


@pytest.fixture
def project(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> Iterator[Project]:
    monkeypatch.setenv("TICKWHEEL_STATE_DIR", str(tmp_path / "state"))
    monkeypatch.delenv("TICKWHEEL_ADMIN_KEY", raising=False)
    monkeypatch.delenv("PYTHONPATH", raising=False)  # a "." in it would give `up` itself the stand-in
    project = Project(tmp_path)
    yield project
    for run in project.runs:
        run.kill()


def descendants(run: Child) -> list[int]:
    return [process.pid for process in psutil.Process(run.pid).children(recursive=True)]


@pytest.mark.heavy
def test_kill_leaves_nothing_running_and_data_survives_even_on_new_ports(project: Project) -> None:
    run, first = project.start(**EMBEDDED_SERVERS)
    kafka = {"bootstrap.servers": first.kafka_bootstrap}
    create_topic(kafka, "greetings")
    send(kafka, "greetings", b"hello")
    with redis.Redis.from_url(first.redis_url) as client:
        client.set("greeting", "hello")
    children = descendants(run)
    run.signal(signal.SIGKILL)
    eventually(lambda: all(map(is_gone, [run.pid, *children])))
    assert running_up() is None

    for record in first.data_dir.glob("kafka/*/*port"):
        record.unlink()
    run, second = project.start(**EMBEDDED_SERVERS)
    assert (second.api_key, second.redis_url) == (first.api_key, first.redis_url)
    assert second.kafka_bootstrap != first.kafka_bootstrap
    assert first_value({"bootstrap.servers": second.kafka_bootstrap}, "greetings") == b"hello"
    with redis.Redis.from_url(second.redis_url) as client:
        assert client.get("greeting") == b"hello"
        os.kill(client.info()["process_id"], signal.SIGKILL)
    eventually(lambda: "redis was killed" in run.log_tail())
    eventually(lambda: is_listening(int(second.redis_url.rpartition(":")[2])))

    children = descendants(run)
    run.signal(signal.SIGINT)
    assert run.wait(PATIENCE) == 0
    assert all(map(is_gone, children))


def test_demo_runs_restarts_a_dead_service_and_stops_in_order(project: Project) -> None:
    run, found = project.start("--demo", "--queue", "mail")
    [demo] = eventually(lambda: project.events("started", "demo"))
    [executor] = project.events("started", "executor")
    assert " ".join(executor["arguments"]) == (
        f"--app tickwheel_cli.demo.app:app --queue mail --port {found.ports['executor']}"
    )
    assert GIVEN_SERVERS.items() <= executor["env"].items()
    assert (demo["env"]["TICKWHEEL_URL"], demo["env"]["TICKWHEEL_API_KEY"]) == (found.url, found.api_key)
    key_file = found.data_dir / "admin-key"
    assert (key_file.read_text().strip(), stat.S_IMODE(key_file.stat().st_mode)) == (found.api_key, 0o600)
    assert "demo/app.py" in run.log_tail() and found.api_key not in run.log_tail()
    locks = {"lock", "restore", "services"}
    assert {path.name for path in found.data_dir.iterdir()} - locks == {".gitignore", "admin-key", "ports"}

    os.kill(executor["pid"], signal.SIGKILL)
    eventually(lambda: len(project.events("started", "executor")) == 2)

    run.signal(signal.SIGTERM)
    assert run.wait(PATIENCE) == 0
    stopped = [event["name"] for event in project.events("stopping")]
    assert (stopped[:2], sorted(stopped[2:])) == (["demo", "executor"], ["dispatcher", "planner"])
    assert running_up() is None


def test_without_handlers_no_executor_starts_and_a_second_up_is_refused(project: Project) -> None:
    run, found = project.start(TICKWHEEL_ADMIN_KEY="chosen")
    assert (list(found.ports), found.api_key) == (["planner", "dispatcher"], "chosen")
    assert "none started" in run.log_tail()

    second = project.launch()
    assert second.wait(PATIENCE) == 1
    assert f"is in use by another `tickwheel up` (pid {run.pid})" in second.log_tail()


def test_second_ctrl_c_cuts_a_drain_short(project: Project) -> None:
    run, _ = project.start("--app", "endless:app")
    run.signal(signal.SIGINT)
    eventually(lambda: project.events("stopping", "executor"))

    def has_ended_after_ctrl_c() -> bool:
        run.signal(signal.SIGINT)
        return not run.running

    eventually(has_ended_after_ctrl_c, timeout=30)
    assert run.returncode == 0


def test_executor_that_cannot_start_stops_everything(project: Project) -> None:
    run = project.launch("--app", "missing:app")
    assert run.wait(PATIENCE) == 1
    assert "no module named missing" in run.log_tail()
    assert "the executor could not start" in run.log_tail()


def test_a_mistaken_app_is_named_before_any_server_starts(project: Project) -> None:
    (project.path / "sales.py").write_text("import tickwheel\nreports = tickwheel.App()\n")
    run = project.launch("--app", "sales:app", **EMBEDDED_SERVERS)
    assert run.wait(PATIENCE) == 1
    assert "did you mean sales:reports?" in run.log_tail()
    assert not (project.path / ".tickwheel" / "kafka").exists()


def test_an_app_that_needs_the_servers_to_load_is_not_taken_for_a_mistake(
    tmp_path: Path, monkeypatch: pytest.MonkeyPatch
) -> None:
    (tmp_path / "needy.py").write_text("import os\nopen('tried', 'w').close()\nos.environ['TICKWHEEL_REDIS_URL']\n")
    monkeypatch.chdir(tmp_path)
    check_app("needy:app", "http://127.0.0.1:1")
    assert (tmp_path / "tried").exists()


def test_taken_port_is_named(project: Project) -> None:
    port = free_port()
    with socket.create_server(("127.0.0.1", port)):
        run = project.launch("--port", str(port))
        assert run.wait(PATIENCE) == 1
    assert run.log_tail() == f"port {port} is in use: choose another with --port"


@pytest.mark.parametrize(
    "arguments", [["--demo", "--app", "mine:app"], ["--queue", "mail"], ["--reload"], ["--demo", "--reload"]]
)
def test_options_that_make_no_sense_together_are_misuse(arguments: list[str]) -> None:
    assert CliRunner().invoke(up, arguments).exit_code == 2
