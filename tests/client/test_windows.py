"""The client on Windows, as far as another system can show it: with everything that Windows lacks taken away."""

import subprocess
import sys
import tomllib
from pathlib import Path

from packaging.requirements import Requirement

from tests.harness import ADMIN_KEY

ON_WINDOWS = """
import os, signal, sys

# These choose their own code by the platform as they are imported.
import aiokafka, anyio, asyncio, click.testing, httpcore, httpx, multiprocessing, pydantic, tzlocal, uuid, zoneinfo

sys.platform = "win32"
sys.modules.update(dict.fromkeys(["fcntl", "grp", "pwd", "resource", "termios", "uvloop"]))
for name in ("fork", "getuid", "killpg", "register_at_fork", "setsid"):
    delattr(os, name)
for name in ("SIGHUP", "SIGKILL", "pthread_sigmask"):
    delattr(signal, name)

from tickwheel import *
from tickwheel.testing import FakeClient, LocalJob
from tickwheel_cli.main import main

app = App()
echo = app.handler("echo")(lambda job: job.payload)
app.schedule("daily", type=echo, cron_expression="@daily")
with Client(sys.argv[1]) as client:
    print(client.result(client.submit(echo, "remote"), timeout=60), LocalJob(app, echo, "local").run())
for command in ("--help", "next @daily", "up"):
    sys.argv[1:] = command.split()
    try:
        main()
    except SystemExit as end:
        print("exit", end.code)
"""


def test_the_client_works_without_what_windows_lacks(cluster, monkeypatch):
    monkeypatch.setenv("TICKWHEEL_API_KEY", ADMIN_KEY)

    done = subprocess.run([sys.executable, "-c", ON_WINDOWS, cluster.url], capture_output=True, text=True)

    assert done.stdout.startswith("remote local"), done.stderr
    assert [line for line in done.stdout.splitlines() if line.startswith("exit")] == ["exit 0", "exit 0", "exit 1"]
    assert "`up` needs Linux or macOS" in done.stderr


def test_uvloop_is_not_required_there():
    project = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text())["project"]
    [uvloop] = [each for each in map(Requirement, project["dependencies"]) if each.name == "uvloop"]

    assert [uvloop.marker.evaluate({"sys_platform": name}) for name in ("win32", "linux")] == [False, True]
