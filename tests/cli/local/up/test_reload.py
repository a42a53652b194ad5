"""`tickwheel up --reload`."""

import os
import py_compile
import signal
import subprocess
import sys

import httpx
import psutil
import pytest

from tests.harness import PATIENCE, new_namespace, wait_for
from tickwheel import Client
from tickwheel.internal.runtime.discovery import running_up
from tickwheel_cli.local import Child, free_port
from tickwheel_cli.local.up.app_files import AppFiles
from tickwheel_cli.local.up.data_folder import DataFolder
from tickwheel_cli.local.up.options import UpOptions
from tickwheel_executor.import_log import IMPORT_LOG_VARIABLE

MY_APP = """
import pathlib, time
from tickwheel import App
from words import WORD

app = App(name="mine")
app.schedule("yearly", type="say", cron_expression="@yearly", description=WORD)

@app.handler("say")
def say(job):
    pathlib.Path("generated.py").write_text(f"JOB = {job.id!r}")
    while job.payload and not pathlib.Path(job.payload).exists():
        time.sleep(0.02)
    return WORD
"""


@pytest.mark.heavy
def test_edits_and_mistakes_cost_no_job_anything(redis_server, kafka, tmp_path, monkeypatch):
    monkeypatch.setenv("TICKWHEEL_STATE_DIR", str(tmp_path / "state"))
    servers = {"TICKWHEEL_REDIS_URL": redis_server.url, "TICKWHEEL_KAFKA_BOOTSTRAP": kafka.bootstrap}
    env = os.environ | servers | {"TICKWHEEL_NAMESPACE": new_namespace(), "TICKWHEEL_PARTITIONS": "2"}
    (tmp_path / "myapp.py").write_text(MY_APP)
    words = tmp_path / "words.py"
    command = [sys.executable, "-m", "tickwheel_cli", "up", "--app", "myapp", "--reload", "--port", str(free_port())]
    up = Child("up", command, env=env, cwd=tmp_path, log_path=tmp_path / "up.log")
    try:
        up.start()
        up.wait_until(lambda: "no executor is running" in up.log_tail(), 120)
        assert "No module named 'words'" in up.log_path.read_text()
        with Client() as client:
            running = client.submit("say", "go-on")
            words.write_text("WORD = 'one'")
            wait_for(lambda: client.get(running).status == "processing")

            words.write_text("WORD = 'two")
            wait_for(lambda: "SyntaxError" in up.log_path.read_text())
            waiting = client.submit("say")
            words.write_text("WORD = 'two'")
            assert client.wait(waiting, timeout=PATIENCE).result == "two"
            assert client.get_schedule("yearly").description == "two"

            (tmp_path / "go-on").touch()
            assert client.wait(running, timeout=PATIENCE).result == "one"
            assert [(job.attempt, job.retry_count) for job in map(client.get, (running, waiting))] == [(1, 0)] * 2

        metrics = f"http://127.0.0.1:{running_up().ports['executor']}/metrics"
        wait_for(lambda: "tickwheel_ready" in httpx.get(metrics, timeout=PATIENCE, trust_env=False).text)
        children = psutil.Process(up.pid).children(recursive=True)
        up.signal(signal.SIGTERM)
        assert up.wait(PATIENCE) == 0
        assert psutil.wait_procs(children, timeout=PATIENCE)[1] == []
        assert "generated.py" not in up.log_path.read_text()
    finally:
        up.kill()
        print(up.log_tail(80))


class Project:
    """A folder whose app has been imported once, and the watch on it."""

    def __init__(self, path):
        self.path, self.config = path / "project", path / "etc" / "jobs.yaml"
        self.folder = DataFolder(self.path / "data")
        self.write(self.config, "handlers: {}")
        self.write("myapp.py", "import sys, tickwheel, shop.words; app = tickwheel.App(); print(shop.words.WORD)")
        self.write("shop/words.py", "WORD = 1")
        self.write("data/redis/redis.log")

    def write(self, name, text=""):
        (file := self.path / name).parent.mkdir(parents=True, exist_ok=True)
        file.write_text(text)
        return file

    def import_app(self):
        code = "from tickwheel_executor.options import import_app; import_app('myapp')"
        env = os.environ | {IMPORT_LOG_VARIABLE: str(self.folder.import_log)}
        return subprocess.check_output([sys.executable, "-c", code], env=env, cwd=self.path, text=True).strip()

    def saves_until(self, file):
        """What the watch reports, up to the save of a file of the app."""
        of_app, others = set(), set()

        def has_seen_it():
            saves = self.files.saves()
            of_app.update(saves.of_app)
            others.update(saves.others)
            return file in of_app

        wait_for(has_seen_it)
        return of_app, others


@pytest.fixture
def project(tmp_path, monkeypatch):
    project = Project(tmp_path)
    monkeypatch.chdir(project.path)
    monkeypatch.setattr(sys, "path", [each for each in sys.path if "site-packages" in each or sys.base_prefix in each])
    project.files = AppFiles(UpOptions(False, "myapp", project.config, (), project.folder.path, 1), project.folder)
    project.import_app()
    yield project
    project.files.close()


def test_only_the_apps_own_files_count_however_they_are_saved(project):
    for noise in ("data/redis/redis.log", ".venv/lib/new.py", "out/report.csv", "shop/.#words.py", "../etc/other"):
        project.write(noise)
    generated = project.write("generated.py")
    words = project.write("shop/words.py", "WORD = 2")
    assert project.saves_until(words) == ({words}, {generated})

    for file in (project.config, words, project.config, words):
        project.write(f"{file}.tmp", "# saved").replace(file)
        assert file in project.saves_until(file)[0]

    words.parent.rename(project.path / "store")
    assert words.parent in project.saves_until(words.parent)[0]


def test_a_second_save_within_the_second_is_not_hidden_by_the_compiled_file(project):
    words = project.path / "shop" / "words.py"
    py_compile.compile(words, invalidation_mode=py_compile.PycInvalidationMode.TIMESTAMP)
    first = words.stat()
    words.write_text("WORD = 2")
    os.utime(words, ns=(first.st_atime_ns, first.st_mtime_ns))
    assert project.import_app() == "1"

    project.saves_until(words)
    assert project.import_app() == "2"
